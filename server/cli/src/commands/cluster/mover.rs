//! Carries out a plan, some partitions at a time. However it ends, it tries to leave no move
//! running and no throttle set.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use kafka_protocol::ResponseError::{NoReassignmentInProgress, UnknownTopicOrPartition};
use skidway_client::cluster::Stop;
use skidway_client::{Cluster, TopicPartition};

use super::sizes;
use super::survey::Survey;
use super::throttle::Throttle;
use crate::commands::output::{self, Problems};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Move {
    pub(super) partition: TopicPartition,
    pub(super) from: Vec<i32>,
    pub(super) to: Vec<i32>,
    /// Of one replica, when the plan was made.
    pub(super) size_bytes: u64,
}

impl Move {
    pub(super) fn added(&self) -> impl Iterator<Item = i32> {
        self.to.iter().copied().filter(|broker| !self.from.contains(broker))
    }

    pub(super) fn bytes_to_copy(&self) -> u64 {
        self.size_bytes * self.added().count() as u64
    }
}

pub(super) struct Mover<'a> {
    pub(super) cluster: &'a mut Cluster,
    pub(super) problems: &'a mut Problems,
    pub(super) throttle: Option<Throttle>,
    pub(super) concurrency: usize,
    /// How long a move may be unable to advance before it is cancelled.
    pub(super) patience: Duration,
    pub(super) stop: Stop,
}

struct Progress<'m> {
    all: &'m [Move],
    /// Each with the time since which it has been unable to advance.
    running: Vec<(&'m Move, Option<Instant>)>,
    done: Vec<&'m Move>,
    shown: Instant,
}

impl Mover<'_> {
    /// Gives the partitions that arrived. Why any other did not is among the problems.
    pub(super) fn run(mut self, moves: &[Move]) -> BTreeSet<&TopicPartition> {
        let mut progress =
            Progress { all: moves, running: Vec::new(), done: Vec::new(), shown: Instant::now() };
        // Those that copy nothing end at once, so they need not take turns.
        let (copying, others): (Vec<_>, Vec<_>) =
            moves.iter().partition(|it| it.added().count() > 0);
        let mut waves = others.chunks(10_000).chain(copying.chunks(self.concurrency));
        let outcome = waves.try_for_each(|wave| {
            self.start(wave, &mut progress)?;
            self.wait(&mut progress)
        });
        self.problems.note(outcome);

        self.cancel(&Vec::from_iter(progress.running.iter().map(|&(it, _)| it)));
        if let Some(throttle) = self.throttle {
            throttle.lift(self.cluster, self.problems);
        }
        progress.done.iter().map(|it| &it.partition).collect()
    }

    fn start<'m>(&mut self, wave: &[&'m Move], progress: &mut Progress<'m>) -> Result<()> {
        self.stop.check()?;
        let survey = Survey::take(self.cluster)?;
        if let Some(throttle) = self.throttle.as_mut().filter(|_| wave[0].added().count() > 0) {
            throttle.cover(self.cluster, &survey, wave)?;
        }
        // They may start even if the answer is lost.
        progress.running = wave.iter().map(|&it| (it, None)).collect();
        let targets = Vec::from_iter(wave.iter().map(|it| (&it.partition, Some(&*it.to))));
        let answers = self.cluster.reassign(&targets).context("cannot start the moves")?;
        progress.running.retain(|(Move { partition, .. }, _)| match answers[partition].clone() {
            Err(failure) if failure.is(UnknownTopicOrPartition) => false,
            answer => {
                let answer = answer.with_context(|| format!("cannot move {partition}"));
                self.problems.note(answer).is_some()
            }
        });
        Ok(())
    }

    fn wait(&mut self, progress: &mut Progress<'_>) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        while !progress.running.is_empty() {
            thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.stop.check()?;

            let (survey, mut stuck) = (Survey::take(self.cluster)?, Vec::new());
            progress.running.retain_mut(|(it, blocked_since)| {
                let Some(now) = survey.partition(&it.partition) else { return false };
                if now.replicas == it.to && !survey.moving.contains_key(&it.partition) {
                    progress.done.push(it);
                    return false;
                }
                let obstacle = obstacle(&survey, it);
                *blocked_since = obstacle.as_ref().map(|_| blocked_since.unwrap_or(Instant::now()));
                let is_stuck = blocked_since.is_some_and(|since| since.elapsed() >= self.patience);
                stuck.extend(obstacle.filter(|_| is_stuck).map(|obstacle| (*it, obstacle)));
                !is_stuck
            });
            for (it, obstacle) in &stuck {
                self.problems.note::<()>(Err(anyhow!("cannot move {}: {obstacle}", it.partition)));
            }
            // One that has another target by now is somebody else's.
            let is_ours = |it: &&Move| {
                survey.moving.get(&it.partition).is_some_and(|now| now.target == it.to)
            };
            self.cancel(&Vec::from_iter(stuck.iter().map(|&(it, _)| it).filter(is_ours)));

            if progress.shown.elapsed() >= PROGRESS_INTERVAL {
                self.show(&survey, progress);
                progress.shown = Instant::now();
            }
        }
        Ok(())
    }

    fn cancel(&mut self, moves: &[&Move]) {
        if moves.is_empty() {
            return;
        }
        let moves = Vec::from_iter(moves.iter().map(|it| (&it.partition, None)));
        let answers = self.cluster.reassign(&moves).context("cannot cancel the moves under way");
        for (partition, answer) in self.problems.note(answers).into_iter().flatten() {
            let is_over = [NoReassignmentInProgress, UnknownTopicOrPartition];
            if !answer.as_ref().is_err_and(|failure| is_over.iter().any(|&code| failure.is(code))) {
                self.problems.note(answer.with_context(|| format!("{partition} is still moving")));
            }
        }
    }

    fn show(&mut self, survey: &Survey, progress: &Progress<'_>) {
        let mut arriving = BTreeMap::<i32, Vec<&Move>>::new();
        for &(it, _) in &progress.running {
            let takers = it.added().filter(|&broker| survey.is_up(broker));
            takers.for_each(|broker| arriving.entry(broker).or_default().push(it));
        }
        let mut copied: u64 = progress.done.iter().map(|it| it.bytes_to_copy()).sum();
        for (broker, moves) in arriving {
            let partitions = Vec::from_iter(moves.iter().map(|it| &it.partition));
            let sizes = self.cluster.replica_sizes(broker, Some(&partitions)).unwrap_or_default();
            let so_far = |it: &&Move| Some(it.size_bytes.min(*sizes.get(&it.partition)?));
            copied += moves.iter().filter_map(so_far).sum::<u64>();
        }
        let waiting = progress.running.iter().find_map(|(it, _)| {
            Some(format!("; {} waits, as {}", it.partition, obstacle(survey, it)?))
        });
        output::warn(format_args!(
            "moved {} of {} partition(s), copied {} of {} bytes{}",
            progress.done.len(),
            progress.all.len(),
            sizes::show(copied),
            sizes::show(progress.all.iter().map(Move::bytes_to_copy).sum()),
            waiting.unwrap_or_default(),
        ));
    }
}

/// Why a move that has not ended cannot advance.
fn obstacle(survey: &Survey, it: &Move) -> Option<String> {
    let now = survey.partition(&it.partition)?;
    if survey.moving.get(&it.partition).is_none_or(|moving| moving.target != it.to) {
        return Some("its move was cancelled or redirected".into());
    }
    if now.leader.is_none() {
        return Some("it has no leader".into());
    }
    // Once the new replicas are in sync, only too few of the others can hold a move up.
    let lagging = Vec::from_iter(it.added().filter(|broker| !now.in_sync.contains(broker)));
    let awaited = if lagging.is_empty() { &it.to } else { &lagging };
    let down = awaited.iter().find(|&&broker| !survey.is_up(broker))?;
    Some(format!("broker {down} is down"))
}
