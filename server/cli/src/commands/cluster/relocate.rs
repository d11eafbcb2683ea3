//! `skidway cluster rebalance` and `drain`. The whole plan is made before anything changes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, value_parser};
use kafka_protocol::ResponseError::ElectionNotNeeded;
use serde_json::json;
use skidway_client::configs::Edit;
use skidway_client::{Cluster, TopicPartition};

use super::mover::{Move, Mover};
use super::plan::{self, Broker, Brokers, Layout, Role};
use super::sizes;
use super::survey::{CORDON, EVERY_DIRECTORY, Survey, is_draining};
use super::throttle::Throttle;
use crate::commands::output::{self, Problems, commas};
use crate::commands::signals::stop_on_signals;

#[derive(Args)]
pub(super) struct Options {
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// The most that each broker sends, and takes, for the moves in a second, as in 50M
    #[arg(long, value_name = "BYTES", value_parser = sizes::parse)]
    throttle: Option<u64>,
    /// How many partitions are copied at a time
    #[arg(long, value_name = "COUNT", default_value_t = 64)]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    concurrency: u16,
}

#[derive(Args)]
pub(super) struct Drain {
    /// The broker's node.id. It may be down
    #[arg(value_parser = value_parser!(i32).range(0..))]
    node: i32,
    /// Let the broker have replicas again. A rebalance then gives it some
    #[arg(long, conflicts_with_all = ["dry_run", "throttle", "concurrency"])]
    undo: bool,
    #[command(flatten)]
    options: Options,
}

impl Drain {
    pub(super) fn run(self, cluster: &mut Cluster, patience: Duration, json: bool) -> Result<()> {
        let Self { node, undo, options } = self;
        let survey = Survey::take(cluster)?;
        let known = survey.brokers();
        ensure!(known.contains(&node), "there is no broker {node}, only {}", commas(&known));
        if undo {
            let outcome = cluster.alter_broker_settings(node, &[Edit::Delete(CORDON)]);
            outcome.with_context(|| format!("cannot end the drain of broker {node}"))?;
            return match json {
                true => output::json(&json!({ "undone": node })),
                false => output::line(format!("Broker {node} takes replicas again.")),
            };
        }

        let plan = |cluster: &mut Cluster, survey: &Survey| {
            let mut brokers = brokers(cluster, survey, Role::Closed)?;
            brokers.entry(node).and_modify(|broker| broker.role = Role::Leaving);
            anyhow::Ok(plan::drain(&brokers, &layout(survey))?)
        };
        let (mut planned, mut survey) = (plan(cluster, &survey)?, survey);
        if survey.is_up(node) && !options.dry_run {
            let outcome =
                cluster.alter_broker_settings(node, &[Edit::Set(CORDON, EVERY_DIRECTORY)]);
            outcome.with_context(|| format!("cannot keep new replicas off broker {node}"))?;
            // It may have been given more until now.
            survey = Survey::take(cluster)?;
            planned = plan(cluster, &survey)?;
        }
        let moves = moves(cluster, &survey, planned);
        let mut problems = options.carry_out(cluster, &moves, patience, json)?;
        if !options.dry_run {
            let survey = Survey::take(cluster)?;
            let is_moved = |it: &_| moves.binary_search_by(|other| other.partition.cmp(it)).is_ok();
            restore_leaders(cluster, &survey, is_moved)?;
            let left = survey.partitions().filter(|(_, it)| it.replicas.contains(&node)).count();
            if left > 0 {
                problems.note::<()>(Err(anyhow!("broker {node} still has {left} replica(s)")));
            }
        }
        problems.finish()
    }
}

impl Options {
    pub(super) fn rebalance(
        self,
        cluster: &mut Cluster,
        patience: Duration,
        json: bool,
    ) -> Result<()> {
        let survey = Survey::take(cluster)?;
        let (brokers, layout) = (brokers(cluster, &survey, Role::Leaving)?, layout(&survey));
        if let Some(down) = layout.values().flatten().find(|&&broker| !survey.is_up(broker)) {
            return Err(anyhow!("broker {down} has replicas and is down; start it, or drain it"));
        }
        let moves = moves(cluster, &survey, plan::rebalance(&brokers, &layout)?);
        let problems = self.carry_out(cluster, &moves, patience, json)?;
        if !self.dry_run {
            let survey = Survey::take(cluster)?;
            restore_leaders(cluster, &survey, |_| true)?;
        }
        problems.finish()
    }

    fn carry_out(
        &self,
        cluster: &mut Cluster,
        moves: &[Move],
        patience: Duration,
        json: bool,
    ) -> Result<Problems> {
        if !json && !moves.is_empty() {
            let rows = moves.iter().map(|it| {
                let TopicPartition { topic, index } = it.partition.clone();
                let bytes = sizes::show(it.bytes_to_copy());
                [topic, index.to_string(), commas(&it.from), commas(&it.to), bytes]
            });
            output::table(["TOPIC", "PARTITION", "FROM", "TO", "BYTES"], rows)?;
            output::line("")?;
        }
        let (mut problems, mut done) = (Problems::default(), BTreeSet::new());
        if !self.dry_run {
            let mover = Mover {
                cluster,
                problems: &mut problems,
                throttle: self.throttle.map(Throttle::new),
                concurrency: self.concurrency.into(),
                patience,
                stop: stop_on_signals()?,
            };
            done = mover.run(moves);
        }
        self.conclude(moves, &done, json)?;
        Ok(problems)
    }

    fn conclude(&self, moves: &[Move], done: &BTreeSet<&TopicPartition>, json: bool) -> Result<()> {
        if json {
            let moves = Vec::from_iter(moves.iter().map(|it| {
                json!({
                    "topic": it.partition.topic, "partition": it.partition.index,
                    "from": it.from, "to": it.to,
                    "bytes": it.bytes_to_copy(), "done": done.contains(&it.partition),
                })
            }));
            return output::json(&json!({ "executed": !self.dry_run, "moves": moves }));
        }
        let bytes = sizes::show(moves.iter().map(Move::bytes_to_copy).sum());
        output::line(match (moves.len(), self.dry_run) {
            (0, _) => "Nothing needs to move.".into(),
            (count, true) => format!("Would move {count} partition(s), and copy {bytes} bytes."),
            (count, false) => format!("Moved {} of {count} partition(s).", done.len()),
        })
    }
}

/// The controller accepts no target with a broker that is not registered, so those must leave.
fn brokers(cluster: &mut Cluster, survey: &Survey, if_draining: Role) -> Result<Brokers> {
    let describe = |id| {
        let member = survey.members.brokers.get(&id);
        let role = match member {
            None => Role::Leaving,
            Some(member) if member.is_fenced => Role::Closed,
            Some(_) => match is_draining(cluster, id) {
                Ok(is_draining) => {
                    if is_draining {
                        if_draining
                    } else {
                        Role::Open
                    }
                }
                Err(failure) => Err(failure).context(format!("cannot ask broker {id}"))?,
            },
        };
        Ok((id, Broker { rack: member.and_then(|member| member.rack.clone()), role }))
    };
    survey.brokers().into_iter().map(describe).collect()
}

/// As it will be once the moves under way have ended.
fn layout(survey: &Survey) -> Layout {
    let partitions = survey.partitions().map(|(name, now)| {
        let replicas = survey.moving.get(&name).map_or(&now.replicas, |moving| &moving.target);
        (name, replicas.clone())
    });
    partitions.collect()
}

/// With those that are under way, so that a run takes up where a killed one left off.
fn moves(cluster: &mut Cluster, survey: &Survey, planned: Layout) -> Vec<Move> {
    let mut sizes = BTreeMap::new();
    let moves = planned.into_iter().filter_map(|(partition, to)| {
        let (now, moving) = (survey.partition(&partition)?, survey.moving.get(&partition));
        if moving.is_none() && now.replicas == to {
            return None;
        }
        let size_bytes = now.leader.and_then(|leader| {
            let ask = || cluster.replica_sizes(leader, None).unwrap_or_default();
            sizes.entry(leader).or_insert_with(ask).get(&partition).copied()
        });
        let from = moving.map_or(&now.replicas, |moving| &moving.original).clone();
        Some(Move { partition, from, to, size_bytes: size_bytes.unwrap_or(0) })
    });
    moves.collect()
}

/// A new order of replicas changes no leader by itself.
fn restore_leaders(
    cluster: &mut Cluster,
    survey: &Survey,
    is_wanted: impl Fn(&TopicPartition) -> bool,
) -> Result<()> {
    let due = Vec::from_iter(survey.partitions().filter_map(|(name, now)| {
        let preferred = *now.replicas.first()?;
        let is_due = now.leader != Some(preferred) && now.in_sync.contains(&preferred);
        (is_due && is_wanted(&name)).then_some(name)
    }));
    if due.is_empty() {
        return Ok(());
    }
    let answers = cluster.elect_preferred(&Vec::from_iter(&due)).context("cannot elect leaders")?;
    for (partition, answer) in answers {
        if let Some(failure) = answer.err().filter(|failure| !failure.is(ElectionNotNeeded)) {
            output::warn(format_args!("{partition} keeps its leader for now: {failure}"));
        }
    }
    Ok(())
}
