//! A workload in words, for reports.

use skidway_storage::batch::Codec;

use super::value::{show_duration, show_size};
use super::{Rate, Workload, keys};

impl Workload {
    /// Every setting by its key, as `--set` takes it. The topic's settings share the last one.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts: Vec<_> =
            keys::SETTINGS.iter().map(|key| (key.name, (key.show)(self))).collect();
        let topic: Vec<_> = self.topic_settings.iter().map(|(k, v)| format!("{k}={v}")).collect();
        facts.push((
            "topic",
            if topic.is_empty() { "defaults".to_owned() } else { topic.join(" ") },
        ));
        facts
    }

    /// One short line.
    pub fn summary(&self) -> String {
        let mut parts = vec![
            match &self.rate {
                Rate::Max => "full speed".to_owned(),
                Rate::Fixed(rates) => match rates[..] {
                    [first, .., last] => format!("{first} to {last} records/s"),
                    _ => format!("{} records/s", rates[0]),
                },
                Rate::Search { p99 } => {
                    format!("highest rate with p99 within {}", show_duration(p99))
                }
            },
            format!("{} records", show_size(&self.record_bytes)),
            format!("{} batches", show_size(&self.batch_bytes)),
        ];
        if self.keys > 0 {
            parts.push(counted(self.keys as usize, "key"));
        }
        if self.codec != Codec::None {
            parts.push(self.codec.to_string());
        }
        parts.extend([counted(self.producers, "producer"), counted(self.partitions, "partition")]);
        if self.replicas > 1 {
            parts.push(format!("{} replicas", self.replicas));
        }
        if self.tls {
            parts.push("TLS".to_owned());
        }
        if self.consumer_groups > 0 {
            parts.push(counted(self.consumer_groups, "consumer group"));
        }
        if self.backlog_bytes > 0 {
            parts.push(format!("{} backlog", show_size(&self.backlog_bytes)));
        }
        parts.extend(self.topic_settings.iter().map(|(key, value)| format!("{key}={value}")));
        parts.join(", ")
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
