//! Clients with chosen rights.

use std::net::Ipv4Addr;

use anyhow::{Result, ensure};
use kafka_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};
use skidway_client::cluster::acls::{creation, deletion, listing};
use skidway_security::acl::{
    Acl, CLUSTER_NAME, Filter, Operation, PatternType, Permission, ResourceType, WILDCARD,
};

use crate::differential::probe::Probe;

/// The address that may do anything. Kafka's own connections come from it too.
pub(super) const OWNER: Ipv4Addr = Ipv4Addr::LOCALHOST;

pub(super) struct Guests {
    last: Ipv4Addr,
    promised: Vec<Acl>,
}

/// For every host, until [`Guests::invite`] gives it one.
pub(super) fn allow(operation: Operation, resource_type: ResourceType, name: &str) -> Acl {
    Acl {
        principal: "User:ANONYMOUS".into(),
        resource_type,
        pattern_type: PatternType::Literal,
        name: name.into(),
        host: WILDCARD.into(),
        operation,
        permission: Permission::Allow,
    }
}

pub(super) fn on_cluster(operation: Operation) -> Acl {
    allow(operation, ResourceType::Cluster, CLUSTER_NAME)
}

impl Guests {
    /// Afterwards every resource has an ACL, so none is open by default.
    pub(super) fn shut_out(probe: &mut Probe) -> Result<Self> {
        let kinds = [ResourceType::Topic, ResourceType::Group, ResourceType::TransactionalId];
        let all = kinds.map(|kind| allow(Operation::All, kind, WILDCARD));
        let all = all.into_iter().chain([on_cluster(Operation::All)]);
        grant(
            probe,
            &Vec::from_iter(all.map(|acl| Acl { host: OWNER.to_string().into(), ..acl })),
        )?;
        Ok(Self { last: Ipv4Addr::new(127, 1, 0, 0), promised: Vec::new() })
    }

    /// Its ACLs hold from the next [`Self::admit`].
    pub(super) fn invite(&mut self, acls: impl IntoIterator<Item = Acl>) -> Ipv4Addr {
        self.last = Ipv4Addr::from_bits(self.last.to_bits() + 1);
        let host = self.last.to_string();
        self.promised.extend(acls.into_iter().map(|acl| Acl { host: host.clone().into(), ..acl }));
        self.last
    }

    pub(super) fn admit(&mut self, probe: &mut Probe) -> Result<()> {
        probe.come_from(OWNER)?;
        grant(probe, &std::mem::take(&mut self.promised))
    }

    /// The probe goes on as a new guest with these ACLs.
    pub(super) fn enter(
        &mut self,
        probe: &mut Probe,
        acls: impl IntoIterator<Item = Acl>,
    ) -> Result<Ipv4Addr> {
        let guest = self.invite(acls);
        self.admit(probe)?;
        probe.come_from(guest).map(|()| guest)
    }
}

/// Waits until the broker lists them all. Kafka's controller has them by then.
pub(super) fn grant(probe: &mut Probe, acls: &[Acl]) -> Result<()> {
    let expected = count(probe)? + acls.len();
    let request = CreateAclsRequest::default().with_creations(acls.iter().map(creation).collect());
    let created = probe.unnoted(&request)?;
    ensure!(created.results.iter().all(|result| result.error_code == 0), "{created:?}");
    await_count(probe, expected)
}

/// Over a connection of its own, so that the probe's stays open.
pub(super) fn revoke(probe: &mut Probe, filter: &Filter) -> Result<()> {
    probe.meanwhile_from(OWNER, |probe| {
        let before = count(probe)?;
        let request = DeleteAclsRequest::default().with_filters(vec![deletion(filter)]);
        let deleted = probe.unnoted(&request)?.filter_results[0].matching_acls.len();
        ensure!(deleted > 0, "{filter:?} found nothing");
        await_count(probe, before - deleted)
    })
}

pub(super) fn count(probe: &mut Probe) -> Result<usize> {
    let listed = probe.unnoted(&listing(&Filter::default()))?;
    Ok(listed.resources.iter().map(|resource| resource.acls.len()).sum())
}

pub(super) fn await_count(probe: &mut Probe, expected: usize) -> Result<()> {
    let listed = probe.until(&format!("{expected} ACLs"), &listing(&Filter::default()), |listed| {
        listed.resources.iter().map(|resource| resource.acls.len()).sum::<usize>() == expected
    });
    listed.map(drop)
}
