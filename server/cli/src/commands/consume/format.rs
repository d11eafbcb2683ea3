//! A record as text, by the properties of Kafka's default formatter, or as JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use skidway_client::TopicPartition;
use skidway_storage::batch::{Header, NO_TIMESTAMP, Record, RecordHeaders, TimestampType};

use crate::commands::output;
use crate::commands::property::{self, Adjustable, switch};

pub(super) enum Format {
    Text(Fields),
    Json,
}

pub(super) struct Fields {
    timestamp: bool,
    partition: bool,
    offset: bool,
    epoch: bool,
    headers: bool,
    key: bool,
    value: bool,
    /// Kafka's `key.separator`, which goes between any two fields.
    separator: String,
    line_separator: String,
    headers_separator: String,
    null_literal: String,
}

#[derive(Serialize)]
struct JsonRecord<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    timestamp_type: &'static str,
    headers: Vec<JsonHeader<'a>>,
    key: Option<JsonBytes<'a>>,
    value: Option<JsonBytes<'a>>,
}

#[derive(Serialize)]
struct JsonHeader<'a> {
    key: JsonBytes<'a>,
    value: Option<JsonBytes<'a>>,
}

/// Other bytes than UTF-8 become an object, which no text can be mistaken for.
#[derive(Serialize)]
#[serde(untagged)]
enum JsonBytes<'a> {
    Text(&'a str),
    Other { base64: String },
}

impl Format {
    pub(super) fn render(
        &self,
        text: &mut Vec<u8>,
        partition: &TopicPartition,
        batch: &Header,
        record: Record<'_>,
    ) {
        match self {
            Self::Text(fields) => fields.render(text, partition.index, batch, record),
            Self::Json => output::append_json(text, &JsonRecord::new(partition, batch, record)),
        }
    }
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            timestamp: false,
            partition: false,
            offset: false,
            epoch: false,
            headers: false,
            key: false,
            value: true,
            separator: "\t".into(),
            line_separator: "\n".into(),
            headers_separator: ",".into(),
            null_literal: "null".into(),
        }
    }
}

impl Adjustable for Fields {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "print.timestamp" => self.timestamp = switch(value)?,
            "print.partition" => self.partition = switch(value)?,
            "print.offset" => self.offset = switch(value)?,
            "print.epoch" => self.epoch = switch(value)?,
            "print.headers" => self.headers = switch(value)?,
            "print.key" => self.key = switch(value)?,
            "print.value" => self.value = switch(value)?,
            "key.separator" => self.separator = value.into(),
            "line.separator" => self.line_separator = value.into(),
            "headers.separator" => self.headers_separator = value.into(),
            "null.literal" => self.null_literal = value.into(),
            _ => return Err(property::UNKNOWN.into()),
        }
        Ok(())
    }
}

impl Fields {
    fn render(&self, text: &mut Vec<u8>, partition: i32, batch: &Header, record: Record<'_>) {
        let timestamp = self.timestamp.then(|| match record.timestamp {
            NO_TIMESTAMP => "NO_TIMESTAMP".into(),
            millis => format!("{}:{millis}", timestamp_type(batch)),
        });
        let partition = self.partition.then(|| format!("Partition:{partition}"));
        let offset = self.offset.then(|| format!("Offset:{}", record.offset));
        let epoch = self.epoch.then(|| match batch.leader_epoch.0 {
            ..0 => "Epoch:NOT_PRESENT".into(),
            epoch => format!("Epoch:{epoch}"),
        });
        let headers = self.headers.then(|| self.headers(record.headers));

        let labels = [&timestamp, &partition, &offset, &epoch];
        let fields = labels.into_iter().flatten().map(String::as_bytes).chain(headers.as_deref());
        let fields = fields.chain(self.key.then(|| self.or_null(record.key)));
        let fields = fields.chain(self.value.then(|| self.or_null(record.value)));
        for (index, field) in fields.enumerate() {
            if index > 0 {
                text.extend_from_slice(self.separator.as_bytes());
            }
            text.extend_from_slice(field);
        }
        text.extend_from_slice(self.line_separator.as_bytes());
    }

    fn headers(&self, headers: RecordHeaders<'_>) -> Vec<u8> {
        let pairs = headers.map(|(key, value)| [key, self.or_null(value)].join(&b':'));
        match Vec::from_iter(pairs).as_slice() {
            [] => b"NO_HEADERS".into(),
            pairs => pairs.join(self.headers_separator.as_bytes()),
        }
    }

    fn or_null<'a>(&'a self, bytes: Option<&'a [u8]>) -> &'a [u8] {
        bytes.unwrap_or(self.null_literal.as_bytes())
    }
}

impl<'a> JsonRecord<'a> {
    fn new(partition: &'a TopicPartition, batch: &Header, record: Record<'a>) -> Self {
        let header = |(key, value): (_, Option<_>)| JsonHeader {
            key: JsonBytes::new(key),
            value: value.map(JsonBytes::new),
        };
        Self {
            topic: &partition.topic,
            partition: partition.index,
            offset: record.offset.0,
            timestamp: Some(record.timestamp).filter(|&millis| millis != NO_TIMESTAMP),
            timestamp_type: timestamp_type(batch),
            headers: record.headers.map(header).collect(),
            key: record.key.map(JsonBytes::new),
            value: record.value.map(JsonBytes::new),
        }
    }
}

impl<'a> JsonBytes<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let other = |_| Self::Other { base64: STANDARD.encode(bytes) };
        str::from_utf8(bytes).map_or_else(other, Self::Text)
    }
}

fn timestamp_type(batch: &Header) -> &'static str {
    match batch.timestamp_type() {
        TimestampType::CreateTime => "CreateTime",
        TimestampType::LogAppendTime => "LogAppendTime",
    }
}
