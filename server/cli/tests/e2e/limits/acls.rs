//! ACLs, and the filters that delete them.

use kafka_protocol::ResponseError::{InvalidRequest, PolicyViolation};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::creation;
use skidway_security::acl::Operation;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::acls;
use crate::rig::{outcome, start};

#[test]
fn acls_are_refused_past_their_limits() {
    let (_broker, mut client) = start(capped(acls::setup(), CAP_BYTES));
    let naming = |name: &str| creation(&acls::allow(Operation::Read, name));
    let mut create = |creations: Vec<AclCreation>| {
        let results = client.ask(&CreateAclsRequest::default().with_creations(creations)).results;
        results.iter().map(|result| outcome(result.error_code)).collect::<Vec<_>>()
    };
    assert!(create(vec![naming("t"); 10_001]) == [Err(PolicyViolation); 10_001]);
    assert_eq!(create(vec![naming(&"n".repeat(4097))]), [Err(InvalidRequest)]);

    let filters = vec![DeleteAclsFilter::default(); 1001];
    let results = client.ask(&DeleteAclsRequest::default().with_filters(filters)).filter_results;
    assert!(results.iter().all(|result| outcome(result.error_code) == Err(PolicyViolation)));
    assert_still_serves(&mut client);
}
