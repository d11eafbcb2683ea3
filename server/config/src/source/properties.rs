//! Java properties, the format of Kafka's `server.properties`.

use std::path::Path;
use std::sync::Arc;

use java_properties::{LineContent, PropertiesIter};

use super::{Entry, Origin};
use crate::report::Findings;

pub(super) fn read(path: &Arc<Path>, text: &str, findings: &mut Findings) -> Vec<Entry> {
    // Without a final line break the parser drops a last line that ends in a backslash.
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let lines: Vec<_> = text.lines().collect();
    let mut entries = Vec::new();
    for parsed in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        match parsed {
            Ok(line) => {
                let origin = Origin::line(path, line.line_number());
                match line.content() {
                    LineContent::Comment(_) => {}
                    LineContent::KVPair(key, _) if key.starts_with(['[', '{', '<']) => {
                        let text = "Expected key=value. A TOML file's name must end in `.toml`.";
                        findings.unreadable(origin, text);
                        return Vec::new();
                    }
                    LineContent::KVPair(key, value) => entries.push(Entry::new(origin, key, value)),
                }
            }
            // Text in memory can only fail on an escape. Unlike Java, the parser also looks for
            // those in comments.
            Err(error) => {
                let line = error.line_number();
                let source = line.and_then(|line| lines.get(line - 1));
                if !source.is_some_and(|source| source.trim_start().starts_with(['#', '!'])) {
                    let text = r"Expected a character's four hex digits after \u. Write \\ for a backslash.";
                    findings.unreadable(Origin::File { path: path.clone(), line }, text);
                }
            }
        }
    }
    entries
}
