//! What one request's client may do. Each question is put to the newest ACLs that the core has.

use std::cell::Cell;
use std::rc::Rc;

use kafka_protocol::ResponseError;
use skidway_cluster::acl::{Acls, CLUSTER_NAME, Operation, ResourceType, Subject};
use skidway_security::Peer;
use skidway_security::audit::Event;

use super::Call;
use super::audit::{MAX_LISTED, shortened};
use crate::view::{Routes, TopicKey, View};

pub(super) struct Access<'a> {
    call: Call<'a>,
    /// `None` if there is no authorizer, or the client is a super user.
    bound: Option<Rc<Peer>>,
    denials: Cell<usize>,
}

impl<'a> Access<'a> {
    pub(super) fn new(call: Call<'a>) -> Self {
        let bound = call.core.node.settings.authorizer.as_ref().and_then(|authorizer| {
            Some(call.connection.peer()).filter(|peer| authorizer.subject(peer).is_some())
        });
        Self { call, bound, denials: Cell::new(0) }
    }

    /// `None` if the client may do anything.
    pub(super) fn subject(&self) -> Option<Subject<'_>> {
        let peer = self.bound.as_ref()?;
        self.call.core.node.settings.authorizer.as_ref()?.subject(peer)
    }

    /// For what a reply leaves out in silence, or a right that another can stand in for.
    pub(super) fn has(&self, operation: Operation, kind: ResourceType, name: &str) -> bool {
        self.ask(|subject, acls| subject.may(acls, operation, kind, name))
    }

    pub(super) fn has_on_cluster(&self, operation: Operation) -> bool {
        self.has(operation, ResourceType::Cluster, CLUSTER_NAME)
    }

    pub(super) fn has_on_some(&self, operation: Operation, kind: ResourceType) -> bool {
        self.ask(|subject, acls| subject.may_for_some(acls, operation, kind))
    }

    /// For what the client asked for by name. A denial goes to the audit log.
    pub(super) fn check(
        &self,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> Result<(), ResponseError> {
        if self.has(operation, kind, name) {
            return Ok(());
        }
        if self.denials.replace(self.denials.get() + 1) < MAX_LISTED {
            self.audit(operation.name(), kind.name(), shortened(name));
        }
        Err(match kind {
            ResourceType::Topic => ResponseError::TopicAuthorizationFailed,
            ResourceType::Group => ResponseError::GroupAuthorizationFailed,
            ResourceType::TransactionalId => ResponseError::TransactionalIdAuthorizationFailed,
            _ => ResponseError::ClusterAuthorizationFailed,
        })
    }

    pub(super) fn check_topic(
        &self,
        operation: Operation,
        name: &str,
    ) -> Result<(), ResponseError> {
        self.check(operation, ResourceType::Topic, name)
    }

    pub(super) fn check_cluster(&self, operation: Operation) -> Result<(), ResponseError> {
        self.check(operation, ResourceType::Cluster, CLUSTER_NAME)
    }

    /// The right to create topics is the cluster's, or that of their names.
    pub(super) fn check_creation(&self, topic: &str) -> Result<(), ResponseError> {
        match self.has_on_cluster(Operation::Create) {
            true => Ok(()),
            false => self.check_topic(Operation::Create, topic),
        }
    }

    /// A name is checked before it is looked up, so that a denial does not tell whether it exists.
    pub(super) fn routes<'v>(
        &self,
        view: &'v View,
        operation: Operation,
        topic: &TopicKey,
    ) -> Result<Routes<'v>, ResponseError> {
        if self.bound.is_some() {
            match topic {
                TopicKey::Name(name) => self.check_topic(operation, name)?,
                TopicKey::Id(_) => self.check_topic(operation, &view.topic(topic)?.name)?,
            }
        }
        view.routes(topic)
    }

    /// The field `authorized_operations`, which has a bit for each operation's code.
    pub(super) fn operations(&self, kind: ResourceType, name: &str) -> i32 {
        let held = kind.operations().iter().filter(|&&operation| self.has(operation, kind, name));
        held.map(|operation| 1 << operation.code()).sum()
    }

    pub(super) fn cluster_operations(&self) -> i32 {
        let all = || self.operations(ResourceType::Cluster, CLUSTER_NAME);
        if self.has_on_cluster(Operation::Describe) { all() } else { 0 }
    }

    fn ask(&self, question: impl FnOnce(Subject<'_>, &Acls) -> bool) -> bool {
        self.subject().is_none_or(|it| question(it, self.call.core.view().image.acls()))
    }

    fn audit(&self, operation: &str, resource_type: &str, resource: &str) {
        let api = &format!("{:?}", self.call.api);
        let event = Event::Denial { api, operation, resource_type, resource };
        self.call.core.node.security.audit.record(&self.call.connection.peer(), &event);
    }
}

/// One line counts the denials that got none of their own.
impl Drop for Access<'_> {
    fn drop(&mut self) {
        if let unlisted @ 1.. = self.denials.get().saturating_sub(MAX_LISTED) {
            self.audit("Any", "Unlisted", &unlisted.to_string());
        }
    }
}
