//! When nodes make a cluster, and when they must not.

use std::collections::BTreeMap;
use std::fs;

use skidway_cluster::NodeId;
use skidway_quorum::{Options, Quorum, Role, StartError};

use crate::nodes::*;
use crate::single::{self, causes};

#[test]
fn three_empty_voters_form_one_cluster_and_each_takes_commands() {
    let nodes = Nodes::three();

    for id in 1..=3 {
        assert_eq!(nodes[id].cluster_id(), nodes[1].cluster_id());
        nodes.create(id, &format!("from-{id}"), 1);
    }
    nodes.assert_all_have(&["from-1", "from-2", "from-3"]);
    assert_eq!(nodes.voters(2), [1, 2, 3]);
}

#[test]
fn a_majority_of_empty_voters_waits_for_the_last() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.launch(1);
    nodes.launch(2);
    nodes.assert_kept_waiting(1);

    nodes.start(&[1, 2, 3]);
    assert_eq!(nodes.voters(1), [1, 2, 3]);
}

#[test]
fn empty_voters_whose_lists_differ_form_nothing() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    nodes.launch(2);
    nodes.listed = vec![1, 2];
    nodes.launch(1);
    nodes.assert_kept_waiting(1);
}

#[test]
fn two_wiped_voters_do_not_outvote_the_one_with_the_data() {
    let mut nodes = Nodes::three();
    nodes.create(1, "kept", 1);
    (1..=3).for_each(|id| nodes.stop(id));
    let aside = nodes.dir(2).with_extension("aside");
    fs::rename(nodes.dir(2), &aside).unwrap();
    nodes.wipe(1);

    (1..=3).for_each(|id| nodes.launch(id));
    nodes.assert_kept_waiting(1);

    // One of the disks turns up again.
    nodes.stop(2);
    nodes.wipe(2);
    fs::rename(aside, nodes.dir(2)).unwrap();
    nodes.start(&[1, 2, 3]);
    nodes.assert_all_have(&["kept"]);
}

#[test]
fn a_lone_node_grows_into_a_cluster_that_outlives_it() {
    let mut nodes = Nodes::listing(&[1, 2, 3]);
    let lone = single::start(nodes.dir(1));
    single::create(&lone, "early", 1).unwrap();
    let cluster_id = lone.cluster_id();
    drop(lone);

    nodes.start(&[1, 2, 3]);
    nodes.stop(1);

    nodes.register(2);
    nodes.create(3, "late", 1);
    nodes.assert_all_have(&["early", "late"]);
    assert_eq!(nodes[2].cluster_id(), cluster_id);

    let error = Quorum::start(Options::alone(nodes.dir(1), NodeId(1))).unwrap_err();
    assert!(causes(&error).contains("voters [1, 2, 3], so this node cannot run alone"), "{error}");
}

#[test]
fn nodes_that_know_one_bootstrap_server_join_and_find_each_other_without_it() {
    let mut nodes = Nodes::listing(&[]);
    let launch = |nodes: &mut Nodes, id| {
        let bootstrap_servers = Vec::from_iter((id != 1).then(|| nodes.address(1).to_string()));
        let role = if id <= 3 { nodes.voter(id) } else { Role::Observer };
        nodes.launch_with(Options { role, bootstrap_servers, ..nodes.options(id) });
    };
    (1..=4).for_each(|id| launch(&mut nodes, id));
    nodes.start(&[1, 2, 3, 4]);
    assert_eq!(nodes.voters(4), [1, 2, 3]);
    // The observer learns of the other voters from its next heartbeat.
    std::thread::sleep(QUICK.election);

    (1..=3).for_each(|id| nodes.stop(id));
    (2..=3).for_each(|id| launch(&mut nodes, id));
    nodes.start(&[2, 3]);
    nodes.register(4);
    nodes.create(4, "orders", 1);
    nodes.assert_all_have(&["orders"]);
}

#[test]
fn a_node_that_names_others_as_bootstrap_servers_founds_nothing() {
    let mut nodes = Nodes::listing(&[]);
    for id in [1, 2] {
        let bootstrap_servers = [1, 2].map(|id| nodes.address(id).to_string()).into();
        nodes.launch_with(Options {
            role: nodes.voter(id),
            bootstrap_servers,
            ..nodes.options(id)
        });
    }
    nodes.assert_kept_waiting(1);
}

#[test]
fn a_directory_of_another_cluster_is_refused_and_harms_nothing() {
    let mut nodes = Nodes::three();
    // It decides on the first answers that it gets, so none may be given up on.
    nodes.timing.election *= 20;
    nodes.stop(3);
    nodes.wipe(3);
    let stranger = Quorum::start(Options::alone(nodes.dir(3), NodeId(3))).unwrap().cluster_id();
    let as_broker = Options { cluster_id: Some(stranger), ..nodes.options(4) };

    for options in [nodes.options(3), as_broker] {
        let error = joined(Quorum::launch(options).unwrap()).unwrap_err();
        let StartError::Stranger { expected, found, .. } = error else { panic!("{error}") };
        assert_eq!((expected, found), (stranger, nodes[1].cluster_id()));
    }
    nodes.create(1, "orders", 1);
}

#[test]
fn a_sole_voter_that_lost_its_metadata_founds_no_other_cluster() {
    let mut nodes = Nodes::listing(&[1]);
    nodes.start(&[1]);
    let cluster_id = Some(nodes[1].cluster_id());
    nodes.stop(1);
    nodes.wipe(1);

    let unlisted = || Options { voters: BTreeMap::new(), ..nodes.options(1) };
    for options in [&|| nodes.options(1), &unlisted as &dyn Fn() -> Options] {
        let error = Quorum::start(Options { cluster_id, ..options() }).unwrap_err();
        assert!(matches!(error, StartError::Missing { .. }), "{error}");
    }
}
