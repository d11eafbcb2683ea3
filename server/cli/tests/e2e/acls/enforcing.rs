//! When an ACL starts and stops to hold.

use kafka_protocol::ResponseError::{
    ClusterAuthorizationFailed, PolicyViolation, TopicAuthorizationFailed,
};
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::{creation, deletion, listing};
use skidway_client::{Topic, request};
use skidway_harness::Cluster;
use skidway_security::acl::Filter;
use skidway_security::acl::Operation::{All, Describe, Read, Write};

use super::{ANONYMOUS, allow, create, delete, deny, setup};
use crate::rig::{Client, batches, outcome, start, wait_until};

#[test]
fn a_change_holds_on_every_core_before_its_reply() {
    let (broker, mut admin) = start(setup());
    let (topic, batch) = (admin.create("t", 2, &[]), batches::sized(10));
    let mut writers = [(); 2].map(|()| Client::of(&broker));
    create(&mut admin, &[allow(Read, "t")]);
    for round in 0..20 {
        create(&mut admin, &[allow(Write, "t")]);
        for (writer, partition) in writers.iter_mut().zip(0..) {
            assert_eq!(writer.produce(&topic, partition, &batch), Ok(round));
        }
        delete(&mut admin, Write);
        for (writer, partition) in writers.iter_mut().zip(0..) {
            assert_eq!(writer.produce(&topic, partition, &batch), Err(TopicAuthorizationFailed));
        }
    }
}

#[test]
fn a_fetch_that_waits_in_a_session_gets_nothing_written_after_a_revocation() {
    let (broker, mut admin) = start(setup());
    let (topic, mut reader) = (admin.create("t", 1, &[]), Client::of(&broker));
    create(&mut admin, &[allow(Read, "t"), allow(Write, "t")]);
    let opening = request::fetch(&topic, [(0, 0)]).with_session_epoch(0);
    let id = reader.ask(&opening).session_id;
    let next = opening.with_topics(Vec::new()).with_session_id(id);
    let waiting = next.clone().with_session_epoch(1).with_min_bytes(1).with_max_wait_ms(600_000);
    let pending = reader.post(&waiting);
    reader.assert_silent();

    delete(&mut admin, Read);
    let sent = admin.fill(&topic, 0, 1, 10);
    let denied = Client::partitions(reader.answer(pending)).remove(0);
    assert_eq!(outcome(denied.error_code), Err(TopicAuthorizationFailed));
    assert_eq!((denied.high_watermark, denied.records.unwrap_or_default().len()), (-1, 0));

    create(&mut admin, &[allow(Read, "t")]);
    let fetched = batches::fetched(&reader.fetch_all(&next.with_session_epoch(2))[0]);
    batches::assert_same(&fetched, &sent);
}

#[test]
fn acls_outlast_a_kill_and_bind_all_but_super_users() {
    let (broker, mut client) = start(setup());
    for name in ["allowed", "denied", "plain"] {
        client.create(name, 1, &[]);
    }
    create(&mut client, &[allow(Describe, "allowed"), deny(All, "denied")]);

    let (broker, mut client) = start(broker.kill());
    assert_eq!(client.topic_names(), ["allowed", "plain"]);

    let (broker, mut client) = start(broker.kill().set("allow.everyone.if.no.acl.found", false));
    assert_eq!(client.topic_names(), ["allowed"]);
    let listed = client.ask(&listing(&Filter::default()));
    assert_eq!(outcome(listed.error_code), Err(ClusterAuthorizationFailed));

    let (_broker, mut client) =
        start(broker.kill().set("super.users", format!("User:a;{ANONYMOUS}")));
    assert_eq!(client.topic_names(), ["allowed", "denied", "plain"]);
}

#[test]
fn an_acl_made_at_one_node_holds_at_all_and_at_one_that_was_down() {
    let mut cluster = Cluster::of(3, || setup().cores(1)).start();
    let client = |cluster: &Cluster, id| Client::of(cluster.node(id));
    let denies = |cluster: &Cluster, id| {
        outcome(client(cluster, id).describe("t").error_code) == Err(TopicAuthorizationFailed)
    };
    let topic = client(&cluster, 1).ask(&request::create_topic("t", 1, &[])).topics.remove(0);
    let topic = Topic { name: topic.name, id: topic.topic_id };
    for id in cluster.ids() {
        create(&mut client(&cluster, id), &[deny(All, "t")]);
        // Two of the three do not lead it, and must not say who does.
        let denied = client(&cluster, id).produce_in_full(&topic, 0, &batches::sized(10));
        assert_eq!(outcome(denied.error_code), Err(TopicAuthorizationFailed));
        assert_eq!(denied.current_leader, Default::default());
        wait_until("all deny it", || cluster.ids().into_iter().all(|id| denies(&cluster, id)));
        delete(&mut client(&cluster, id), All);
        assert!(!denies(&cluster, id));
        wait_until("none denies it", || cluster.ids().into_iter().all(|id| !denies(&cluster, id)));
    }

    cluster.terminate(3);
    let request = CreateAclsRequest::default().with_creations(vec![creation(&deny(All, "t"))]);
    wait_until("there is a controller", || {
        client(&cluster, 1).ask(&request).results[0].error_code == 0
    });
    cluster.restart(&[3]);
    assert!(denies(&cluster, 3));
}

#[test]
fn requests_past_the_limits_change_nothing() {
    let (_broker, mut client) = start(setup());
    create(&mut client, &[allow(Read, "t")]);
    let creations = vec![creation(&allow(Write, "t")); 10_001];
    let created = client.ask(&CreateAclsRequest::default().with_creations(creations));
    let filters = vec![deletion(&Filter::default()); 1001];
    let deleted = client.ask(&DeleteAclsRequest::default().with_filters(filters));

    assert_eq!(outcome(created.results[10_000].error_code), Err(PolicyViolation));
    assert_eq!(outcome(deleted.filter_results[1000].error_code), Err(PolicyViolation));
    let left = client.ask(&listing(&Filter::default())).resources.remove(0).acls;
    assert_eq!(Vec::from_iter(left.iter().map(|acl| acl.operation)), [Read.code()]);
}
