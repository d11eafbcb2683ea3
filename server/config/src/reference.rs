//! Renders the table as `docs/settings.md`.

use crate::table::{SECTIONS, Scope, Section, Setting, Support};

const HEAD: &str = include_str!("reference.md");

/// The settings reference, in Markdown.
pub fn reference() -> String {
    let sections = SECTIONS.iter().map(|Section { title, settings }| {
        let is_bare = |setting: &Setting| !setting.live && advice(setting).is_some();
        let body = if settings.iter().all(is_bare) { lists(settings) } else { rows(settings) };
        format!("\n## {title}\n\n{}\n", body.trim_end())
    });
    [HEAD.to_owned()].into_iter().chain(sections).collect()
}

fn advice(setting: &Setting) -> Option<&'static str> {
    match setting.support {
        Support::NoEffect(advice) | Support::Refused(advice) => Some(advice),
        Support::Applied => None,
    }
}

/// For settings of which there is only advice to give: each piece of it, with its names.
fn lists(settings: &[Setting]) -> String {
    let rows = settings.chunk_by(|a, b| a.support == b.support).map(|group| {
        let names: Vec<_> = group.iter().map(|setting| code(setting.name)).collect();
        format!("| {} | {} |\n", advice(&group[0]).unwrap_or_default(), names.join(", "))
    });
    "| Why, and what to do | Settings |\n|---|---|\n".to_owned() + &rows.collect::<String>()
}

fn rows(settings: &[Setting]) -> String {
    let has_topic_names = settings.iter().any(|setting| setting.topic_name().is_some());
    let row = |mut cells: Vec<String>| {
        if !has_topic_names {
            cells.remove(1);
        }
        format!("| {} |\n", cells.join(" | "))
    };
    let header = ["Setting", "For a topic", "Value", "Default", "Live", "Meaning"];
    let head = [header, ["---"; 6]].map(|cells| cells.map(str::to_owned).into());
    head.into_iter().chain(settings.iter().map(cells)).map(row).collect()
}

fn cells(setting: &Setting) -> Vec<String> {
    vec![
        if setting.scope == Scope::Topic { String::new() } else { code(setting.name) },
        setting.topic_name().map(code).unwrap_or_default(),
        setting.kind.expected(),
        setting.default.filter(|default| !default.is_empty()).map(code).unwrap_or_default(),
        if setting.live { "yes" } else { "" }.to_owned(),
        setting.meaning(),
    ]
}

fn code(text: &str) -> String {
    format!("`{text}`")
}
