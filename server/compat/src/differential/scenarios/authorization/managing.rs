//! CreateAcls, DescribeAcls and DeleteAcls, and what holds where there is no ACL.

use anyhow::Result;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::{creation, deletion, listing};
use skidway_client::request;
use skidway_security::acl::Operation::{All, CreateTokens, Read, Write};
use skidway_security::acl::{
    Acl, Filter, PatternFilter, PatternType, Permission, ResourceType, WILDCARD,
};

use super::Estate;
use super::guests::{OWNER, allow, await_count, count, grant, revoke};
use super::rows::on_topic;
use crate::differential::probe::Probe;
use crate::differential::scenarios::text;

/// Nobody logs in as it.
const PRINCIPAL: &str = "User:managed";

fn managed(acl: Acl) -> Acl {
    Acl { principal: PRINCIPAL.into(), ..acl }
}

fn all_managed() -> Filter {
    Filter { principal: Some(PRINCIPAL.into()), ..Filter::default() }
}

fn creating(creations: impl Into<Vec<AclCreation>>) -> CreateAclsRequest {
    CreateAclsRequest::default().with_creations(creations.into())
}

/// Anybody's ACL, of either kind, takes a resource out from under the default.
pub(super) fn the_default(probe: &mut Probe, estate: &Estate) -> Result<()> {
    let both = request::metadata(&[&estate.topic.name, &estate.secret.name]);
    let denial = Acl { permission: Permission::Deny, ..on_topic(Write, &estate.secret) };
    let prefix = Acl { pattern_type: PatternType::Prefixed, ..on_topic(Read, &estate.topic) };
    for (label, acl) in [("a denial", denial), ("a prefix", prefix)] {
        grant(probe, &[managed(acl)])?;
        probe.ask(&format!("the default beside {label}"), &both)?;
        probe.ask(&format!("a producer id beside {label}"), &request::init_producer_id())?;
        revoke(probe, &all_managed())?;
    }
    probe.ask("the default alone", &both)
}

pub(super) fn play(probe: &mut Probe) -> Result<()> {
    probe.come_from(OWNER)?;
    grant_and_find(probe)?;
    refusals(probe)
}

fn grant_and_find(probe: &mut Probe) -> Result<()> {
    let topic = |name| managed(allow(Read, ResourceType::Topic, name));
    let acls = [
        topic("orders"),
        topic(WILDCARD),
        Acl { pattern_type: PatternType::Prefixed, ..topic("ord") },
        Acl { pattern_type: PatternType::Prefixed, ..topic("orders") },
        Acl { host: "10.0.0.0/8".into(), ..topic("orders") },
        Acl { operation: All, permission: Permission::Deny, ..topic("orders2") },
        managed(allow(Read, ResourceType::Group, "orders")),
        managed(allow(Write, ResourceType::DelegationToken, "token")),
        managed(allow(CreateTokens, ResourceType::User, "User:a")),
    ];
    let twice = acls.iter().chain(&acls[..1]).map(creation);
    probe.ask_all("creating", &creating(Vec::from_iter(twice)))?;
    probe.until("the ACLs", &listing(&all_managed()), |listed| {
        listed.resources.iter().map(|it| it.acls.len()).sum::<usize>() == acls.len()
    })?;

    let named = |name: &str, pattern| Filter { name: Some(name.into()), pattern, ..all_managed() };
    let prefixed = PatternFilter::Only(PatternType::Prefixed);
    let filters = [
        ("all", all_managed()),
        ("a name", named("orders", PatternFilter::Any)),
        ("a literal name", named("orders", PatternFilter::Only(PatternType::Literal))),
        ("a prefix", named("orders", prefixed)),
        ("a match", named("orders2", PatternFilter::Match)),
        ("a star", named(WILDCARD, PatternFilter::Any)),
        ("a star's match", named(WILDCARD, PatternFilter::Match)),
        ("an empty name", named("", PatternFilter::Match)),
        ("any match", Filter { pattern: PatternFilter::Match, ..all_managed() }),
        ("any prefix", Filter { pattern: prefixed, ..all_managed() }),
        ("a type", Filter { resource_type: Some(ResourceType::Group), ..all_managed() }),
        ("an operation", Filter { operation: Some(All), ..all_managed() }),
        ("a permission", Filter { permission: Some(Permission::Deny), ..all_managed() }),
        ("a block", Filter { host: Some("10.0.0.0/8".into()), ..all_managed() }),
        ("an address in it", Filter { host: Some("10.0.0.1".into()), ..all_managed() }),
    ];
    for (label, filter) in &filters {
        probe.ask_all(&format!("listing {label}"), &listing(filter))?;
    }
    let others = count(probe)? - acls.len();
    let deleting = |filters: &[Filter]| {
        DeleteAclsRequest::default().with_filters(filters.iter().map(deletion).collect())
    };
    let overlapping = [named("orders", PatternFilter::Match), named("orders", prefixed)];
    probe.ask_all("deleting with two filters", &deleting(&overlapping))?;
    probe.ask("deleting with none", &deleting(&[]))?;
    probe.ask("deleting the rest", &deleting(&[all_managed()]))?;
    await_count(probe, others)
}

fn refusals(probe: &mut Probe) -> Result<()> {
    let good = creation(&managed(allow(Read, ResourceType::Topic, "good")));
    let bad = || good.clone();
    probe.ask("creating nothing", &creating([]))?;
    for (label, bad) in [
        ("no name", bad().with_resource_name(text(""))),
        ("another cluster", bad().with_resource_type(ResourceType::Cluster.code())),
        ("a bare principal", bad().with_principal(text("alice"))),
        ("no host", bad().with_host(text(""))),
        ("a long block", bad().with_host(text("10.0.0.0/33"))),
        ("a named block", bad().with_host(text("host/8"))),
        ("an unknown operation", bad().with_operation(99)),
        ("any operation", bad().with_operation(Filter::ANY_CODE)),
        ("a long name", bad().with_resource_name(text(&"a".repeat(5000)))),
    ] {
        probe.ask(&format!("creating with {label}"), &creating([bad, good.clone()]))?;
    }
    let unknown = deletion(&all_managed()).with_operation(99);
    probe.ask(
        "deleting an unknown operation",
        &DeleteAclsRequest::default().with_filters(vec![unknown]),
    )?;
    probe.ask("listing an unknown operation", &listing(&all_managed()).with_operation(99))
}
