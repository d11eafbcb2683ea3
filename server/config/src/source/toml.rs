//! TOML, in which nested tables, dotted keys and quoted keys all spell the same dotted names.

use std::path::Path;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::{Entry, Origin, Raw};
use crate::report::Findings;

/// Bounds the memory that a long table name can take up, repeated in each of its keys.
const MAX_KEY_BYTES: usize = 256;

pub(super) fn read(path: &Arc<Path>, text: &str, findings: &mut Findings) -> Vec<Entry> {
    let line_breaks = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut reader = Reader { path, line_breaks, entries: Vec::new(), findings };
    match DeTable::parse(text) {
        Ok(table) => reader.flatten("", table.get_ref()),
        Err(error) => {
            // The error's own Display quotes the line, which may hold a secret.
            let cause = error.message().trim_end_matches('.');
            let offset = error.span().map(|span| span.start);
            let hint = hint(cause, offset.map_or("", |offset| line_at(text, offset)));
            let origin = reader.origin(offset);
            reader.findings.unreadable(origin, format!("Not valid TOML: {cause}.{hint}"));
        }
    }
    reader.entries.sort_by(|a, b| a.origin.cmp(&b.origin));
    reader.entries
}

/// For the mistakes that the parser's message does not explain.
fn hint(cause: &str, line: &str) -> &'static str {
    if line.contains(|char: char| char.is_whitespace() && !char.is_ascii()) {
        " The line has a no-break space or its like; retype its spaces."
    } else if cause.contains("cannot extend") || cause.contains("duplicate key") {
        r#" If one name continues another, quote it: "max.connections.per.ip" = 100."#
    } else {
        ""
    }
}

fn line_at(text: &str, offset: usize) -> &str {
    let breaks_before = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    text.lines().nth(breaks_before).unwrap_or_default()
}

struct Reader<'a> {
    path: &'a Arc<Path>,
    line_breaks: Vec<usize>,
    entries: Vec<Entry>,
    findings: &'a mut Findings,
}

impl Reader<'_> {
    fn flatten(&mut self, prefix: &str, table: &DeTable<'_>) {
        for (name, value) in table {
            let origin = self.origin(Some(name.span().start));
            let key = format!("{prefix}{}", name.get_ref());
            if key.len() > MAX_KEY_BYTES {
                let text = format!("A key may be at most {MAX_KEY_BYTES} bytes long.");
                self.findings.unreadable(origin, text);
                continue;
            }
            let value = match value.get_ref() {
                DeValue::Table(table) => {
                    self.flatten(&format!("{key}."), table);
                    continue;
                }
                DeValue::Array(items) => {
                    let items = items.iter().map(|item| scalar(item.get_ref()));
                    items.collect::<Option<_>>().map(Raw::Items)
                }
                other => scalar(other).map(Raw::Text),
            };
            match value {
                Some(value) => self.entries.push(Entry { origin, key, value }),
                None => self.findings.unreadable(origin, "An array may hold only plain values."),
            }
        }
    }

    fn origin(&self, offset: Option<usize>) -> Origin {
        let line = offset.map(|offset| self.line_breaks.partition_point(|at| *at < offset) + 1);
        Origin::File { path: self.path.clone(), line }
    }
}

fn scalar(value: &DeValue<'_>) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .map_or_else(|_| integer.to_string(), |value| value.to_string()),
        DeValue::Float(float) => float.to_string(),
        DeValue::Boolean(boolean) => boolean.to_string(),
        DeValue::Datetime(datetime) => datetime.to_string(),
        DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}
