//! What is wrong, in sentences. With no findings the console says "Healthy".

use serde::Serialize;
use skidway_cluster::Standing;

use super::cluster::Cluster;
use super::disks::Disk;
use crate::metrics::survey::Readiness;
use crate::view::{Slot, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Severity {
    /// Clients are failing, or are about to.
    Critical,
    Warning,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Broker,
    Cluster,
    /// The cluster's too. The page links these to the topics concerned.
    Partitions,
}

#[derive(Serialize)]
pub(super) struct Finding {
    severity: Severity,
    scope: Scope,
    text: String,
}

type Fault = (Severity, String);

/// The worst come first.
pub(super) fn all(
    readiness: Readiness,
    view: &View,
    cluster: &Cluster,
    disks: &[Disk],
) -> Vec<Finding> {
    let own = unreadiness(readiness).into_iter().chain(unopened(view));
    let scopes = [
        (Scope::Broker, Vec::from_iter(own.chain(disks.iter().filter_map(of_disk)))),
        (Scope::Cluster, of_nodes(cluster)),
        (Scope::Partitions, of_partitions(cluster)),
    ];
    let mut findings = Vec::from_iter(scopes.into_iter().flat_map(|(scope, faults)| {
        faults.into_iter().map(move |(severity, text)| Finding { severity, scope, text })
    }));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn unreadiness(readiness: Readiness) -> Option<Fault> {
    let severity =
        if readiness == Readiness::Fenced { Severity::Critical } else { Severity::Warning };
    (!readiness.is_ready()).then(|| (severity, format!("It is {readiness}.")))
}

fn unopened(view: &View) -> Option<Fault> {
    let slots = view.slots.values().flat_map(|slots| slots.iter());
    let failed = slots.filter(|&&slot| slot == Slot::Failed).count();
    (failed > 0).then(|| {
        (
            Severity::Critical,
            format!("{failed} of its replicas could not be opened. Its log says why."),
        )
    })
}

fn of_disk(disk: &Disk) -> Option<Fault> {
    let path = &disk.path;
    match &disk.space {
        _ if !disk.is_online => Some((Severity::Critical, format!("{path} has failed."))),
        None => Some((Severity::Warning, format!("The disk of {path} does not answer."))),
        Some(space) => {
            let effect = if space.refuses_writes { ", and writes are refused" } else { "" };
            let percent = space.used_share * 100.0;
            Some((space.severity?, format!("The disk of {path} is {percent:.0}% full{effect}.")))
        }
    }
}

fn of_nodes(cluster: &Cluster) -> Vec<Fault> {
    let lost = cluster.controller.is_none().then(|| {
        let text = "No controller is in reach, so no leader can move, and the cluster's figures may be old.";
        (Severity::Critical, text.to_owned())
    });
    let absent = cluster.brokers.iter().filter_map(|broker| {
        let state = match broker.standing {
            Standing::Active => return None,
            Standing::Stopping => "stopping",
            Standing::Fenced => "down",
        };
        Some((Severity::Warning, format!("Broker {} is {state}.", broker.id)))
    });
    lost.into_iter().chain(absent).collect()
}

fn of_partitions(cluster: &Cluster) -> Vec<Fault> {
    let trouble = cluster.trouble;
    let kinds = [
        (trouble.leaderless, Severity::Critical, "no leader"),
        (trouble.under_minimum, Severity::Critical, "too few in sync to take writes with acks=all"),
        (trouble.under_replicated, Severity::Warning, "a replica out of sync"),
    ];
    let faults = kinds.into_iter().filter_map(|(count, severity, fault)| match count {
        0 => None,
        1 => Some((severity, format!("1 partition has {fault}."))),
        _ => Some((severity, format!("{count} partitions have {fault}."))),
    });
    faults.collect()
}
