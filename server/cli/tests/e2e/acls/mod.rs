//! Brokers with an authorizer. Each API's rights are compared with Kafka's in `server/compat`.

mod audit;
mod command;
mod enforcing;
mod principals;

use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::{creation, deletion};
use skidway_harness::Setup;
use skidway_security::acl::{Acl, Filter, Operation, PatternType, Permission, ResourceType};

use crate::rig::{self, Client, outcome};

const AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
const ANONYMOUS: &str = "User:ANONYMOUS";

/// Everyone may do anything to a resource until it has an ACL.
pub(crate) fn setup() -> Setup {
    rig::setup()
        .set("authorizer.class.name", AUTHORIZER)
        .set("allow.everyone.if.no.acl.found", true)
}

pub(crate) fn allow(operation: Operation, topic: &str) -> Acl {
    Acl {
        principal: ANONYMOUS.into(),
        resource_type: ResourceType::Topic,
        pattern_type: PatternType::Literal,
        name: topic.into(),
        host: "*".into(),
        operation,
        permission: Permission::Allow,
    }
}

fn deny(operation: Operation, topic: &str) -> Acl {
    Acl { permission: Permission::Deny, ..allow(operation, topic) }
}

#[track_caller]
pub(crate) fn create(client: &mut Client, acls: &[Acl]) {
    let request = CreateAclsRequest::default().with_creations(acls.iter().map(creation).collect());
    for result in client.ask(&request).results {
        assert_eq!(outcome(result.error_code), Ok(()), "{:?}", result.error_message);
    }
}

/// Deletes the one ACL that has this operation.
#[track_caller]
fn delete(client: &mut Client, operation: Operation) {
    let filter = Filter { operation: Some(operation), ..Filter::default() };
    let deleted = client.ask(&DeleteAclsRequest::default().with_filters(vec![deletion(&filter)]));
    assert_eq!(deleted.filter_results[0].matching_acls.len(), 1);
}
