//! What came over, and what did not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, Image, TopicId};
use skidway_config::printable;

use crate::plan::{Job, Plan};
use crate::scan::{Outcome, Unfinished};

/// How many losses a refusal lists.
const MAX_LISTED: usize = 20;

#[derive(Debug)]
pub struct Report {
    pub cluster_id: ClusterId,
    /// In order of name.
    pub topics: Vec<TopicSummary>,
    pub groups: usize,
    pub transactional_ids: usize,
    pub next_producer_id: i64,
    pub broker_settings: usize,
    pub acls: usize,
    pub credentials: usize,
    pub quotas: usize,
    /// How many partitions an earlier run had finished.
    pub resumed: usize,
    pub notes: Notes,
}

#[derive(Debug)]
pub struct TopicSummary {
    /// Only of the characters that Kafka allows.
    pub name: String,
    pub id: TopicId,
    pub partitions: usize,
    pub settings: usize,
    pub records: u64,
    pub bytes: u64,
}

/// Each is one line, with no character that a terminal would obey.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    /// What may lack something that Kafka had acknowledged.
    pub lost: Vec<String>,
    /// What was not imported, and why.
    pub left: Vec<String>,
    /// What to know before the first start.
    pub warnings: Vec<String>,
}

impl Notes {
    pub(crate) fn lose(&mut self, text: impl AsRef<str>) {
        self.lost.push(one_line(text.as_ref()));
    }

    pub(crate) fn leave(&mut self, text: impl AsRef<str>) {
        self.left.push(one_line(text.as_ref()));
    }

    pub(crate) fn warn(&mut self, text: impl AsRef<str>) {
        self.warnings.push(one_line(text.as_ref()));
    }

    pub(crate) fn check_losses(&self, are_accepted: bool) -> Result<()> {
        if are_accepted || self.lost.is_empty() {
            return Ok(());
        }
        let mut listed = self.lost[..self.lost.len().min(MAX_LISTED)].join("\n  ");
        if self.lost.len() > MAX_LISTED {
            listed += &format!("\n  And {} more.", self.lost.len() - MAX_LISTED);
        }
        bail!(
            "this would lose something that Kafka had acknowledged:\n  {listed}\nGive --from for a \
             directory that has it, leave its topic out with --skip-topic, or go on with \
             --accept-loss."
        )
    }
}

/// Word by word, so that a long name is cut short and what is said of it is not.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(' ').map(printable)).join(" ")
}

impl Report {
    /// `outcomes` are in the order of the plan's partitions.
    pub(crate) fn new(plan: Plan, outcomes: Vec<Outcome>, resumed: usize) -> Self {
        let next_producer_id = plan.next_producer_id(&outcomes);
        let Plan { cluster_id, image, partitions, mut notes } = plan;
        let all = Vec::from_iter(partitions.iter().zip(&outcomes));
        let topics = all.chunk_by(|a, b| a.0.id.topic == b.0.id.topic);
        let topics = topics.map(|partitions| summarize(partitions, &mut notes)).collect();
        note_transactions(&all, &mut notes);
        note_offsets_without_topic(&image, &outcomes, &mut notes);
        note_offsets_past_the_end(&all, &mut notes);
        Self {
            cluster_id,
            topics,
            groups: outcomes.iter().map(|outcome| outcome.groups).sum(),
            transactional_ids: outcomes.iter().map(|outcome| outcome.transactional_ids).sum(),
            next_producer_id,
            broker_settings: count_broker_settings(&image),
            acls: image.acls().count(),
            credentials: image.credentials().iter().count(),
            quotas: image.quotas().iter().map(|(_, rates)| rates.len()).sum(),
            resumed,
            notes,
        }
    }
}

fn count_broker_settings(image: &Image) -> usize {
    let count = |record| match record {
        skidway_cluster::Record::BrokerSettingsChanged { settings, .. } => settings.len(),
        _ => 0,
    };
    image.snapshot().records.into_iter().map(count).sum()
}

fn summarize(partitions: &[(&Job, &Outcome)], notes: &mut Notes) -> TopicSummary {
    let (topic, outcomes) = (&partitions[0].0.topic, partitions.iter().map(|pair| pair.1));
    let name = topic.name.to_string();
    for Notes { lost, left, warnings } in outcomes.clone().map(|outcome| outcome.notes.clone()) {
        notes.lost.extend(lost);
        notes.left.extend(left);
        notes.warnings.extend(warnings);
    }
    let uncommitted = outcomes.clone().fold(0, |sum, it| it.uncommitted.saturating_add(sum));
    if uncommitted > 0 {
        notes.warn(format!(
            "The topic {name} goes past Kafka's last recorded high watermarks, by {uncommitted} in \
             all. Those records are kept, though some may never have been acknowledged."
        ));
    }
    let now_ms = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64);
    let oldest_ms = outcomes.clone().filter_map(|it| it.oldest_ms).min();
    let retention_ms = partitions[0].0.settings.retention.ms;
    if oldest_ms.zip(retention_ms).is_some_and(|(at, ms)| now_ms - at > ms)
        && !topic.settings.contains_key("retention.ms")
    {
        notes.warn(format!(
            "Retention will remove records of the topic {name} soon after the first start. It has \
             no retention.ms of its own, so give the node the log.retention settings that Kafka had."
        ));
    }
    TopicSummary {
        name,
        id: topic.id,
        partitions: partitions.len(),
        settings: topic.settings.len(),
        records: outcomes.clone().map(|outcome| outcome.records).sum(),
        bytes: outcomes.map(|outcome| outcome.bytes).sum(),
    }
}

/// A coordinator deletes those as it loads.
fn note_offsets_without_topic(image: &Image, outcomes: &[Outcome], notes: &mut Notes) {
    let mut readers = BTreeMap::<_, BTreeSet<_>>::new();
    for (topic, groups) in outcomes.iter().flat_map(|outcome| &outcome.readers) {
        if image.topic(topic).is_none() {
            readers.entry(topic).or_default().extend(groups.keys());
        }
    }
    for (topic, groups) in readers {
        notes.leave(format!(
            "The offsets of the groups {:?} in the topic {topic}, which is left out. The first \
             start deletes them, so make no topic of that name until those groups have loaded.",
            Vec::from_iter(groups)
        ));
    }
}

fn note_offsets_past_the_end(all: &[(&Job, &Outcome)], notes: &mut Notes) {
    let ends = all.iter().map(|(job, it)| ((&*job.topic.name, job.id.index), (&job.name, it.end)));
    let (ends, mut ahead) = (HashMap::<_, _>::from_iter(ends), BTreeMap::<_, Vec<_>>::new());
    for (topic, groups) in all.iter().flat_map(|(_, outcome)| &outcome.readers) {
        for (group, offsets) in groups {
            for &(index, offset) in offsets {
                if let Some((name, end)) =
                    ends.get(&(topic.as_str(), index)).filter(|it| it.1 < offset)
                {
                    ahead
                        .entry(group)
                        .or_default()
                        .push(format!("{offset} in {name}, which ends at {end}"));
                }
            }
        }
    }
    for (group, places) in ahead {
        notes.warn(format!(
            "The group {group:?} has offsets past the end of a log: {}. Reset them before anything \
             is produced there, or it may skip the new records.",
            places.join("; ")
        ));
    }
}

fn note_transactions(all: &[(&Job, &Outcome)], notes: &mut Notes) {
    let unfinished = all.iter().flat_map(|(_, outcome)| &outcome.unfinished);
    let mut coordinated = HashSet::new();
    for (id, it) in BTreeMap::from_iter(unfinished.map(|it| (&it.id, it))) {
        let Unfinished { producer_id, decision, timeout_ms, partitions, .. } = it;
        coordinated.extend(partitions.iter().map(|name| (*producer_id, name)));
        let fate = match decision {
            Some(true) => "was being committed, and the first start completes that".into(),
            Some(false) => "was being aborted, and the first start completes that".into(),
            None => format!(
                "is open, and is aborted {timeout_ms} ms after it began unless its producer ends it"
            ),
        };
        notes.warn(format!("The transaction of {id:?} in {} {fate}.", partitions.join(", ")));
    }
    for (Job { name, .. }, outcome) in all {
        for (producer, offset) in
            outcome.open.iter().filter(|it| !coordinated.contains(&(it.0, name)))
        {
            notes.warn(format!(
                "{name} has a hanging transaction of producer {producer} from offset {offset}, which \
                 no coordinator will end. It holds back read_committed consumers until \
                 kafka-transactions.sh aborts it."
            ));
        }
    }
}
