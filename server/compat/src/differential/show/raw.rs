//! Records byte for byte, but for the times and ids within them.

use skidway_storage::batch::Record;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::{Context, Show, is_recent, time};

/// A record that the broker wrote itself.
pub(crate) struct Raw {
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Raw {
    pub(crate) fn of(record: Record<'_>) -> Self {
        Self {
            timestamp: record.timestamp,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: record
                .headers
                .map(|(key, value)| (key.into(), value.map(Vec::from)))
                .collect(),
        }
    }
}

impl Show for Raw {
    fn show(&self, context: &Context) -> String {
        let bytes = |bytes: &Option<Vec<u8>>| {
            bytes.as_ref().map_or_else(|| "null".into(), |bytes| spell(bytes, context))
        };
        let mut shown = format!(
            "{} {} = {}",
            time(&self.timestamp, context),
            bytes(&self.key),
            bytes(&self.value)
        );
        for (key, value) in &self.headers {
            shown += &format!(", header {}: {}", spell(key, context), bytes(value));
        }
        format!("({shown})")
    }
}

fn spell(mut bytes: &[u8], context: &Context) -> String {
    let mut shown = String::new();
    while !bytes.is_empty() {
        let (length, part) = placeholder(bytes, context).unwrap_or_else(|| match bytes[0] {
            letter if letter.is_ascii_graphic() => (1, char::from(letter).into()),
            other => (1, format!("\\{other:02x}")),
        });
        shown += &part;
        bytes = &bytes[length..];
    }
    shown
}

/// What the broker chose at the start of these bytes, if anything, and its length.
fn placeholder(bytes: &[u8], context: &Context) -> Option<(usize, String)> {
    let topic = bytes.first_chunk().map(|&id| Uuid::from_bytes(id));
    if let Some(id) = topic.filter(|id| context.topics.contains_key(id)) {
        Some((size_of::<Uuid>(), id.show(context)))
    } else if bytes.starts_with(context.prefix.as_bytes()) {
        Some((context.prefix.len(), "~".into()))
    } else if bytes.first_chunk().is_some_and(|&time| is_recent(i64::from_be_bytes(time))) {
        Some((size_of::<i64>(), "<now>".into()))
    } else {
        Uuid::try_parse_ascii(bytes.get(..Hyphenated::LENGTH)?).ok()?;
        Some((Hyphenated::LENGTH, "<uuid>".into()))
    }
}
