//! Changing who votes.

use std::fs;
use std::path::Path;

use futures_lite::future::block_on;
use skidway_cluster::NodeId;
use skidway_quorum::{DIRECTORY_NAME, Options, Role, VoterError};

use crate::nodes::*;

#[test]
fn every_voter_can_be_wiped_in_turn_and_nothing_is_lost() {
    let mut nodes = Nodes::three();
    nodes.create(1, "kept", 1);
    let directories = |nodes: &Nodes| {
        Vec::from_iter(block_on(nodes[1].describe()).unwrap().voters.iter().map(|it| it.directory))
    };
    let before = directories(&nodes);

    for id in 1..=3 {
        nodes.stop(id);
        nodes.wipe(id);
        nodes.start(&[id]);
    }

    nodes.assert_all_have(&["kept"]);
    assert_eq!(nodes.voters(1), [1, 2, 3]);
    assert!(directories(&nodes).iter().all(|directory| !before.contains(directory)));
}

/// Nodes 1 and 2 commit a topic. Were the wiped node 2 to vote, node 3 would lead without it.
#[test]
fn a_wiped_voter_does_not_elect_one_that_lacks_what_it_had_acknowledged() {
    let mut nodes = Nodes::three();
    nodes.stop(3);
    nodes.create(1, "acknowledged", 1);
    nodes.stop(1);
    nodes.stop(2);
    nodes.wipe(2);

    nodes.launch(2);
    nodes.launch(3);
    nodes.assert_kept_waiting(3);

    nodes.start(&[1, 2, 3]);
    nodes.assert_all_have(&["acknowledged"]);
}

#[test]
fn a_voter_restored_from_an_old_copy_catches_up() {
    let mut nodes = Nodes::three();
    let id = nodes.others(nodes.controller())[0];
    let (live, copy) = (nodes.dir(id).join(DIRECTORY_NAME), nodes.dir(id).join("copy"));
    nodes.stop(id);
    copy_files(&live, &copy);
    nodes.start(&[id]);
    nodes.create(id, "later", 1);
    wait_until_all_voters_are_caught_up(&nodes);

    nodes.stop(id);
    copy_files(&copy, &live);
    nodes.start(&[id]);

    nodes.stop(nodes.others(id)[0]);
    nodes.create(id, "last", 1);
    nodes.assert_all_have(&["later", "last"]);
}

fn wait_until_all_voters_are_caught_up(nodes: &Nodes) {
    wait_for("the voters to catch up", || {
        let voters = block_on(nodes[nodes.running()[0]].describe()).unwrap().voters;
        voters.iter().all(|voter| voter.is_caught_up).then_some(())
    });
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
fn a_voter_is_replaced_by_another_id_once_the_lists_say_so() {
    let mut nodes = Nodes::three();
    nodes.create(1, "kept", 1);
    nodes.stop(3);

    nodes.listed = vec![1, 2, 4];
    nodes.launch(4);
    nodes.assert_kept_waiting(4);
    assert_eq!(nodes.voters(1), [1, 2, 3]);

    for id in [1, 2] {
        nodes.stop(id);
        nodes.start(&[id]);
    }
    nodes.start(&[4]);
    wait_for("the old voter to go", || (nodes.voters(4) == [1, 2, 4]).then_some(()));
    nodes.stop(1);
    nodes.create(4, "last", 1);
    nodes.assert_all_have(&["kept", "last"]);
}

#[test]
fn a_second_node_with_a_running_voters_id_is_kept_waiting() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.timing.election *= 20;
    nodes.start(&[1, 2, 3]);
    let before = block_on(nodes[1].describe()).unwrap().voters[2].directory;

    nodes.timing = QUICK;
    let twin =
        Options { dir: nodes.dir(5), node_id: NodeId(3), role: nodes.voter(5), ..nodes.options(5) };
    nodes.launch_with(twin);
    nodes.assert_kept_waiting(3);

    assert_eq!(block_on(nodes[1].describe()).unwrap().voters[2].directory, before);
}

#[test]
fn only_a_voter_that_has_stopped_can_be_removed() {
    let mut nodes = Nodes::listing(&[]);
    for id in 1..=3 {
        let bootstrap_servers = Vec::from_iter((id != 1).then(|| nodes.address(1).to_string()));
        let role: Role = nodes.voter(id);
        nodes.launch_with(Options { role, bootstrap_servers, ..nodes.options(id) });
    }
    nodes.start(&[1, 2, 3]);
    let remove = |nodes: &Nodes, id| block_on(nodes[1].remove_voter(NodeId(id)));

    assert_eq!(
        wait_for("an answer", || remove(&nodes, 7).ok()),
        Err(VoterError::NotAVoter(NodeId(7)))
    );
    let controller = nodes.controller();
    let refusal = wait_for("an answer", || remove(&nodes, controller).ok());
    assert_eq!(refusal, Err(VoterError::IsRunning(NodeId(controller))));

    nodes.stop(3);
    wait_for("the removal", || {
        drop(remove(&nodes, 3));
        (nodes.voters(2) == [1, 2]).then_some(())
    });
}
