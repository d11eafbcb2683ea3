//! `skidway-bench reload`: how long committed offsets take to come back after kill -9.
//!
//! The same offsets are committed again and again, so the history grows while the live offsets
//! stay as many. Both brokers have their default settings.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use skidway_client::Connection;

use super::groups::Groups;
use crate::options::Page;
use crate::process::on_cpu;
use crate::report::{Cell, Samples, Table, grouped};
use crate::rig::rivals::{self, Contender, Rivals};
use crate::rig::{self, Rig};
use crate::threads::join;
use crate::{Broker, wait};

const SECTION: &str = "reload";
const FIGURES: [&str; 3] = ["First answer", "OffsetFetch for one group", "For every group"];
/// That write the history, so that their commits share syncs.
const CONNECTIONS: u32 = 16;

#[derive(Args, Debug)]
pub struct Options {
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..=10_000))]
    groups: u32,
    /// Each group has an offset in this many
    #[arg(long, default_value_t = 100, value_parser = value_parser!(i32).range(1..=10_000))]
    partitions: i32,
    /// How many times each offset has been committed at each kill
    #[arg(long, value_delimiter = ',', default_value = "1,10,100")]
    #[arg(value_parser = value_parser!(i64).range(1..))]
    histories: Vec<i64>,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let mut histories = options.histories.clone();
    histories.sort_unstable();
    let mut rows = BTreeMap::<(Contender, i64), [Samples; FIGURES.len()]>::new();
    for round in 1..=options.rig.rounds {
        for contender in rivals.order(round) {
            let broker = &mut rivals.start(&rig, contender, 1, &[], &[])?.nodes.remove(0);
            let mut connection = Connection::connect(broker.address())?;
            let groups = Groups::create(&mut connection, options.groups, options.partitions)?;
            let mut committed = 0;
            for &history in &histories {
                let task = format!("round {round}, history {history}×, {}", contender.name());
                rig.progress.begin(task.clone());
                let times =
                    on_cpu(rig.load_cpu, || options.commit(broker, &groups, committed, history))?
                        .and_then(|()| options.reload(&rig, broker, &groups, history))
                        .with_context(|| format!("{task} failed. {}", broker.last_words()))?;
                committed = history;
                rig.progress.note(&format!("{times:.1?}"));
                let row = rows.entry((contender, history)).or_default();
                for (samples, time) in row.iter_mut().zip(times) {
                    samples.add(time.as_secs_f64() * 1000.0);
                }
            }
        }
    }
    drop(rig);

    let live = grouped(u64::from(options.groups) * options.partitions as u64);
    let title = format!("Milliseconds from the launch, with {live} live offsets");
    let mut table =
        Table::new(&title, ["Broker", "Commits of each offset"].into_iter().chain(FIGURES));
    for ((contender, history), times) in &rows {
        let labels = [contender.name().into(), history.to_string().into()];
        table.rows.push(labels.into_iter().chain(times.iter().map(Cell::from)).collect());
    }
    options.page.show(SECTION, &table)
}

impl Options {
    /// Takes every offset from `from` to `to`, one commit at a time.
    fn commit(&self, broker: &Broker, groups: &Groups, from: i64, to: i64) -> Result<()> {
        let share = |first: u32| {
            let connection = &mut Connection::connect(broker.address())?;
            for offset in from + 1..=to {
                for group in (first..self.groups).step_by(CONNECTIONS as usize) {
                    ensure!(!wait::interrupted(), "interrupted");
                    groups.commit(connection, group, 0..self.partitions, offset)?;
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let shares: Vec<_> = (0..CONNECTIONS).map(|n| scope.spawn(move || share(n))).collect();
            shares.into_iter().try_for_each(join)
        })
    }

    /// Gives [`FIGURES`], and then checks that every offset is `offset`.
    fn reload(
        &self,
        rig: &Rig,
        broker: &mut Broker,
        groups: &Groups,
        offset: i64,
    ) -> Result<[Duration; FIGURES.len()]> {
        broker.crash_and_restart()?;
        let launched = Instant::now() - broker.time_to_first_answer();
        let connection = &mut Connection::connect(broker.address())?;
        let mut time_to_load = |count| {
            on_cpu(rig.load_cpu, || groups.await_loading(connection, 0..count))??;
            anyhow::Ok(launched.elapsed())
        };
        let times = [broker.time_to_first_answer(), time_to_load(1)?, time_to_load(self.groups)?];
        for group in 0..self.groups {
            groups.verify(connection, group, 0..self.partitions, offset)?;
        }
        Ok(times)
    }
}
