//! Clients that have some rights: what they learn of the rest, and how the ACLs combine.

use std::net::Ipv4Addr;

use anyhow::Result;
use kafka_protocol::messages::{
    DescribeClusterRequest, FindCoordinatorRequest, GroupId, ProduceRequest,
};
use skidway_client::configs::Resource;
use skidway_client::{Topic, Transactor, request};
use skidway_security::acl::Operation::*;
use skidway_security::acl::{
    Acl, EVERY_USER, Filter, Operation, PatternType, Permission, ResourceType, WILDCARD,
};

use super::Estate;
use super::guests::{Guests, OWNER, allow, grant, on_cluster, revoke};
use super::rows::{by_id, delete_by_id, forget, on_group, on_id, on_topic, pages};
use crate::batches::plain;
use crate::differential::probe::{Probe, versions};
use crate::differential::scenarios::consumer::{self, Consumer};
use crate::differential::scenarios::member::{self, Member, offset_at, offsets_in};
use crate::differential::scenarios::text;
use crate::differential::scenarios::transactor::ADD;

pub(super) fn play(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let parts = [existence, mixtures, operations, idempotence, sessions, patterns, blocks];
    parts.into_iter().try_for_each(|part| part(probe, guests, estate))
}

fn denied(acl: Acl) -> Acl {
    Acl { permission: Permission::Deny, ..acl }
}

fn prefixed(acl: Acl) -> Acl {
    Acl { pattern_type: PatternType::Prefixed, ..acl }
}

fn producing(topics: &[&Topic]) -> ProduceRequest {
    let each = topics.iter().flat_map(|it| request::produce(it, [(0, plain())]).topic_data);
    request::produce(topics[0], []).with_topic_data(each.collect())
}

fn existence(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let Estate { secret, missing, .. } = estate;
    let [illegal, internal] = ["a/b", "__consumer_offsets"].map(Topic::named);
    let watcher = allow(Describe, ResourceType::Topic, WILDCARD);
    for (who, acls) in [("a stranger", None), ("a watcher", Some(watcher))] {
        guests.enter(probe, acls)?;
        for (what, topic) in [("secret", secret), ("missing", missing), ("illegal", &illegal)] {
            let label = |verb| format!("{who} {verb} the {what} topic");
            let metadata = request::metadata(&[&topic.name]);
            probe.ask(&label("wants"), &metadata)?;
            probe.ask(&label("looks up"), &metadata.with_allow_auto_topic_creation(false))?;
            probe.ask(&label("pages"), &pages(&[topic]))?;
            probe.ask(&label("creates"), &request::create_topic(&topic.name, 1, &[]))?;
            probe.ask(&label("deletes"), &request::delete_topic(6, &topic.name))?;
            probe.ask(&label("sees settings of"), &Resource::topic(&topic.name).describe(&[]))?;
            probe.ask(&label("finds the end of"), &request::list_offsets(topic, 0, -1))?;
            let last = if topic.id.is_nil() { 12 } else { 13 };
            probe.ask_at(&label("reads"), 12..=last, &request::fetch(topic, [(0, 0), (9, 0)]))?;
            probe.ask_at(&label("writes"), 12..=last, &producing(&[topic]))?;
            if !topic.id.is_nil() {
                probe.ask(&label("looks up the id of"), &by_id(topic))?;
                probe.ask(&label("deletes the id of"), &delete_by_id(topic))?;
            }
        }
    }
    guests.enter(probe, [])?;
    probe.ask("an internal topic", &request::metadata(&[&internal.name]))?;
    probe.ask_at("reading an internal topic", [12], &request::fetch(&internal, [(0, 0)]))?;
    let groups = [&estate.group, &estate.consumers, &GroupId(text("none"))];
    probe.ask("groups", &member::describe(&groups))?;
    probe.ask("consumer groups", &consumer::describe(&groups))?;
    probe.ask("a missing transactional id", &Transactor::named("none").describe())?;

    _ = probe.send(9, &producing(&[secret]).with_acks(0))?;
    probe.ask_if_open("after a denied write with acks=0")
}

/// Requests that name what is allowed together with what is not.
fn mixtures(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let Estate { topic, secret, group, consumers, transactor, .. } = estate;
    let (spare, all) = (probe.group("spare")?, [secret, topic]);
    let groups = [on_group(All, group), on_group(All, &spare), on_group(All, consumers)];
    guests
        .enter(probe, [on_topic(All, topic), on_id(All, transactor)].into_iter().chain(groups))?;

    probe.ask("two topics", &request::metadata(&[&secret.name, &topic.name]))?;
    probe.ask("pages of two", &pages(&all))?;
    probe.ask_all("writing to two", &producing(&all))?;
    let each = all.iter().flat_map(|it| request::fetch(it, [(0, 0)]).topics);
    let fetch = request::fetch(topic, []).with_topics(each.collect()).with_max_bytes(1);
    probe.ask_all("reading two", &fetch)?;

    let offsets = Vec::from(all.map(|it| offsets_in(it, [offset_at(0, 5)])));
    probe.ask("committing in two", &Member::of(&spare, "a").commit(offsets))?;
    for version in versions::<kafka_protocol::messages::OffsetFetchRequest>() {
        let request = member::fetch(version, group, Some(&[(secret, &[0]), (topic, &[0])]));
        probe.ask_at("offsets in two", [version], &request)?;
    }
    member::note_offsets(probe, "all offsets", group)?;
    probe.ask("forgetting two", &forget(&spare, &all))?;
    let keys = vec![group.0.clone(), text("other")];
    probe
        .ask("two coordinators", &FindCoordinatorRequest::default().with_coordinator_keys(keys))?;
    probe.ask("subscribing to two", &Consumer::of(&spare, "a", &all).full())?;

    let mut adding = transactor.add(ADD, topic, &[0]);
    adding.v3_and_below_topics.extend(transactor.add(ADD, secret, &[0]).v3_and_below_topics);
    probe.ask_at("adding two", [ADD], &adding)?;
    probe.ask("a transaction of two", &transactor.describe())?;
    let outside = Transactor::named("other").produce(topic, [(0, plain())]);
    probe.ask("another's id on a plain batch", &outside)?;

    let new = probe.missing_topic("with-settings");
    guests.enter(probe, [on_topic(Create, &new), on_topic(DescribeConfigs, &new)])?;
    let creating = request::create_topic(&new.name, 1, &[]).with_validate_only(true);
    probe.ask_about("creating with the right to its settings", 7, &creating, |created| {
        let created = &created.topics[0];
        (created.topic_config_error_code, created.num_partitions)
    })
}

/// The field `authorized_operations` shows the whole of a decision.
fn operations(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let Estate { topic, group, consumers, .. } = estate;
    let own = |operation| on_topic(operation, topic);
    let every = |operation| allow(operation, ResourceType::Topic, WILDCARD);
    let from = |operation, prefix| prefixed(allow(operation, ResourceType::Topic, prefix));
    let of = |principal: &str, acl| Acl { principal: principal.into(), ..acl };
    let mut cases = vec![
        ("a wildcard".to_owned(), vec![every(Write)]),
        ("prefixes".into(), vec![from(Read, "auth"), from(Alter, &topic.name), from(Write, "b")]),
        ("a prefixed star".into(), vec![own(Describe), from(Write, WILDCARD)]),
        ("a denied prefix".into(), vec![own(All), denied(from(Write, "a"))]),
        ("a denied wildcard".into(), vec![own(All), denied(every(Delete))]),
        ("a denied name".into(), vec![every(All), denied(own(AlterConfigs))]),
        ("all denied".into(), vec![own(Read), denied(own(All))]),
        ("a denial of what is implied".into(), vec![own(Read), denied(own(Describe))]),
        ("a denial of what implies".into(), vec![own(Read), denied(own(Read))]),
        ("every user".into(), vec![of(EVERY_USER, own(All)), of(EVERY_USER, denied(own(Read)))]),
        ("other users".into(), vec![own(Describe), of("User:a", own(All)), of("Role:*", own(All))]),
    ];
    cases.extend(Operation::EVERY.iter().map(|&it| {
        let kinds = [own(it), on_group(it, group), on_group(it, consumers), on_cluster(it)];
        let visible = kinds.clone().map(|acl| Acl { operation: Describe, ..acl });
        let visible = visible.into_iter().filter(|_| !it.implies(Describe));
        (format!("{} alone", it.name()), kinds.into_iter().chain(visible).collect())
    }));
    let cases = Vec::from_iter(cases.into_iter().map(|(label, acls)| (label, guests.invite(acls))));
    guests.admit(probe)?;
    let metadata = request::metadata(&[&topic.name])
        .with_include_topic_authorized_operations(true)
        .with_include_cluster_authorized_operations(true);
    let cluster =
        DescribeClusterRequest::default().with_include_cluster_authorized_operations(true);
    let classic = member::describe(&[group]).with_include_authorized_operations(true);
    let modern = consumer::describe(&[consumers]).with_include_authorized_operations(true);
    for (label, guest) in cases {
        probe.come_from(guest)?;
        probe.ask_at(&format!("the topic under {label}"), [10], &metadata)?;
        probe.ask(&format!("the page under {label}"), &pages(&[topic]))?;
        probe.ask(&format!("the cluster under {label}"), &cluster)?;
        probe.ask(&format!("the group under {label}"), &classic)?;
        probe.ask_about(&format!("the consumers under {label}"), 1, &modern, |it| {
            it.groups[0].authorized_operations
        })?;
    }
    Ok(())
}

fn idempotence(probe: &mut Probe, guests: &mut Guests, _: &Estate) -> Result<()> {
    let write = |name| allow(Write, ResourceType::Topic, name);
    let cases = [
        ("a name", vec![write("ab")]),
        ("a prefix", vec![prefixed(write("ab"))]),
        ("a wildcard", vec![write(WILDCARD), denied(prefixed(write("a")))]),
        ("only reading", vec![allow(Read, ResourceType::Topic, "ab")]),
        ("a group", vec![allow(Write, ResourceType::Group, "ab")]),
        ("a denied name", vec![write("ab"), denied(write("ab"))]),
        ("a name under a denied prefix", vec![write("ab"), denied(prefixed(write("a")))]),
        ("a prefix under a denied one", vec![prefixed(write("ab")), denied(prefixed(write("a")))]),
        ("a prefix over a denied one", vec![prefixed(write("a")), denied(prefixed(write("ab")))]),
        ("a prefix and its denied name", vec![prefixed(write("a")), denied(write("a"))]),
        ("a denied wildcard", vec![write("ab"), denied(write(WILDCARD))]),
    ];
    let cases = cases.map(|(label, acls)| (label, guests.invite(acls)));
    guests.admit(probe)?;
    for (label, guest) in cases {
        probe.come_from(guest)?;
        probe.ask(&format!("a producer id for {label}"), &request::init_producer_id())?;
    }
    Ok(())
}

fn sessions(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let topic = &estate.secret;
    for version in [12, 17] {
        let guest = guests.enter(probe, [on_topic(Read, topic)])?;
        let opening = request::fetch(topic, [(0, 0)]).with_session_epoch(0);
        let id = probe.unnoted_at(version, &opening)?.session_id;
        let next = |epoch| {
            opening.clone().with_topics(vec![]).with_session_id(id).with_session_epoch(epoch)
        };
        probe.ask_at("a session", [version], &next(1))?;
        revoke(probe, &Filter { host: Some(guest.to_string()), ..Filter::default() })?;
        probe.ask_at("a session after a revocation", [version], &next(2))?;
        probe.ask_at("that session again", [version], &next(3))?;
        let acl = Acl { host: guest.to_string().into(), ..on_topic(Read, topic) };
        probe.meanwhile_from(OWNER, |probe| grant(probe, &[acl]))?;
        probe.ask_at("a session with its right back", [version], &next(4))?;
    }
    Ok(())
}

fn patterns(probe: &mut Probe, guests: &mut Guests, estate: &Estate) -> Result<()> {
    let group = probe.group("by-pattern")?;
    guests.enter(probe, [on_group(Read, &group), on_topic(Describe, &estate.topic)])?;
    let pattern = format!("{}.*", estate.topic.name.as_str());
    let mut member = Consumer::of(&group, "a", &[])
        .with(|beat| beat.with_subscribed_topic_regex(Some(text(&pattern))));
    member.await_partitions(probe, 1)?;
    let owned = Vec::from_iter(member.owned.iter().map(|topic| topic.topic_id));
    probe.note("what a pattern finds", 1, &owned);
    Ok(())
}

fn blocks(probe: &mut Probe, _: &mut Guests, estate: &Estate) -> Result<()> {
    let from = |host: &str| Acl { host: host.into(), ..on_topic(Describe, &estate.topic) };
    let acls = [
        from("127.2.0.0/24"),
        denied(from("127.2.0.130/30")),
        from("127.2.1.1/32"),
        from("::/0"),
        from("localhost"),
    ];
    probe.come_from(OWNER)?;
    grant(probe, &acls)?;
    for [c, d] in [[0, 0], [0, 127], [0, 128], [0, 131], [0, 132], [0, 255], [1, 0], [1, 1]] {
        let guest = Ipv4Addr::new(127, 2, c, d);
        probe.come_from(guest)?;
        probe.ask(&format!("from {guest}"), &request::metadata(&[&estate.topic.name]))?;
    }
    Ok(())
}
