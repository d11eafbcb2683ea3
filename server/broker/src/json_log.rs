//! Log lines as JSON objects.

use std::fmt;

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Every line has these, so an event's own field of such a name gets a prefix.
const RESERVED: [&str; 4] = ["time", "level", "node", "logger"];

pub struct JsonLines {
    pub node: i32,
}

/// In the order in which they are written.
#[derive(Default)]
struct Fields(Vec<(String, Value)>);

impl<S, N> FormatEvent<S, N> for JsonLines
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        let (mut fields, about) = (Fields::default(), event.metadata());
        event.record(&mut fields);
        out.write_str(r#"{"time":""#)?;
        SystemTime.format_time(&mut out)?;
        let (level, logger) = (about.level(), Value::from(about.target().replace("::", ".")));
        write!(out, r#"","level":"{level}","node":{},"logger":{logger}"#, self.node)?;
        for (name, value) in fields.0 {
            write!(out, ",{}:{value}", Value::from(name))?;
        }
        writeln!(out, "}}")
    }
}

impl Fields {
    fn push(&mut self, field: &Field, value: impl Into<Value>) {
        let prefix = if RESERVED.contains(&field.name()) { "other_" } else { "" };
        self.0.push((format!("{prefix}{}", field.name()), value.into()));
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, text: &str) {
        if field.name() != "partition" {
            return self.push(field, text);
        }
        // Storage and replication know a partition only by its directory's name.
        match text.rsplit_once('-').map(|(topic, index)| (topic, index.parse::<i32>())) {
            Some((topic, Ok(index))) => {
                self.0.push(("topic".into(), topic.into()));
                self.push(field, index);
            }
            _ => self.0.push(("replica".into(), text.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format!("{value:?}");
        // An offset shows as a number, and a path in quotes.
        match serde_json::from_str(&text) {
            Ok(value @ (Value::Number(_) | Value::String(_))) if field.name() != "message" => {
                self.push(field, value);
            }
            _ => self.push(field, text),
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.push(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.push(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.push(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.push(field, value);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use serde_json::json;

    use super::*;

    #[test]
    fn fields_keep_their_types_and_a_directory_s_name_gives_a_topic() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = tracing_subscriber::fmt().event_format(JsonLines { node: 7 });
        tracing::subscriber::with_default(
            lines.with_writer(file.reopen().unwrap()).finish(),
            || {
                let (dir, partition) = (Path::new("/a b"), "my-topic-12");
                tracing::warn!(partition, ?dir, end = %40, node = 2, "two\n\"lines\"");
            },
        );
        let mut line: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        assert!(line["time"].take().as_str().unwrap().ends_with('Z'));
        let expected = json!({
            "time": null, "level": "WARN", "node": 7, "logger": "skidway_broker.json_log.tests",
            "message": "two\n\"lines\"", "topic": "my-topic", "partition": 12, "dir": "/a b",
            "end": 40, "other_node": 2,
        });
        assert_eq!(line, expected);
    }
}
