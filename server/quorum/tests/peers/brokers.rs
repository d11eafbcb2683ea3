//! Brokers' sessions, and brokers that do not vote.

use std::time::Duration;

use futures_lite::future::block_on;
use skidway_cluster::{NodeId, Standing, UnregisterBroker};
use skidway_quorum::CommandError;

use crate::nodes::*;

#[test]
fn an_observer_follows_and_commands_without_storing_or_voting() {
    let mut nodes = Nodes::three();
    nodes.create(1, "before", 1);

    nodes.start(&[4]);
    assert!(nodes[4].image().topic("before").is_some());
    nodes.stop(nodes.controller());
    nodes.create(4, "after", 1);

    nodes.assert_all_have(&["before", "after"]);
    let description = block_on(nodes[4].describe()).unwrap();
    assert_eq!(Vec::from_iter(description.observers.iter().map(|it| it.id.0)), [4]);
    assert_eq!(description.voters.len(), 3);
    assert!(!nodes.dir(4).exists());
}

#[test]
fn a_silent_broker_is_fenced_and_is_unfenced_when_it_is_heard_again() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.start(&[1, 2, 3, 4]);
    let epoch = nodes.register(4);
    nodes.create(1, "orders", 1);
    let leader = |asked| nodes[asked].image().topic("orders").unwrap().partitions[0].leader;

    nodes.isolate(4);
    wait_for("the partition to lose its leader", || leader(1).is_none().then_some(()));
    nodes.wait_for_standing(1, 4, Standing::Fenced);

    nodes.heal();
    wait_for("the partition to be led again", || leader(1));
    assert_eq!(nodes[1].image().broker(NodeId(4)).unwrap().epoch, epoch);
}

#[test]
fn the_next_controller_fences_the_broker_of_the_last() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.start(&[1, 2, 3]);
    (1..=3).for_each(|id| _ = nodes.register(id));
    let old = nodes.controller();

    nodes.stop(old);

    let survivors = nodes.running();
    nodes.wait_for_standing(survivors[0], old, Standing::Fenced);
    nodes.wait_for_standing(survivors[0], survivors[1], Standing::Active);
}

#[test]
fn a_restarted_broker_registers_once_its_old_session_has_ended() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1, 2]);
    let old = nodes.register(2);
    nodes.stop(2);

    nodes.start(&[2]);
    assert!(nodes.register(2) > old);
}

#[test]
fn a_twin_of_a_running_broker_is_refused() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.timing.session = Duration::from_secs(60);
    nodes.start(&[1]);
    let epoch = nodes.register(1);
    nodes.timing = QUICK;
    nodes.start(&[2]);

    let refusal = block_on(nodes[2].register_broker(registration(1)));

    assert!(matches!(refusal, Err(CommandError::NodeIdInUse(NodeId(1)))), "{refusal:?}");
    assert_eq!(nodes[1].image().broker(NodeId(1)).unwrap().epoch, epoch);
}

#[test]
fn a_broker_learns_that_its_registration_is_gone() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1, 2]);
    nodes.register(2);
    assert!(within(Duration::ZERO, nodes[2].superseded()).is_none());

    nodes.isolate(2);
    nodes.wait_for_standing(1, 2, Standing::Fenced);
    block_on(nodes[1].submit(UnregisterBroker(NodeId(2)))).unwrap().reply.unwrap();
    nodes.heal();

    assert!(within(QUICK.command, nodes[2].superseded()).is_some());
}

#[test]
fn the_only_broker_is_not_fenced_while_it_recovers() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1]);
    nodes.register(1);
    nodes.stop(1);

    nodes.start(&[1]);
    let mut images = nodes[1].watch();
    let fenced = images.wait_for(|image| !image.is_active(NodeId(1)));
    assert!(within(QUICK.session * 2, fenced).is_none());
}
