//! The faults, and how each is inflicted. [`Site::heal`] ends them all.

use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::MIB;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::history::Event;
use super::network::CLIENTS;
use super::node::IDS;
use super::site::{self, Site};
use crate::wait;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Fault {
    /// kill -9 of one node
    Kill,
    /// kill -9 of all three
    KillAll,
    /// SIGSTOP of one node
    Pause,
    /// Packets are dropped between some hosts, one way or both
    Cut,
    /// A node is killed, and starts with an empty disk
    Wipe,
    /// Another program fills a node's disk
    Fill,
    /// A bit flips in a segment, an index or a checkpoint
    Flip,
    /// Partitions lose a replica, and get a new one
    Reassign,
    /// Each node in turn is stopped cleanly and started
    Roll,
}

impl Fault {
    /// Whether it may strike while another fault lasts. Two of the others could destroy every copy.
    pub(super) fn can_overlap(self) -> bool {
        matches!(self, Self::Kill | Self::KillAll | Self::Pause | Self::Cut)
    }

    pub(super) fn name(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().to_owned()
    }

    /// Gives what it did.
    pub(super) fn inflict(self, site: &mut Site) -> Result<String> {
        if matches!(self, Self::Wipe | Self::Reassign | Self::Roll) {
            site.await_whole()?;
        }
        // So that a kill hides no exit.
        site.catch_up()?;
        let mut ids = IDS;
        site.rng.shuffle(&mut ids);
        ids.sort_by_key(|&id| !site.node(id).is_running() || site.node(id).is_paused);
        let id = ids[0];
        let detail = match self {
            Self::Kill => site.node(id).kill().map(|()| format!("node {id}"))?,
            Self::KillAll => kill_all(site)?,
            Self::Pause => site.node(id).set_paused(true).map(|()| format!("node {id}"))?,
            Self::Cut => cut(site, ids)?,
            Self::Wipe => wipe(site, id)?,
            Self::Fill => fill(site, id)?,
            Self::Flip => flip(site, id)?,
            Self::Reassign => reassign(site)?,
            Self::Roll => roll(site, ids)?,
        };
        site.history.note(Event::Fault { fault: self, detail: detail.clone() })?;
        Ok(detail)
    }
}

fn kill_all(site: &mut Site) -> Result<String> {
    // A kill takes a while, in which the others would go on.
    site.nodes.iter_mut().try_for_each(|node| node.set_paused(true))?;
    site.nodes.iter_mut().try_for_each(|node| node.kill())?;
    Ok("every node".to_owned())
}

fn cut(site: &mut Site, [a, b, c]: [i32; 3]) -> Result<String> {
    let both = |pairs: &[(i32, i32)]| pairs.iter().flat_map(|&(x, y)| [(x, y), (y, x)]).collect();
    let (detail, cuts): (_, Vec<_>) = match site.rng.u8(..7) {
        0 => (format!("node {a} from the others"), both(&[(a, b), (a, c)])),
        1 => (format!("node {a} from everything"), both(&[(a, b), (a, c), (a, CLIENTS)])),
        2 => (format!("node {a} from node {b}"), both(&[(a, b)])),
        3 => ("each node from the others".to_owned(), both(&[(a, b), (a, c), (b, c)])),
        4 => (format!("what node {a} sends to the others"), vec![(a, b), (a, c)]),
        5 => (format!("what the others send to node {a}"), vec![(b, a), (c, a)]),
        _ => (format!("node {a}'s replies to clients"), vec![(a, CLIENTS)]),
    };
    cuts.into_iter().try_for_each(|(from, to)| site.network.cut(from, to))?;
    Ok(detail)
}

fn wipe(site: &mut Site, id: i32) -> Result<String> {
    site.node(id).kill()?;
    site.node(id).volume.wipe()?;
    site.start(id)?;
    Ok(format!("node {id}"))
}

fn fill(site: &mut Site, id: i32) -> Result<String> {
    // The second is under `skidway.min.free.bytes`, so the broker is to refuse before the disk does.
    let spare_mib = if site.rng.bool() { 0 } else { 32 };
    site.node(id).has_been_full = true;
    site.node(id).volume.fill(spare_mib * MIB)?;
    Ok(format!("node {id}, with {spare_mib} MiB left"))
}

/// A reader, the cleaner or a follower may come upon it. After a start, so do recovery and the scrub.
fn flip(site: &mut Site, id: i32) -> Result<String> {
    let (mut rng, mut place) = (site.rng.fork(), String::new());
    site.until("a file to damage", |site| {
        place = site.node(id).volume.flip_bit(&mut rng)?.context("none has data")?;
        Ok(())
    })?;
    if site.rng.bool() {
        return Ok(format!("node {id}, {place}"));
    }
    site.node(id).kill()?;
    site.start(id)?;
    Ok(format!("node {id}, {place}, then kill -9"))
}

/// Three replicas on three nodes have nowhere to move. So one is dropped now, and made anew by the healing.
fn reassign(site: &mut Site) -> Result<String> {
    let mut partitions = Vec::new();
    site.until("the list of topics", |_| {
        partitions = site::admin()?.topics()?.iter().flat_map(|it| it.each_partition()).collect();
        Ok(())
    })?;
    site.rng.shuffle(&mut partitions);
    for partition in partitions.into_iter().take(4) {
        let mut replicas = IDS;
        site.rng.shuffle(&mut replicas);
        site.shrunk.push((partition, replicas));
    }
    site.until("a reassignment to be accepted", |site| {
        let moves = Vec::from_iter(site.shrunk.iter().map(|(it, to)| (it, Some(&to[1..]))));
        Ok(site::admin()?.resize(&moves)?.into_values().collect::<Result<(), _>>()?)
    })?;
    let moves = site.shrunk.iter().map(|(it, to)| format!("{it} off node {}", to[0]));
    Ok(Vec::from_iter(moves).join(", "))
}

fn roll(site: &mut Site, ids: [i32; 3]) -> Result<String> {
    for id in ids {
        let patience = site.patience;
        site.node(id).stop(patience)?;
        wait::pause(Duration::from_millis(site.rng.u64(..500)))?;
        site.until("a restart", |site| site.node(id).ensure_ready())?;
    }
    Ok(format!("nodes {ids:?}"))
}
