//! Chooses which directory each partition comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use skidway_cluster::TopicId;
use skidway_storage::{LeaderEpoch, Offset, partition_dir_name};

use super::MAX_LEADER_EPOCH;
use super::ranking::{Rank, Trust};
use super::reach::Reach;
use crate::Notes;
use crate::metadata::{Metadata, Partition, Topic};
use crate::source::{Checkpoints, LogDir, LogFiles, Segment, Source, epochs_in, topic_id_in};

/// What there is of a partition. The default has nothing.
#[derive(Default)]
pub(crate) struct Replica {
    pub(crate) dir: Option<PathBuf>,
    pub(crate) segments: Vec<Segment>,
    /// The bases of the segments that should be among those, and of which only an index is left.
    pub(crate) missing: BTreeSet<Offset>,
    /// Its directory's, but with the highest of all the replicas' high watermarks.
    pub(crate) checkpoints: Checkpoints,
    /// The last in its own history, which Kafka syncs before it appends under an epoch.
    pub(crate) last_epoch: LeaderEpoch,
    pub(crate) was_clean: bool,
    /// Whether Kafka had others, without which a record was not yet committed.
    pub(crate) has_peers: bool,
    /// How far a replica that was passed over for its damage had gone, if that is further.
    pub(crate) rivals_end: Offset,
}

impl Replica {
    fn new(holder: &LogDir, name: &str, files: &mut LogFiles, state: &Partition) -> Result<Self> {
        let (dir, checkpoints) = (holder.path.join(name), holder.partitions[name]);
        let last_epoch = epochs_in(&dir)?.last().map_or(LeaderEpoch(0), |&(epoch, _)| epoch);
        ensure!(
            last_epoch.0 <= MAX_LEADER_EPOCH,
            "{dir:?} has leader epoch {last_epoch}, which is too high"
        );
        let deleted =
            files.segments.iter().map(|it| it.base).take_while(|&it| it <= checkpoints.start);
        let missing = files.missing.split_off(&deleted.last().unwrap_or_default());
        Ok(Self {
            dir: Some(dir),
            segments: std::mem::take(&mut files.segments),
            missing,
            checkpoints,
            last_epoch,
            was_clean: holder.was_clean,
            has_peers: state.replicas.len() > 1,
            rivals_end: Offset(0),
        })
    }

    /// The first offset that is served.
    pub(crate) fn start(&self) -> Offset {
        self.checkpoints.start.max(self.segments.first().map_or(Offset(0), |first| first.base))
    }

    /// Of any segment, even one that is empty or missing. Kafka rolls only where its log ends.
    pub(crate) fn last_base(&self) -> Offset {
        let last = self.segments.last().map(|segment| segment.base);
        last.max(self.missing.last().copied()).unwrap_or_default()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes).sum()
    }
}

/// What a topic's settings mean for its files.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) is_tiered: bool,
    pub(super) compacts: bool,
}

/// A replica, where it is, and the names of its files that are passed over.
type Found<'a> = (&'a LogDir, Replica, Vec<String>);

pub(super) struct Replicas<'a> {
    /// The log directories that have each name, until it is dealt with.
    unused: BTreeMap<&'a str, Vec<&'a LogDir>>,
    /// The topics that were deleted, or are to be left out.
    unwanted: BTreeSet<TopicId>,
}

impl<'a> Replicas<'a> {
    pub(super) fn new(source: &'a Source, kafka: &Metadata, notes: &mut Notes) -> Self {
        let mut unused = BTreeMap::<_, Vec<_>>::new();
        for dir in &source.dirs {
            dir.partitions.keys().for_each(|name| unused.entry(&**name).or_default().push(dir));
            for (name, reason) in &dir.leftovers {
                notes.leave(format!("{:?}: {reason}.", dir.path.join(name)));
            }
            if !dir.was_clean && !dir.partitions.is_empty() {
                notes.warn(format!(
                    "Kafka did not stop cleanly in {:?}. Records that DeleteRecords removed in its \
                     last minute may be back, as they would be in Kafka.",
                    dir.path
                ));
            }
        }
        let given = BTreeSet::from_iter(source.dirs.iter().map(|dir| dir.node));
        let others = Vec::from_iter(kafka.brokers.difference(&given));
        if !others.is_empty() {
            notes.warn(format!(
                "The cluster also has brokers {others:?}. Whatever they took after these \
                 directories were last written is not here."
            ));
        }
        if kafka.brokers.len() > 1 {
            notes.leave("The assignment of replicas: every partition has one, on this node.");
        }
        Self { unused, unwanted: kafka.deleted.clone() }
    }

    pub(super) fn pass_over(&mut self, id: TopicId, Topic { name, partitions }: &Topic) {
        self.unwanted.insert(id);
        for &index in partitions.keys() {
            self.unused.remove(partition_dir_name(name, index).as_str());
        }
    }

    pub(super) fn choose(
        &mut self,
        name: &str,
        topic: TopicId,
        state: &Partition,
        Kind { is_tiered, compacts }: Kind,
        notes: &mut Notes,
    ) -> Result<Replica> {
        let found = self.find(name, topic, state, notes)?;
        let Some((holder, replica, passed)) = best_of(name, found, state, compacts, notes)? else {
            notes.lose(format!(
                "{name} is in none of these directories, so it starts empty. Kafka has it on \
                 brokers {:?}.",
                state.replicas
            ));
            return Ok(Replica::default());
        };
        if Trust::of(state, holder.node) == Trust::OutOfSync {
            notes.lose(format!(
                "{name} comes from broker {}, which was not in sync. Brokers {:?} were.",
                holder.node,
                [&state.isr[..], &state.eligible].concat()
            ));
        }
        let (start, local_start) = (replica.checkpoints.start, replica.start());
        if is_tiered && start < local_start {
            notes.lose(format!(
                "{name} starts at offset {local_start}: those from {start} on are only in Kafka's \
                 tiered storage."
            ));
        }
        for base in &replica.missing {
            notes
                .lose(format!("{name} lacks its segment at offset {base}: only an index is left."));
        }
        for file in passed {
            let path = holder.path.join(name).join(file);
            notes.leave(format!("{path:?}: Kafka would remove it at its next start."));
        }
        Ok(replica)
    }

    pub(super) fn note_the_rest(&self, notes: &mut Notes) -> Result<()> {
        for (name, holders) in &self.unused {
            for holder in holders {
                let why = "Kafka's metadata has no such partition";
                self.note_unknown(holder, &holder.path.join(name), why, notes)?;
            }
        }
        Ok(())
    }

    fn find(
        &mut self,
        name: &str,
        topic: TopicId,
        state: &Partition,
        notes: &mut Notes,
    ) -> Result<Vec<Found<'a>>> {
        let mut found: Vec<Found<'a>> = Vec::new();
        for holder in self.unused.remove(name).unwrap_or_default() {
            let dir = holder.path.join(name);
            let mut files = LogFiles::of(&dir)?;
            if !topic_id_in(&dir)?.map_or(!files.has_data(), |id| id == topic) {
                let why = "it does not have the id of the topic with that name";
                self.note_unknown(holder, &dir, why, notes)?;
            } else if let Some((other, ..)) = found.iter().find(|it| it.0.node == holder.node) {
                bail!("{name} is in both {:?} and {:?}, of one broker", other.path, holder.path);
            } else {
                found.push((holder, Replica::new(holder, name, &mut files, state)?, files.passed));
            }
        }
        Ok(found)
    }

    /// A broker that is no controller does not sync its metadata log, so after a crash a directory
    /// may be of a partition that the log has yet to hear of.
    fn note_unknown(
        &self,
        holder: &LogDir,
        dir: &Path,
        why: &str,
        notes: &mut Notes,
    ) -> Result<()> {
        let may_be_new = !holder.was_clean
            && LogFiles::of(dir)?.has_data()
            && !topic_id_in(dir)?.is_some_and(|id| self.unwanted.contains(&id));
        match may_be_new {
            true => notes.lose(format!(
                "{dir:?} has records and is left out: {why}. After a crash a broker's metadata may \
                 be behind, so give --from for a controller's too."
            )),
            false => notes.leave(format!("{dir:?}: {why}.")),
        }
        Ok(())
    }
}

/// It takes on what the others know: how much was committed or written, and what the leader had deleted.
fn best_of<'a>(
    name: &str,
    mut found: Vec<Found<'a>>,
    state: &Partition,
    compacts: bool,
    notes: &mut Notes,
) -> Result<Option<Found<'a>>> {
    if found.len() <= 1 {
        return Ok(found.pop());
    }
    let about = |holder: &LogDir| format!("cannot compare the replica in {:?}", holder.path);
    let (mut ranked, mut committed, mut start) = (Vec::new(), Offset(0), Offset(0));
    for it in found {
        let (holder, replica, _) = &it;
        let reach = Reach::of(replica, compacts).with_context(|| about(holder))?;
        committed = committed.max(replica.checkpoints.high_watermark);
        if holder.node == state.leader {
            start = replica.checkpoints.start;
        }
        ranked.push((Rank::of(replica, &reach, state, holder.node), reach, it));
    }
    ranked.sort_by_key(|&(rank, ..)| rank);
    let Some((_, taken, mut best)) = ranked.pop() else { return Ok(None) };
    for (_, reach, (holder, rival, _)) in ranked.iter().filter(|(rank, ..)| rank.is_electable) {
        let (epoch, end) = reach.furthest(rival).with_context(|| about(holder))?;
        // A tail under an older epoch is one that Kafka would have cut.
        if (epoch, end) > (taken.epoch, taken.end) {
            notes.lose(format!(
                "{name} comes from broker {}, which lacks records that broker {} had up to offset \
                 {end}, after damage or a hole.",
                best.0.node, holder.node
            ));
            best.1.rivals_end = best.1.rivals_end.max(end);
        }
    }
    let checkpoints = &mut best.1.checkpoints;
    (checkpoints.high_watermark, checkpoints.start) = (committed, checkpoints.start.max(start));
    Ok(Some(best))
}
