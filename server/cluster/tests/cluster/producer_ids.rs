use skidway_cluster::{AllocateProducerIds, Image, RegisterBroker};

use crate::controller::*;

#[test]
fn blocks_start_at_zero_and_follow_one_another() {
    let mut controller = Controller::default();
    let blocks = [AllocateProducerIds; 3].map(|command| controller.run(command));

    assert_eq!(blocks, [0..1000, 1000..2000, 2000..3000]);
    assert_eq!(controller.image.next_producer_id(), 3000);
}

#[test]
fn no_block_comes_again_after_a_restart_from_a_snapshot() {
    let mut controller = Controller::with_brokers(1);
    let before = controller.run(AllocateProducerIds);

    controller.image = Image::restore(&controller.image.snapshot()).unwrap();
    controller.run(RegisterBroker { clean: false, ..register(1) });
    assert_eq!(controller.run(AllocateProducerIds).start, before.end);
}
