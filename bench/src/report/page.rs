//! Fills the marked sections of a Markdown page, and leaves the prose around them alone.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::figure::Kind;
use super::study::Study;
use super::text::{markdown, slug};
use super::{plot, save, tables, targets};
use crate::results::Results;

/// The sections that [`write()`] fills.
pub const SECTIONS: [&str; 3] = ["method", "targets", "results"];

/// Beside the page.
const PLOT_DIR: &str = "performance";

/// Fails unless the page can be rewritten and has each of these sections.
pub fn check(page: &Path, names: &[&str]) -> Result<()> {
    let text = read(page)?;
    names.iter().try_for_each(|name| locate(page, &text, name).map(drop))?;
    let opened = fs::OpenOptions::new().write(true).open(page);
    opened.map(drop).with_context(|| format!("cannot write {}", page.display()))
}

/// Rewrites what is between `<!-- begin NAME -->` and `<!-- end NAME -->`.
pub fn replace_section(page: &Path, name: &str, markdown: &str) -> Result<()> {
    ensure!(
        !markdown.contains("<!-- begin ") && !markdown.contains("<!-- end "),
        "the new text of the section {name} holds a section's marker"
    );
    let mut text = read(page)?;
    text.replace_range(locate(page, &text, name)?, &format!("\n\n{}\n\n", markdown.trim()));
    save(page, text)
}

/// Fills [`SECTIONS`], and saves their plots in `performance/` beside the page.
pub fn write(results: &Results, page: &Path) -> Result<()> {
    check(page, &SECTIONS)?;
    let mut sections = SECTIONS.into_iter().zip(sections(results, page)?);
    sections.try_for_each(|(name, blocks)| replace_section(page, name, &joined(blocks)))
}

/// Puts all of that in one section, with the targets first.
pub fn write_as_one(results: &Results, page: &Path, section: &str) -> Result<()> {
    check(page, &[section])?;
    let [method, targets, figures] = sections(results, page)?;
    replace_section(page, section, &joined([targets, method, figures].concat()))
}

/// The blocks of each of [`SECTIONS`].
fn sections(results: &Results, page: &Path) -> Result<[Vec<String>; 3]> {
    let mut figures = vec![tables::ceilings(results).markdown()];
    for (index, study) in Study::all(results).iter().enumerate() {
        figures.extend(workload(index, study, page)?);
    }
    let method = vec![tables::method(results).markdown(), tables::modes(results).markdown()];
    Ok([method, vec![targets::table(results).markdown()], figures])
}

fn joined(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.trim().is_empty());
    blocks.join("\n")
}

fn workload(index: usize, study: &Study, page: &Path) -> Result<Vec<String>> {
    let workload = study.workload;
    let mut blocks = vec![
        format!("### {}\n", markdown(&workload.name)),
        format!("{}\n", markdown(&workload.about)),
        format!("{}\n", markdown(&workload.summary())),
        tables::in_brief(study).markdown(),
    ];
    let plots = if study.is_at_full_speed() {
        vec![("throughput", plot::throughput(study)?)]
    } else {
        vec![("latency", plot::by_percentile(study, Kind::Ack)?), ("load", plot::by_load(study)?)]
    };
    // Names that had to be changed may have become the same.
    let stem = match slug(&workload.name) {
        stem if stem == workload.name => stem,
        stem => format!("{stem}_{index}"),
    };
    for (kind, plot) in plots {
        let Some(plot) = plot else { continue };
        let path = format!("{PLOT_DIR}/{stem}_{kind}.svg");
        save(&page.with_file_name(&path), plot.svg)?;
        blocks.push(format!("![{}]({path})\n", markdown(&plot.title)));
    }
    Ok(blocks)
}

fn read(page: &Path) -> Result<String> {
    fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))
}

fn locate(page: &Path, text: &str, name: &str) -> Result<Range<usize>> {
    let [begin, end] = ["begin", "end"].map(|edge| format!("<!-- {edge} {name} -->"));
    let places = |marker| text.match_indices(marker).map(|(at, _)| at).collect::<Vec<_>>();
    match (&places(&begin)[..], &places(&end)[..]) {
        (&[from], &[to]) if from < to => Ok(from + begin.len()..to),
        _ => bail!("{} must have one `{begin}` and, after it, one `{end}`", page.display()),
    }
}
