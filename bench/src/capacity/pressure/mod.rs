//! `skidway-bench pressure`: whether a broker keeps to its memory, and serves well-behaved clients,
//! among thousands that are not and on a disk slower than its producers.
//!
//! A few producers first change the size of their batches at the drive's full speed, which leaves
//! the allocator with freed memory of the wrong shape. Then the drive is slowed and the crowd comes.

mod bystander;
mod crowd;
mod script;
mod slow_disk;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::{Args, value_parser};
use skidway_client::Connection;

use self::bystander::Bystander;
use self::crowd::{CAST, Crowd, Role, SOCKET_BYTES};
use self::script::Script;
use self::slow_disk::SlowDisk;
use super::verdicts::Verdicts;
use super::{limit_open_files, mib};
use crate::Broker;
use crate::options::Page;
use crate::proc::Proc;
use crate::report::{Samples, Table, grouped, rounded};
use crate::rig::{self, Rig};
use crate::threads::join;

const SECTIONS: [&str; 2] = ["pressure", "pressure-targets"];

/// The allocator keeps each of these in pages of another kind than the one before.
const BATCH_KIB: [usize; 4] = [900, 4, 90, 20];
const EARLY_FLOODERS: usize = 16;

/// A record, and a batch that Kafka's producer has filled.
const BYSTANDER_KIB: [usize; 2] = [1, 16];

const MEMORY_ALLOWED: f64 = 1.2;
const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Args, Debug)]
#[command(mut_arg("rounds", |rounds| rounds.default_value("1")))]
pub struct Options {
    /// The size of the crowd
    #[arg(long, default_value_t = 5000, value_parser = value_parser!(u32).range(100..=9000))]
    connections: u32,
    /// The broker's skidway.memory.bytes
    #[arg(long, default_value = "512MiB", value_name = "SIZE")]
    memory: ByteSize,
    /// What the slowed drive writes in a second, and what it reads
    #[arg(long, default_value = "40MiB", value_name = "SIZE")]
    disk_speed: ByteSize,
    /// How long the crowd presses with each size of batch
    #[arg(long, default_value = "20s", value_parser = humantime::parse_duration)]
    stage: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    page: Page,
}

/// Over all rounds.
#[derive(Default)]
struct Findings {
    /// At full speed and then slowed, each by [`BATCH_KIB`].
    stages: [[Stage; BATCH_KIB.len()]; 2],
    /// The broker's, among the crowd.
    sockets: Samples,
    closed: Samples,
    peak_mib: Samples,
    /// Of round trips among the crowd, by [`BYSTANDER_KIB`].
    median_seconds: [Samples; BYSTANDER_KIB.len()],
    slowest_seconds: [Samples; BYSTANDER_KIB.len()],
}

/// Rates are in MiB a second.
#[derive(Default)]
struct Stage {
    taken: Samples,
    written: Samples,
    resident_mib: Samples,
}

/// One round.
struct Trial<'a> {
    options: &'a Options,
    rig: &'a Rig<'a>,
    process: Proc,
    admin: Connection,
    script: &'a Script,
    crowd: Crowd<'a>,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&SECTIONS)?;
    limit_open_files()?;
    let slow_disk = SlowDisk::prepare(&options.rig.dir, options.disk_speed.0)?;
    let (rig, mut findings) = (Rig::new(&options.rig)?, Findings::default());
    let [memory, buffer] = [options.memory.0, SOCKET_BYTES as u64].map(|bytes| bytes.to_string());
    let settings = [
        ("skidway.memory.bytes", &*memory),
        ("socket.send.buffer.bytes", &buffer),
        ("socket.receive.buffer.bytes", &buffer),
        ("socket.listen.backlog.size", "4096"),
    ];
    for round in 1..=options.rig.rounds {
        let subject = rig.start_skidway(1, rig.launch(&settings))?;
        rig.progress.begin(format!("round {round}"));
        (options.press(&rig, subject.broker(), &slow_disk, &mut findings))
            .with_context(|| format!("round {round} failed. {}", subject.last_words()))?;
    }
    drop(rig);
    options.page.show(SECTIONS[0], &options.table(&findings))?;
    options.judge(&findings).conclude(&options.page, SECTIONS[1])
}

impl Options {
    fn press(
        &self,
        rig: &Rig,
        broker: &Broker,
        slow_disk: &SlowDisk,
        findings: &mut Findings,
    ) -> Result<()> {
        let (address, process) = (broker.address(), broker.process.proc());
        let mut admin = Connection::connect(address)?;
        let script = &Script::stage(&mut admin)?;
        let bystanders = BYSTANDER_KIB.iter().map(|kib| Bystander::connect(address, kib << 10));
        let bystanders = bystanders.collect::<Result<Vec<_>>>()?;
        let crowd = Crowd::new(address, script)?;
        let mut trial = Trial { options: self, rig, process, admin, script, crowd };
        trial.at_full_speed(findings)?;

        slow_disk.impose_on(&trial.process)?;
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            let working = bystanders.into_iter().map(|it| scope.spawn(move || it.work(is_over)));
            let working = Vec::from_iter(working);
            let pressed = trial.slowed(findings, is_over);
            for (index, bystander) in working.into_iter().enumerate() {
                let seconds = join(bystander)?;
                findings.median_seconds[index].add(seconds.median().unwrap_or(f64::NAN));
                findings.slowest_seconds[index].add(highest(&seconds));
            }
            pressed
        })?;
        findings.closed.add(trial.crowd.closed as f64);
        findings.peak_mib.add(mib(trial.process.peak_rss_bytes()?));
        Ok(())
    }

    fn table(&self, findings: &Findings) -> Table {
        let header =
            ["Drive", "Clients", "Batch KiB", "Taken MiB/s", "Written MiB/s", "Resident MiB"];
        let mut table = Table::new("", header);
        let scenes = [("full speed", EARLY_FLOODERS), ("slowed", self.connections as usize)];
        for ((drive, clients), stages) in scenes.into_iter().zip(&findings.stages) {
            for (kib, Stage { taken, written, resident_mib }) in BATCH_KIB.iter().zip(stages) {
                let mut row =
                    vec![drive.into(), grouped(clients as u64).into(), kib.to_string().into()];
                row.extend([taken, written, resident_mib].map(Into::into));
                table.rows.push(row);
            }
        }
        table.notes.push(format!(
            "The budget is {}, and the slowed drive moves {} a second each way. The broker closed {} \
             connections, each of which came back, and had {} sockets open.",
            self.memory, self.disk_speed, findings.closed, findings.sockets
        ));
        for (kib, seconds) in BYSTANDER_KIB.iter().zip(&findings.median_seconds) {
            table.notes.push(format!("The median round trip of {kib} KiB took {seconds} s."));
        }
        table
    }

    fn judge(&self, findings: &Findings) -> Verdicts {
        let (mut verdicts, disk_speed) = (Verdicts::new(), mib(self.disk_speed.0));
        let allowed = mib(self.memory.0) * MEMORY_ALLOWED;
        verdicts.at_most("Peak resident MiB", highest(&findings.peak_mib), allowed);
        for (kib, seconds) in BYSTANDER_KIB.iter().zip(&findings.slowest_seconds) {
            let what = format!("Slowest round trip of {kib} KiB, s");
            verdicts.at_most(&what, highest(seconds), bystander::TIMEOUT.as_secs_f64());
        }
        // The rest show that the pressure was real.
        let sockets = highest(&findings.sockets);
        verdicts.at_least("Most sockets open in the broker", sockets, self.connections.into());
        let [free, slowed] = &findings.stages;
        let taken = Samples::from_iter(free.iter().filter_map(|stage| stage.taken.median()));
        let least = taken.range().map_or(f64::NAN, |(least, _)| least);
        verdicts.at_least("Least MiB/s taken at full speed", least, disk_speed);
        let written = Samples::from_iter(slowed.iter().filter_map(|stage| stage.written.median()));
        let (least, most) = written.range().unwrap_or((f64::NAN, f64::NAN));
        verdicts.at_least("Least MiB/s written when slowed", least, disk_speed * 0.75);
        verdicts.at_most("Most MiB/s written when slowed", most, disk_speed * 1.1);
        verdicts
    }
}

impl Trial<'_> {
    /// Each size of batch gets to replace all that is in memory.
    fn at_full_speed(&mut self, findings: &mut Findings) -> Result<()> {
        self.crowd.add(Role::Flooder, EARLY_FLOODERS)?;
        let memory = self.options.memory.0;
        for (kib, stage) in BATCH_KIB.into_iter().zip(&mut findings.stages[0]) {
            self.flood(kib, stage, |_, taken_bytes, _| Ok(taken_bytes >= memory))?;
        }
        Ok(())
    }

    /// Sets `is_over` however it ends.
    fn slowed(&mut self, findings: &mut Findings, is_over: &AtomicBool) -> Result<()> {
        let Options { connections, stage: duration, .. } = *self.options;
        let Findings { stages: [_, stages], sockets, .. } = findings;
        let mut press = || {
            for (role, percent) in CAST {
                self.crowd.add(role, (connections as usize * percent).div_ceil(100))?;
            }
            BATCH_KIB.into_iter().zip(&mut *stages).try_for_each(|(kib, stage)| {
                self.flood(kib, stage, |process, _, elapsed| {
                    sockets.add(process.sockets()? as f64);
                    Ok(elapsed >= duration)
                })
            })
        };
        let pressed = press();
        is_over.store(true, Ordering::Relaxed);
        pressed
    }

    /// `is_done` is told the bytes that the broker has taken, and the time.
    fn flood(
        &mut self,
        batch_kib: usize,
        stage: &mut Stage,
        mut is_done: impl FnMut(&Proc, u64, Duration) -> Result<bool>,
    ) -> Result<()> {
        self.crowd.flood_with(batch_kib << 10)?;
        let flooded_before = self.flooded_bytes()?;
        let (written_before, began) = (self.process.written_bytes()?, Instant::now());
        let (mut resident_bytes, mut taken_bytes) = (0, 0);
        while !is_done(&self.process, taken_bytes, began.elapsed())? {
            self.crowd.press_for(LOOK_EVERY)?;
            resident_bytes = resident_bytes.max(self.process.rss_bytes()?);
            taken_bytes = self.flooded_bytes()? - flooded_before;
            let is_stuck = taken_bytes == 0 && began.elapsed() > bystander::TIMEOUT;
            ensure!(!is_stuck, "the broker takes no batches of {batch_kib} KiB");
        }
        let (written_bytes, seconds) =
            (self.process.written_bytes()? - written_before, began.elapsed().as_secs_f64());
        stage.taken.add(mib(taken_bytes) / seconds);
        stage.written.add(mib(written_bytes) / seconds);
        stage.resident_mib.add(mib(resident_bytes));
        let resident = rounded(mib(resident_bytes));
        self.rig.progress.note(&format!("batches of {batch_kib} KiB, {resident} MiB resident"));
        Ok(())
    }

    /// The answer may be slow to come, and a crowd that stood still meanwhile would count as stalled.
    fn flooded_bytes(&mut self) -> Result<u64> {
        let Self { script, admin, crowd, .. } = self;
        thread::scope(|scope| {
            let asking = scope.spawn(|| script.flooded_bytes(admin));
            while !asking.is_finished() {
                crowd.press_for(Duration::from_millis(1))?;
            }
            join(asking)
        })
    }
}

fn highest(samples: &Samples) -> f64 {
    samples.range().map_or(f64::NAN, |(_, most)| most)
}
