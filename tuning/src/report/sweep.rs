//! The report of a grid.

use anyhow::Result;
use maud::html;
use skidway_bench::report::html::page;

use super::plots::{self, BASE, Group, OTHER};
use super::{Method, Out, Plots, json, save, tables};
use crate::candidate::{Candidate, Choice};
use crate::reading::{Runs, Trial, candidates};
use crate::sweep::{Axis, label};

/// Gives the text for a terminal.
pub(crate) fn write_sweep(
    out: Out,
    method: &Method,
    axes: &[Axis],
    trials: &[Trial],
) -> Result<String> {
    let row = |candidate: &Candidate| {
        (label(axes, candidate), Runs::among(trials, |it| it.candidate == *candidate))
    };
    let rows = Vec::from_iter(candidates(trials).into_iter().map(row));
    let mut table = tables::candidates("", &rows);
    table.notes = tables::caveats(trials, method.workload.duration);

    let group = |choice: &Choice| Group {
        label: choice.shown(),
        colour: if *choice == Candidate::default().get(choice.name) { BASE } else { OTHER },
        data: Runs::among(trials, |it| it.candidate.get(choice.name) == *choice),
    };
    let among = if axes.len() > 1 { ", over all values of the others" } else { "" };
    let effects = axes.iter().map(|axis| {
        let title = format!("{} under {}{among}", axis.name(), method.workload.name);
        Ok((axis.name(), plots::effect(&title, &Vec::from_iter(axis.0.iter().map(group)))?))
    });
    let all =
        Group { label: "A run".to_owned(), colour: BASE, data: Runs::among(trials, |_| true) };
    let plots = Plots {
        latency_by_risk: plots::latency_by_risk(&[all])?,
        effects: effects.collect::<Result<_>>()?,
    };

    let mut sections = Vec::from(plots.sections());
    sections.push(("Method", html! { div.facts { (method.table()) } }));
    let page =
        page(&format!("A sweep under {}", method.workload.name), &html! { (table) }, &sections);
    Ok(table.to_string() + &save(&out, &page, &json::runs(method, trials), &plots)?)
}
