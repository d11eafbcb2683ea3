//! Replicas that have lost records. The loss must not spread to those that have them.

use std::time::Duration;
use std::{fs, thread};

use kafka_protocol::ResponseError::OffsetOutOfRange;
use skidway_client::request;
use skidway_harness::{Cluster, Role};
use skidway_storage::batch::Codec;

use super::remote::eventually;
use super::{TWO_IN_SYNC, create, identical_logs, three};
use crate::rig::{KIB, SMALL_SEGMENTS, batches, files, setup, wait_until};

/// Brokers 1 and 2, both of which may be down without the loss of the controller.
fn beside_a_controller() -> Cluster {
    Cluster::with_roles(&[Role::Broker, Role::Broker, Role::Both], || setup().cores(1)).start()
}

#[test]
fn a_replica_whose_oldest_files_are_gone_copies_them_again() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2, 3][..]; 2], &[TWO_IN_SYNC, SMALL_SEGMENTS]);
    // Partition 0 has three segments, and partition 1 has one.
    for (partition, count) in [(0, 15), (1, 2)] {
        (0..count).for_each(|_| _ = remote.produce(partition, &batches::sized(200 * KIB)));
    }
    cluster.terminate(1);
    let sound = [0, 1].map(|partition| {
        let dir = files::partition_dir(&cluster.log_dir(1), &remote.topic, partition);
        let sound = files::stored_log(&dir);
        fs::remove_file(&files::segments(&dir)[0]).unwrap();
        sound
    });

    cluster.restart(&[1]);
    wait_until("it leads again", || (0..2).all(|partition| remote.leader(partition) == Some(1)));
    assert!(identical_logs(cluster, &remote, 2) == sound);
}

#[test]
fn the_last_replica_in_sync_does_not_lead_from_a_new_disk() {
    let mut cluster = beside_a_controller();
    let remote = create(&cluster, &[&[1, 2]], &[]);
    let old = batches::of(Codec::None, &["old"]);
    remote.produce(0, &old);
    cluster.terminate(1);
    remote.wait_for_isr(0, &[2]);

    cluster.terminate(2);
    cluster.wipe(2);
    cluster.restart(&[2]);
    // It has all the time that it needs to report, and be elected.
    thread::sleep(Duration::from_secs(2));
    assert_eq!(remote.leader(0), None);
    cluster.restart(&[1]);
    remote.wait_for_isr(0, &[1, 2]);
    for node in [1, 2] {
        assert!(batches::is_same(&remote.read_from(node, 0, 0, 1)[0], &old));
    }
}

#[test]
fn after_an_unclean_election_a_consumer_is_told_where_the_logs_part() {
    let mut cluster = beside_a_controller();
    let remote = create(&cluster, &[&[1, 2]], &[("unclean.leader.election.enable", "true")]);
    let [kept, lost, new] = ["kept", "lost", "new"].map(|it| batches::of(Codec::None, &[it]));
    // A write that is slow may be stored twice, so no offset is taken for granted.
    let parted_at = remote.produce(0, &kept) + 1;
    cluster.terminate(2);
    remote.produce(0, &lost);
    let end = remote.produce(0, &lost) + 1;
    let old_epoch = batches::header(&remote.read_from(1, 0, end - 1, end)[0]).leader_epoch.0;
    cluster.kill(1);

    cluster.restart(&[2]);
    remote.without(1).produce(0, &new);
    let ask = request::offset_for_leader_epoch(&remote.topic, 0, old_epoch);
    let answer = eventually("the new leader answers", || {
        remote.ask(2, &ask)?.topics.remove(0).partitions.pop_if(|it| it.error_code == 0)
    });
    assert_eq!(answer.end_offset, parted_at);
    wait_until("the old end is refused", || {
        remote.fetch_from(2, 0, end + 9).err() == Some(OffsetOutOfRange)
    });

    cluster.restart(&[1]);
    remote.wait_for_isr(0, &[1, 2]);
    assert!(batches::is_same(&remote.read_from(1, 0, parted_at, parted_at + 1)[0], &new));
}
