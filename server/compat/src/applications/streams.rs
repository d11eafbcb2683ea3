//! Kafka Streams with `exactly_once_v2`, a repartition and a state store: `clients/java/Counts.java`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use skidway_bench::Process;
use tempfile::TempDir;

use super::trio::Trio;
use super::{read_committed, write};
use crate::rig::{Rig, eventually};

const WORDS: u64 = 40;
const LINES_AT_ONCE: usize = 2_000;

struct Counter<'a> {
    rig: &'a Rig,
    brokers: String,
    state: TempDir,
    process: Process,
    random: fastrand::Rng,
    /// How often each word has been written.
    expected: BTreeMap<String, u64>,
}

pub(super) fn counts_exactly_while_brokers_and_the_application_are_killed(rig: &Rig) -> Result<()> {
    Trio::with(rig, &[("lines", 3), ("counts", 3)], |trio| {
        let (brokers, state) = (trio.brokers(), TempDir::new()?);
        let (process, random) = (start(rig, &brokers, &state)?, fastrand::Rng::with_seed(1));
        let mut counter =
            Counter { rig, brokers, state, process, random, expected: BTreeMap::new() };
        counter.feed().and_then(|()| counter.catch_up())?;
        // Each kill comes right behind new input.
        for node in 0..3 {
            counter.feed()?;
            trio.without(node, || counter.feed().and_then(|()| counter.catch_up()))?;
            counter.feed().and_then(|()| counter.crash())?;
            counter.catch_up()?;
        }
        let logged = read_committed(&counter.brokers, "counts-totals-changelog", "%k")?;
        ensure!(
            logged.len() as u64 == counter.expected.values().sum::<u64>(),
            "the changelog has {} records",
            logged.len()
        );
        Ok(())
    })
}

fn start(rig: &Rig, brokers: &str, state: &TempDir) -> Result<Process> {
    Process::spawn("the application", rig.java("Counts").arg(brokers).arg(state.path()), None)
}

impl Counter<'_> {
    fn feed(&mut self) -> Result<()> {
        let mut word = || {
            let word = format!("w{}", self.random.u64(..WORDS));
            *self.expected.entry(word.clone()).or_default() += 1;
            word
        };
        let lines = (0..LINES_AT_ONCE).map(|_| format!("{} {} {}\n", word(), word(), word()));
        write(&self.brokers, "lines", &String::from_iter(lines))
    }

    fn crash(&mut self) -> Result<()> {
        self.process.ensure_running()?;
        self.process.kill()?;
        self.process = start(self.rig, &self.brokers, &self.state)?;
        Ok(())
    }

    /// Each word's counts must go 1, 2, 3 and so on, up to the true one.
    fn catch_up(&mut self) -> Result<()> {
        let count = || {
            self.process.ensure_running()?;
            let mut counts = BTreeMap::<String, u64>::new();
            for line in read_committed(&self.brokers, "counts", "%k %s")? {
                let (word, count) = line.split_once(' ').context("a count has no word")?;
                let last = counts.entry(word.into()).or_default();
                ensure!(count.parse() == Ok(*last + 1), "{word} goes from {last} to {count}");
                *last += 1;
            }
            Ok(counts)
        };
        let outcome = eventually("the true counts", count, |counts| *counts == self.expected);
        outcome.map(drop).map_err(|error| error.context(self.process.last_words()))
    }
}
