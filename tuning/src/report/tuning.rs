//! The report of a search.

use anyhow::Result;
use maud::html;
use plotters::style::RGBColor;
use skidway_bench::disk::Survey;
use skidway_bench::report::html::page;
use skidway_bench::report::plot::Plot;
use skidway_bench::report::{Table, plain, wrap};

use super::plots::{self, BASE, CHOSEN, Group, OTHER, RULED_OUT};
use super::{Method, Out, Plots, json, save, settings_file, tables, verdict};
use crate::candidate::Candidate;
use crate::reading::{Runs, Stage, candidates};
use crate::search::Findings;
use crate::search::knobs::KNOBS;

const SETTINGS_FILE: &str = "server.toml";

/// Gives the text for a terminal.
pub(crate) fn write_tuning(
    out: Out,
    method: &Method,
    survey: &Survey,
    found: &Findings,
) -> Result<String> {
    out.write(SETTINGS_FILE, &settings_file::text(method, found))?;
    let (summary, prediction) = (verdict::summary(found), tables::prediction(&found.evidence()));
    let plots = Plots { latency_by_risk: latency_by_risk(found)?, effects: effects(found)? };

    let mut searched = candidates_in(found, Stage::Search, "The search");
    searched.notes = tables::caveats(&found.trials, method.workload.duration);
    let confirmed = candidates_in(found, Stage::Confirmation, "The confirmation, in fresh runs");
    let commands = method.commands_to_check(&out.path(SETTINGS_FILE));
    let lead = html! {
        @for sentence in &summary { p { (plain(sentence)) } }
        div.facts { (prediction) }
    };
    let mut sections = vec![("Settings", html! { (settings(method, found)) })];
    sections.extend(plots.sections());
    sections.extend([
        ("Candidates", html! { (confirmed) (searched) }),
        ("Drive", html! { p { "It writes " (tables::drive_in_brief(survey)) "." } (tables::drive(survey)) }),
        ("Method", html! {
            div.facts { (method.table()) }
            p { "To check the prediction, run these side by side:" }
            @for command in &commands { p { code { (plain(command)) } } }
        }),
    ]);
    let page = page(&format!("Settings for {}", method.workload.name), &lead, &sections);
    let saved = save(&out, &page, &json::tuning(method, survey, found, &commands), &plots)?;

    let summary = String::from_iter(summary.iter().map(|sentence| wrap(sentence)));
    let settings = out.path(SETTINGS_FILE);
    Ok(format!("{summary}\n{prediction}\nThe settings are in {settings:?}. {saved}"))
}

fn settings(method: &Method, found: &Findings) -> Table {
    let rows = settings_file::reasons(method, found).into_iter().map(|(name, reason)| {
        vec![name.into(), found.recommended().get(name).shown().into(), reason.into()]
    });
    Table { rows: rows.collect(), ..Table::new("", ["Setting", "Value", "Why"]) }
}

fn candidates_in(found: &Findings, stage: Stage, title: &str) -> Table {
    let rows = candidates(&found.trials).into_iter().map(|it| {
        let remark = if found.is_safe(it) { "" } else { " (breaks --max-loss)" };
        (it.label(&found.defaults) + remark, found.runs(it, stage))
    });
    tables::candidates(title, &Vec::from_iter(rows.filter(|(_, runs)| runs.count() > 0)))
}

const KINDS: [(&str, RGBColor); 4] = [
    ("Ruled out by --max-loss", RULED_OUT),
    ("Other candidates", OTHER),
    ("The defaults", BASE),
    ("The choice", CHOSEN),
];

/// Its place in [`KINDS`].
fn kind(found: &Findings, candidate: &Candidate) -> usize {
    match candidate {
        _ if Some(candidate) == found.winner() => 3,
        _ if *candidate == found.defaults => 2,
        _ => usize::from(found.is_safe(candidate)),
    }
}

fn latency_by_risk(found: &Findings) -> Result<Option<Plot>> {
    let groups = KINDS.iter().enumerate().map(|(place, &(label, colour))| {
        let data = Runs::among(&found.trials, |it| kind(found, &it.candidate) == place);
        Group { label: label.to_owned(), colour, data }
    });
    plots::latency_by_risk(&Vec::from_iter(groups))
}

/// For each setting, the largest set of candidates that differ in it alone.
fn effects(found: &Findings) -> Result<Vec<(&'static str, Plot)>> {
    let all = candidates(&found.trials);
    let mut effects = Vec::new();
    for name in KNOBS {
        let without = |it: &Candidate| it.with(&found.defaults.get(name));
        let kin =
            |of: &&Candidate| Vec::from_iter(all.iter().filter(|it| without(it) == without(of)));
        let mut largest = all.iter().map(kin).max_by_key(Vec::len).unwrap_or_default();
        if largest.len() < 2 {
            continue;
        }
        largest.sort_by_key(|it| it.get(name).value.parse::<u64>().ok());
        let groups = largest.iter().map(|it| Group {
            label: it.get(name).shown(),
            colour: KINDS[kind(found, it)].1,
            data: found.all_runs(it),
        });
        let title = format!("{name}, on top of {}", without(largest[0]).label(&found.defaults));
        effects.push((name, plots::effect(&title, &Vec::from_iter(groups))?));
    }
    Ok(effects)
}
