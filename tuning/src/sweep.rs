//! `skidway-tune sweep`: every combination of the user's values, and no others.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use skidway_bench::progress::say;

use crate::candidate::{Candidate, Choice, FLUSH_MESSAGES};
use crate::lab::{self, RealLab};
use crate::reading::{Stage, Trial};
use crate::report::{self, Method, Out};

const WINDOW: Duration = Duration::from_secs(2);
const MAX_CELLS: usize = 1000;
const MAX_VALUES: usize = 50;

#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Options {
    /// A setting and the values to try, as in flush.ms=0,10,100; may be repeated
    #[arg(long = "set", required = true, value_name = "KEY=A,B,C", value_parser = Axis::parse)]
    axes: Vec<Axis>,
    /// How many times to run each combination. Fewer than 3 say little
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    #[command(flatten)]
    lab: lab::Options,
}

/// One setting's values, of which there is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Axis(pub(crate) Vec<Choice>);

pub(crate) fn run(options: &Options) -> Result<()> {
    let Options { axes, rounds, lab: shared } = options;
    let plan = shared.plan(WINDOW)?;
    for name in axes.iter().map(Axis::name) {
        ensure!(plan.may_vary(name), "{name} is already set, by --fix or in the workload's topic");
    }
    let mut cells = grid(Candidate::default().with_all(&plan.fixed), axes)?;
    cells.iter().try_for_each(|cell| shared.check_room_for(cell))?;
    let out = Out::claim(&shared.out)?;
    let mut lab = RealLab::open(shared, &plan)?;
    let method = Method::new(shared, &plan, &lab);
    let is_always_synced = cells.iter().all(|it| it.loss_bound_ms() == 0);
    if is_always_synced && axes.iter().any(|it| it.name() == FLUSH_MESSAGES) {
        say(&format!(
            "{FLUSH_MESSAGES} has no effect while every write is synced; try --fix flush.ms=1s"
        ));
    }

    let (started, runs) = (Instant::now(), cells.len() as u32 * rounds);
    let mut trials = Vec::new();
    for round in 1..=*rounds {
        for candidate in &cells {
            let task = format!("round {round}, {}", label(axes, candidate));
            let reading = lab.measure(task, candidate, true)?;
            trials.push(Trial { stage: Stage::Sweep, candidate: candidate.clone(), reading });
            lab.display.ends = Some(started + started.elapsed() / trials.len() as u32 * runs);
        }
        // So that no combination gains from its place.
        cells.reverse();
    }
    drop(lab);
    print!("{}", report::write_sweep(out, &method, axes, &trials)?);
    Ok(())
}

/// The last axis varies fastest.
fn grid(base: Candidate, axes: &[Axis]) -> Result<Vec<Candidate>> {
    let mut cells = vec![base];
    for (place, axis) in axes.iter().enumerate() {
        let name = axis.name();
        ensure!(axes[..place].iter().all(|it| it.name() != name), "{name} has two --set flags");
        ensure!(
            cells.len() * axis.0.len() <= MAX_CELLS,
            "a grid has at most {MAX_CELLS} combinations"
        );
        cells = cells.iter().flat_map(|cell| axis.0.iter().map(|it| cell.with(it))).collect();
    }
    Ok(cells)
}

/// A combination, by its value on each axis.
pub(crate) fn label(axes: &[Axis], cell: &Candidate) -> String {
    Vec::from_iter(axes.iter().map(|axis| cell.get(axis.name()).to_string())).join(", ")
}

impl Axis {
    fn parse(text: &str) -> Result<Self> {
        let (key, values) = text.split_once('=').context("expected KEY=A,B,C")?;
        let mut choices = Vec::new();
        for value in values.split(',').map(str::trim) {
            ensure!(choices.len() < MAX_VALUES, "a setting has at most {MAX_VALUES} values");
            ensure!(
                !matches!(value.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'9', ..]),
                "commas separate values here, so write numbers without them"
            );
            let choice = Choice::parse(key, value)?;
            ensure!(!choices.contains(&choice), "{choice} is there twice");
            choices.push(choice);
        }
        Ok(Self(choices))
    }

    pub(crate) fn name(&self) -> &'static str {
        self.0[0].name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(axes: &[&str]) -> Result<Vec<String>> {
        let axes = axes.iter().map(|text| Axis::parse(text)).collect::<Result<Vec<_>>>()?;
        let base = Candidate::default();
        Ok(grid(base.clone(), &axes)?.iter().map(|cell| cell.label(&base)).collect())
    }

    #[test]
    fn the_grid_is_every_combination_once() {
        assert_eq!(
            cells(&["flush.ms=0, 1s", "log.preallocate=true,false"]).unwrap(),
            [
                "the defaults",
                "log.preallocate=false",
                "log.flush.interval.ms=1000",
                "log.flush.interval.ms=1000, log.preallocate=false",
            ]
        );
    }

    #[test]
    fn an_unclear_or_endless_grid_is_refused() {
        let eleven = |key| format!("{key}=1,2,3,4,5,6,7,8,9,10,11");
        let large = ["flush.ms", "flush.messages", "segment.ms"].map(eleven);
        let cases: [(&[&str], _); 5] = [
            (&["flush.ms=10,1,000"], "without them"),
            (&["flush.ms=1000,1s"], "twice"),
            (&["flush.ms=1", "log.flush.interval.ms=2"], "two --set flags"),
            (&["flush.ms=1,,2"], "log.flush.interval.ms"),
            (&large.each_ref().map(String::as_str), "at most 1000"),
        ];
        for (axes, wanted) in cases {
            let error = cells(axes).unwrap_err().to_string();
            assert!(error.contains(wanted), "{axes:?}: {error}");
        }
    }
}
