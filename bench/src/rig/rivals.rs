//! Skidway and Kafka, taking turns on one rig.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{Rig, Subject};
use crate::options::{Setting, setting};
use crate::results::{KAFKA, SKIDWAY};
use crate::{Jvm, Kafka};

/// For Kafka, wherever the two have equal durability.
pub(crate) const KAFKA_TUNED: [(&str, &str); 4] = [
    Kafka::FLUSH_SCHEDULER,
    // Each sync holds one of these.
    ("num.io.threads", "16"),
    ("socket.receive.buffer.bytes", "-1"),
    ("socket.send.buffer.bytes", "-1"),
];

#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Options {
    /// Only this broker
    #[arg(long)]
    only: Option<Contender>,
    /// A setting of Kafka; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub(crate) kafka: Vec<Setting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Contender {
    Skidway,
    Kafka,
}

pub(crate) struct Rivals<'a> {
    options: &'a Options,
    /// Fetched only if it takes part.
    pub(crate) kafka: Option<Kafka>,
}

impl Contender {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Skidway => SKIDWAY,
            Self::Kafka => KAFKA,
        }
    }
}

impl<'a> Rivals<'a> {
    pub(crate) fn new(options: &'a Options) -> Result<Self> {
        let has_kafka = options.only != Some(Contender::Skidway);
        Ok(Self { options, kafka: has_kafka.then(|| Kafka::fetch(Jvm::Tuned)).transpose()? })
    }

    /// They take turns at going first.
    pub(crate) fn order(&self, round: u32) -> Vec<Contender> {
        let both = vec![Contender::Skidway, Contender::Kafka];
        super::in_turn(self.options.only.map_or(both, |only| vec![only]), round)
    }

    /// Starts `count` nodes. Either kind gets `settings`, and only Kafka gets `for_kafka`. The
    /// user's come last.
    pub(crate) fn start(
        &self,
        rig: &Rig,
        contender: Contender,
        count: usize,
        settings: &[(&str, &str)],
        for_kafka: &[(&str, &str)],
    ) -> Result<Subject> {
        rig.progress.begin(format!("starting {}", contender.name()));
        let mut launch = rig.launch(settings);
        match self.kafka.as_ref().filter(|_| contender == Contender::Kafka) {
            None => rig.start_skidway(count, launch),
            Some(kafka) => {
                launch.settings.extend(super::owned(for_kafka).chain(self.options.kafka.clone()));
                Ok(Subject {
                    name: KAFKA,
                    nodes: kafka.start_cluster(count, &launch)?,
                    is_apart: true,
                    tls: None,
                })
            }
        }
    }
}
