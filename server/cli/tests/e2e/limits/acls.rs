//! ACLs, and the filters that delete them.

use kafka_protocol::ResponseError::{InvalidRequest, PolicyViolation};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::{creation, deletion};
use skidway_security::acl::{Filter, Operation};

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::acls;
use crate::rig::{Client, MIB, Outcome, outcome, start};

fn naming(name: &str) -> AclCreation {
    creation(&acls::allow(Operation::Read, name))
}

fn create(
    client: &mut Client,
    creations: impl IntoIterator<Item = AclCreation>,
) -> Vec<Outcome<()>> {
    let request = CreateAclsRequest::default().with_creations(Vec::from_iter(creations));
    client.ask(&request).results.iter().map(|result| outcome(result.error_code)).collect()
}

#[test]
fn acls_are_refused_past_their_limits() {
    let (_broker, mut client) = start(capped(acls::setup(), CAP_BYTES));
    assert!(create(&mut client, vec![naming("t"); 10_001]) == [Err(PolicyViolation); 10_001]);
    assert_eq!(create(&mut client, [naming(&"n".repeat(4097))]), [Err(InvalidRequest)]);

    let filters = vec![DeleteAclsFilter::default(); 1001];
    let results = client.ask(&DeleteAclsRequest::default().with_filters(filters)).filter_results;
    assert!(results.iter().all(|result| outcome(result.error_code) == Err(PolicyViolation)));
    assert_still_serves(&mut client);
}

#[test]
fn a_cluster_with_100_000_acls_takes_no_more_and_deletes_no_more_than_10_000_at_once() {
    let (_broker, mut client) = start(capped(acls::setup(), CAP_BYTES));
    for first in (0..100_000).step_by(10_000) {
        let numbered = (first..first + 10_000).map(|number| naming(&number.to_string()));
        assert!(create(&mut client, numbered) == [Ok(()); 10_000]);
    }
    let every = deletion(&Filter::default());
    let deleted = client.ask(&DeleteAclsRequest::default().with_filters(vec![every]));
    assert_eq!(outcome(deleted.filter_results[0].error_code), Err(PolicyViolation));
    assert_eq!(create(&mut client, [naming("0"), naming("new")]), [Ok(()), Err(PolicyViolation)]);
    assert_still_serves(&mut client);
}

#[test]
fn a_cluster_takes_no_more_acls_once_it_has_32_mib_of_their_text() {
    let (_broker, mut client) = start(capped(acls::setup(), CAP_BYTES + 128 * MIB));
    let outcomes = (0..8500).step_by(500).flat_map(|first| {
        create(&mut client, (first..first + 500).map(|number| naming(&format!("{number:04096}"))))
    });
    let outcomes = Vec::from_iter(outcomes);
    let taken = outcomes.iter().take_while(|it| it.is_ok()).count();
    assert!((8100..=8192).contains(&taken), "it took {taken}");
    assert!(outcomes[taken..].iter().all(|&it| it == Err(PolicyViolation)));
    assert_still_serves(&mut client);
}
