//! The flags of kafka-acls, and the ACLs or filters that they stand for.

use anyhow::{Result, bail, ensure};
use clap::Args;
use skidway_security::acl::{
    Acl, CLUSTER_NAME, Filter, Operation, PatternFilter, PatternType, Permission, ResourceType,
    WILDCARD,
};

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub(super) struct Resources {
    /// A topic, or * for all; may be repeated
    #[arg(long)]
    topic: Vec<String>,
    /// A consumer group, or * for all; may be repeated
    #[arg(long)]
    group: Vec<String>,
    /// A transactional id, or * for all; may be repeated
    #[arg(long, value_name = "ID")]
    transactional_id: Vec<String>,
    /// A delegation token, or * for all; may be repeated
    #[arg(long, value_name = "ID")]
    delegation_token: Vec<String>,
    /// A user for whom tokens are made; may be repeated
    #[arg(long, value_name = "PRINCIPAL")]
    user_principal: Vec<String>,
    /// The cluster
    #[arg(long)]
    cluster: bool,
    /// literal or prefixed. To list or remove, also any, or match for all that cover the name
    #[arg(long, value_name = "TYPE", default_value = "literal", value_parser = pattern)]
    resource_pattern_type: PatternFilter,
}

#[derive(Args)]
#[command(next_help_heading = "Rights")]
pub(super) struct Entries {
    /// As in User:alice, or User:* for all; may be repeated
    #[arg(long, value_name = "PRINCIPAL")]
    allow_principal: Vec<String>,
    /// The same, to deny
    #[arg(long, value_name = "PRINCIPAL")]
    deny_principal: Vec<String>,
    /// An address or a CIDR block; may be repeated [default: *]
    #[arg(long, value_name = "HOST", requires = "allow_principal")]
    allow_host: Vec<String>,
    /// The same, for those denied
    #[arg(long, value_name = "HOST", requires = "deny_principal")]
    deny_host: Vec<String>,
    /// Read, Write, Describe and so on; may be repeated [default: All]
    #[arg(long, value_parser = operation, conflicts_with_all = ["producer", "consumer"])]
    operation: Vec<Operation>,
    /// Write, Describe and Create on the topics, and Write and Describe on the transactional ids
    #[arg(long, requires_all = ["topic", "allow_principal"], conflicts_with = "deny_principal")]
    producer: bool,
    /// With --producer, also IdempotentWrite on the cluster
    #[arg(long, requires = "producer")]
    idempotent: bool,
    /// Read and Describe on the topics, and Read on the groups
    #[arg(long, requires_all = ["topic", "group", "allow_principal"])]
    #[arg(conflicts_with = "deny_principal")]
    consumer: bool,
}

impl Resources {
    /// With no resource, one that passes all.
    pub(super) fn filters(&self) -> Vec<Filter> {
        let named = self.named(false);
        if named.is_empty() { vec![Filter::default()] } else { named }
    }

    fn named(&self, with_cluster: bool) -> Vec<Filter> {
        let filter = |kind, pattern, name: &str| Filter {
            resource_type: Some(kind),
            pattern,
            name: Some(name.trim().to_owned()),
            ..Filter::default()
        };
        let lists = [
            (ResourceType::Topic, &self.topic),
            (ResourceType::Group, &self.group),
            (ResourceType::TransactionalId, &self.transactional_id),
            (ResourceType::DelegationToken, &self.delegation_token),
            (ResourceType::User, &self.user_principal),
        ];
        let named = lists.into_iter().flat_map(|(kind, names)| {
            names.iter().map(move |name| filter(kind, self.resource_pattern_type, name))
        });
        // As in kafka-acls, the cluster's name is never taken for a prefix.
        let literal = PatternFilter::Only(PatternType::Literal);
        let cluster = filter(ResourceType::Cluster, literal, CLUSTER_NAME);
        named.chain(Some(cluster).filter(|_| self.cluster || with_cluster)).collect()
    }
}

impl Entries {
    pub(super) fn acls(&self, resources: &Resources) -> Result<Vec<Acl>> {
        let acls = self.filters(resources)?.into_iter().map(|filter| {
            let PatternFilter::Only(pattern_type) = filter.pattern else {
                bail!("a new ACL's --resource-pattern-type is literal or prefixed");
            };
            let whole = || {
                Some(Acl {
                    principal: filter.principal?.into(),
                    resource_type: filter.resource_type?,
                    pattern_type,
                    name: filter.name?.into(),
                    host: filter.host?.into(),
                    operation: filter.operation?,
                    permission: filter.permission?,
                })
            };
            let Some(acl) = whole() else { bail!("give --allow-principal or --deny-principal") };
            ensure!(
                !acl.host.covers_nobody(),
                "the host {:?} would match no client; give an address, a CIDR block or *",
                acl.host.as_str()
            );
            let (kind, operation) = (acl.resource_type, acl.operation);
            ensure!(
                operation == Operation::All || kind.operations().contains(&operation),
                "{} is no operation on a {}, which has {}",
                operation.name(),
                kind.name(),
                names(kind.operations())
            );
            Ok(acl)
        });
        acls.collect()
    }

    /// One for each ACL that the flags spell out or, with no principal, for each resource.
    pub(super) fn filters(&self, resources: &Resources) -> Result<Vec<Filter>> {
        let named = resources.named(self.idempotent);
        ensure!(!named.is_empty(), "name a resource, as with --topic, --group or --cluster");
        let callers = self.callers();
        if callers.is_empty() {
            ensure!(self.operation.is_empty(), "--operation needs a principal");
            return Ok(named);
        }
        let mut filters = Vec::new();
        for resource in named {
            for operation in self.operations(resource.resource_type)? {
                filters.extend(callers.iter().map(|&(permission, principal, host)| Filter {
                    principal: Some(principal.trim().to_owned()),
                    host: Some(host.trim().to_owned()),
                    operation: Some(operation),
                    permission: Some(permission),
                    ..resource.clone()
                }));
            }
        }
        Ok(filters)
    }

    fn callers(&self) -> Vec<(Permission, &str, &str)> {
        let mut callers = Vec::new();
        for (permission, principals, hosts) in [
            (Permission::Allow, &self.allow_principal, &self.allow_host),
            (Permission::Deny, &self.deny_principal, &self.deny_host),
        ] {
            for host in hosts.iter().map(|it| &**it).chain(hosts.is_empty().then_some(WILDCARD)) {
                callers.extend(principals.iter().map(|it| (permission, &**it, host)));
            }
        }
        callers
    }

    fn operations(&self, kind: Option<ResourceType>) -> Result<Vec<Operation>> {
        use Operation::{All, Create, Describe, IdempotentWrite, Read, Write};
        let Self { producer, consumer, idempotent, .. } = *self;
        Ok(match kind {
            _ if !self.operation.is_empty() => self.operation.clone(),
            _ if !producer && !consumer => vec![All],
            Some(ResourceType::Topic) => {
                let all =
                    [(Read, consumer), (Write, producer), (Create, producer), (Describe, true)];
                all.into_iter().filter_map(|(it, is_needed)| is_needed.then_some(it)).collect()
            }
            Some(ResourceType::Group) if consumer => vec![Read],
            Some(ResourceType::TransactionalId) if producer => vec![Write, Describe],
            Some(ResourceType::Cluster) if idempotent => vec![IdempotentWrite],
            _ => {
                bail!("--producer takes topics and transactional ids, --consumer topics and groups")
            }
        })
    }
}

fn names(operations: &[Operation]) -> String {
    Vec::from_iter(operations.iter().map(|it| it.name())).join(", ")
}

/// In any case, and with or without underscores.
fn operation(text: &str) -> Result<Operation, String> {
    let text = text.trim().replace('_', "");
    let found = Operation::EVERY.iter().find(|it| it.name().eq_ignore_ascii_case(&text));
    found.copied().ok_or_else(|| format!("expected one of {}", names(Operation::EVERY)))
}

fn pattern(text: &str) -> Result<PatternFilter, &'static str> {
    match &*text.to_lowercase() {
        "literal" => Ok(PatternFilter::Only(PatternType::Literal)),
        "prefixed" => Ok(PatternFilter::Only(PatternType::Prefixed)),
        "any" => Ok(PatternFilter::Any),
        "match" => Ok(PatternFilter::Match),
        _ => Err("expected literal, prefixed, any or match"),
    }
}
