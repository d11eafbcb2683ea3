//! Controllers that stop or are cut off, and voters that fall behind.

use std::time::Duration;

use futures_lite::future::block_on;
use skidway_cluster::{CreateTopics, DeleteTopics, TopicRef};
use skidway_quorum::{CommandError, Timing};

use crate::nodes::*;
use crate::single::{allocate, new_topic};

#[test]
fn the_others_carry_on_without_the_controller_and_it_catches_up() {
    let mut nodes = Nodes::three();
    let first = nodes.controller();
    let block = allocate(&nodes[first]).unwrap();

    nodes.stop(first);
    let survivor = nodes.running()[0];
    assert!(allocate(&nodes[survivor]).unwrap().start >= block.end);
    nodes.create(survivor, "meanwhile", 1);

    nodes.start(&[first]);
    assert!(nodes[first].image().topic("meanwhile").is_some(), "a start ends with a fresh image");
}

#[test]
fn a_controller_that_is_cut_off_commits_nothing_and_is_replaced() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.timing =
        Timing { command: Duration::from_secs(1), session: Duration::from_secs(900), ..QUICK };
    nodes.start(&[1, 2, 3]);
    nodes.register(1);
    let old = nodes.controller();
    let others = nodes.others(old);

    nodes.isolate(old);
    let validation = CreateTopics { validate_only: true, ..new_topic("checked", 1) };
    for command in [new_topic("doomed", 1), validation] {
        assert!(block_on(nodes[old].create_topics(command)).is_err());
    }
    wait_for("it to give up", || nodes[old].controller().is_none().then_some(()));
    let refused = block_on(nodes[old].create_topics(new_topic("refused", 1)));
    assert!(matches!(refused, Err(CommandError::NoController)), "{refused:?}");
    nodes.create(nodes.controller_among(&others), "kept", 1);

    nodes.heal();
    nodes.create(old, "healed", 1);
    nodes.assert_all_have(&["kept", "healed"]);
    assert_eq!(nodes[old].image().topics().len(), 2);
}

/// Node 3 is impatient, and stands again and again. The others never doubt their controller.
#[test]
fn a_voter_that_cannot_hear_the_controller_does_not_unseat_it() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.launch(3);
    nodes.timing.election = Duration::from_secs(60);
    nodes.start(&[1, 2, 3]);
    if nodes.controller() == 3 {
        block_on(nodes[3].hand_over());
        nodes.stop(3);
        nodes.timing = QUICK;
        nodes.start(&[3]);
    }
    let controller = nodes.controller_among(&[1, 2]);
    let term = block_on(nodes[1].describe()).unwrap().term;

    nodes.cut(3, controller);
    wait_for("it to miss the controller", || nodes[3].controller().is_none().then_some(()));
    assert!(within(QUICK.election * 3, nodes[3].describe()).is_none());
    nodes.heal();

    assert_eq!(block_on(nodes[3].describe()).unwrap().term, term);
}

#[test]
fn a_hand_over_needs_no_election_timeout() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.timing.election = Duration::from_secs(3600);
    nodes.start(&[1, 2, 3]);
    let old = nodes.controller();
    allocate(&nodes[old]).unwrap();

    block_on(nodes[old].hand_over());

    let new = nodes.controller_among(&nodes.others(old));
    allocate(&nodes[old]).unwrap();
    nodes.stop(old);
    allocate(&nodes[new]).unwrap();
}

#[test]
fn a_voter_that_missed_a_purged_log_gets_a_snapshot_and_can_lead() {
    let mut nodes = Nodes::three();
    nodes.stop(3);
    nodes.create(1, "kept", 3);
    // A purge runs in the background, so a stop may come before it.
    wait_for("both logs to be purged", || {
        nodes.start(&[1, 2]);
        for round in 0..4 {
            let name = format!("passing-{round}");
            nodes.create(1, &name, 600);
            let deletion = || DeleteTopics { topics: vec![TopicRef::Name(name.clone())] };
            wait_for("the deletion", || block_on(nodes[1].delete_topics(deletion())).ok());
        }
        nodes.stop(1);
        nodes.stop(2);
        (first_index(&nodes, 1) > 4 && first_index(&nodes, 2) > 4).then_some(())
    });

    // With node 2 away, this commits only on node 3's disk. Then node 3 alone has the whole log.
    nodes.start(&[1, 3]);
    nodes.create(3, "last", 1);
    nodes.stop(1);
    nodes.start(&[2]);
    nodes.assert_all_have(&["kept", "last"]);
}

fn first_index(nodes: &Nodes, id: i32) -> u64 {
    use redb::{ReadableDatabase, ReadableTable, TableDefinition};
    let path = nodes.dir(id).join(skidway_quorum::DIRECTORY_NAME).join("raft.redb");
    let database = redb::Database::open(path).unwrap();
    let log = database.begin_read().unwrap().open_table(TableDefinition::<u64, &[u8]>::new("log"));
    log.unwrap().first().unwrap().map_or(u64::MAX, |(index, _)| index.value())
}

#[test]
fn a_stop_ends_a_wait_for_a_controller_with_a_definite_error() {
    let mut nodes = Nodes::three();
    nodes.stop(2);
    nodes.stop(3);
    wait_for("it to be alone", || nodes[1].controller().is_none().then_some(()));
    let quorum = nodes[1].clone();
    let mut waiting = Box::pin(quorum.register_broker(registration(1)));
    assert!(block_on(futures_lite::future::poll_once(&mut waiting)).is_none());

    nodes.stop(1);

    assert!(matches!(block_on(waiting), Err(CommandError::Stopped)));
}
