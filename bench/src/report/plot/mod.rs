//! What each plot shows. Each is `None` where the workload has nothing for it to show.

pub mod draw;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use hdrhistogram::Histogram;
use maud::{Markup, PreEscaped, Render, html};
use plotters::style::RGBColor;

use self::draw::{Axis, Marks, Series};
use super::Samples;
use super::figure::{Figure, Kind, P99};
use super::study::{Case, Study, at_rate, mode_warning};
use super::text::plain;
use crate::results::{KAFKA, Mode, ms_at};

/// A percentile stands at the number of records for each one that is slower.
const PERCENTILE_TICKS: [(f64, &str); 6] =
    [(1.0, "0"), (10.0, "90"), (1e2, "99"), (1e3, "99.9"), (1e4, "99.99"), (1e5, "99.999")];
const POINTS_PER_DECADE: usize = 16;

#[derive(Debug)]
pub struct Plot {
    pub title: String,
    pub svg: String,
}

impl Render for Plot {
    fn render(&self) -> Markup {
        html! { figure role="img" aria-label=(self.title) { (PreEscaped(&self.svg)) } }
    }
}

pub(super) fn throughput(study: &Study) -> Result<Option<Plot>> {
    let bar = |case: &Case| series(case, case.samples(Figure::ProducedMib));
    let bars: Vec<_> = study.cases.iter().map(bar).collect();
    let is_wanted = study.is_at_full_speed() && !bars.is_empty();
    is_wanted.then(|| draw::bars("Throughput: median and range", "MiB/s", &bars)).transpose()
}

/// Of several rates, shows the highest with which every broker kept up.
pub(super) fn by_percentile(study: &Study, kind: Kind) -> Result<Option<Plot>> {
    let at = |rate| study.cases.iter().filter(move |case| case.rate == rate);
    let rates = study.cases.iter().map(|case| case.rate);
    let sustained = rates.clone().filter(|&rate| at(rate).all(Case::kept_up)).max();
    let rate = sustained.or(rates.min()).flatten();

    let mut lines = Vec::new();
    for case in at(rate) {
        let mut merged = Histogram::<u64>::new(3)?;
        for latencies in case.trials.iter().filter_map(|trial| kind.of(trial)) {
            merged.add(&latencies.total)?;
        }
        let points = (0..=(PERCENTILE_TICKS.len() - 1) * POINTS_PER_DECADE)
            .map(|step| 10f64.powf(step as f64 / POINTS_PER_DECADE as f64))
            .take_while(|&one_in| one_in <= merged.len() as f64)
            .map(|one_in| (one_in, ms_at(&merged, 1.0 - 1.0 / one_in)));
        lines.push(series(case, points.collect()));
    }
    let ticks = PERCENTILE_TICKS.map(|(at, label)| (at, label.to_owned())).into();
    let load = match rate {
        Some(_) => at_rate(rate),
        None if study.is_at_full_speed() => " at full speed".to_owned(),
        None => " at the rates found".to_owned(),
    };
    let title = format!("{} latency by percentile{load}", kind.name());
    draw::latencies(
        &title,
        &Axis { name: "Percentile, over all rounds", ticks },
        lines,
        Marks::Lines,
    )
}

pub(super) fn by_load(study: &Study) -> Result<Option<Plot>> {
    let line = |sweep: &Case| {
        let mut by_rate = BTreeMap::<u64, Samples>::new();
        for trial in &sweep.trials {
            let p99 = Figure::Latency(Kind::Ack, P99).of(trial);
            if let Some((rate, p99)) = trial.outcome.rate.zip(p99) {
                by_rate.entry(rate.max(1)).or_default().add(p99);
            }
        }
        let points = by_rate.iter().filter_map(|(&rate, p99)| Some((rate as f64, p99.median()?)));
        series(sweep, points.collect::<Vec<_>>())
    };
    let lines: Vec<_> = study.sweeps.iter().map(line).collect();
    let rates = lines.iter().flat_map(|line| &line.data).map(|&(rate, _)| rate);
    if rates.clone().map(f64::to_bits).collect::<BTreeSet<_>>().len() < 2 {
        return Ok(None);
    }
    let axis = Axis::around("Records offered a second", rates);
    draw::latencies("Acknowledgement p99 by load", &axis, lines, Marks::Both)
}

/// Kafka's colours are warm and the others cool, with a shade for each mode.
fn series<T>(case: &Case, data: T) -> Series<T> {
    let colour = match (case.broker == KAFKA, case.mode) {
        (false, None | Some(Mode::Timed)) => RGBColor(0x2b, 0x7d, 0xe9),
        (false, Some(Mode::Synced)) => RGBColor(0x0b, 0x2a, 0x66),
        (false, Some(Mode::Defaults)) => RGBColor(0x6c, 0xcb, 0xd6),
        (true, None | Some(Mode::Timed)) => RGBColor(0xf0, 0x7c, 0x12),
        (true, Some(Mode::Synced)) => RGBColor(0xa3, 0x1d, 0x1d),
        (true, Some(Mode::Defaults)) => RGBColor(0xe3, 0xc0, 0x5c),
    };
    let warning = mode_warning(case.mode).map(|warning| format!(" ({warning})"));
    Series { label: plain(&(case.broker_and_mode() + &warning.unwrap_or_default())), colour, data }
}
