//! The whole report as one page that needs no other file, script or network.

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::figure::Kind;
use super::study::Study;
use super::text::plain;
use super::{plot, tables, targets};
use crate::results::Results;

pub(super) fn document(results: &Results) -> Result<String> {
    let studies = Study::all(results);
    let (targets, ceilings) = (targets::table(results), tables::ceilings(results));
    let mut sections = Vec::new();
    if !targets.rows.is_empty() {
        sections.push(("Targets", html! { (targets) }));
    }
    for study in &studies {
        sections.push((&study.workload.name, workload(study)?));
    }
    if !ceilings.rows.is_empty() {
        sections.push(("Disk", html! { (ceilings) }));
    }
    sections.push(("Method", html! { div.facts { (tables::method(results)) } }));

    let mut brokers = Vec::new();
    for sweep in studies.iter().flat_map(|study| &study.sweeps) {
        if !brokers.contains(&sweep.broker) {
            brokers.push(sweep.broker);
        }
    }
    let title = format!("Benchmark of {}", brokers.join(" and "));
    Ok(page(&title, &html! { (tables::modes(results)) }, &sections))
}

/// Each section has a heading, and a link to it at the top.
pub fn page(title: &str, lead: &Markup, sections: &[(&str, Markup)]) -> String {
    let title = plain(title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                nav { @for (index, (name, _)) in sections.iter().enumerate() {
                    a href={ "#section-" (index) } { (plain(name)) }
                } }
                (lead)
                @for (index, (name, body)) in sections.iter().enumerate() {
                    section id={ "section-" (index) } { h2 { (plain(name)) } (body) }
                }
            }
        }
    };
    page.into_string()
}

fn workload(study: &Study) -> Result<Markup> {
    let plots = [
        plot::throughput(study)?,
        plot::by_percentile(study, Kind::Ack)?,
        plot::by_percentile(study, Kind::EndToEnd)?,
        plot::by_load(study)?,
    ];
    Ok(html! {
        p { (plain(&study.workload.about)) }
        details.facts {
            summary { (plain(&study.workload.summary())) }
            (tables::facts(&study.workload.facts(), ["Setting", "Value"]))
        }
        div.plots { @for plot in plots.iter().flatten() { (plot) } }
        @for table in tables::in_full(study) { (table) }
    })
}
