//! What requests write to the audit log of their changes, and how little of it a client can force.

use std::fmt::Display;

use serde_json::{Value, json};
use skidway_cluster::acl::MAX_FIELD_BYTES;
use skidway_security::audit::Event;

use super::Call;

/// Of the things that one request names but is denied, or may not have changed.
pub(super) const MAX_LISTED: usize = 20;

pub(super) const CLUSTER: &str = "Cluster";

impl Call<'_> {
    /// Records an administrative change that this request made, or with `error` may have made.
    pub(super) fn audit_change(&self, resource: &str, details: Value, error: Option<&str>) {
        let event = Event::Change { api: &format!("{:?}", self.api), resource, details, error };
        self.core.node.security.audit.record(&self.connection.peer(), &event);
    }

    pub(super) fn audit_topic(&self, name: &str, details: Value) {
        self.audit_change(&format!("Topic:{name}"), details, None);
    }

    /// Records, in one line, that it is not known whether these were changed.
    pub(super) fn audit_doubt<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        error: &dyn Display,
    ) {
        let mut names = names.into_iter().map(shortened);
        let listed = Vec::from_iter(names.by_ref().take(MAX_LISTED));
        if !listed.is_empty() {
            let details = json!({ "names": listed, "unlisted": names.count() });
            self.audit_change(CLUSTER, details, Some(&error.to_string()));
        }
    }
}

/// No ACL can name more than this.
pub(super) fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_FIELD_BYTES)]
}
