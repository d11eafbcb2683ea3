//! A record as it passes to and from a client's program: a line of tab-separated fields.
//!
//! They are partition, offset, key, value and headers. `NULL` stands for a null key or value, and
//! headers read `a=1,b=2`.

use anyhow::{Result, ensure};
use bytes::Bytes;
use skidway_storage::batch::{Builder, Codec, Record};

use crate::batches::now_ms;

const NULL: &str = "NULL";

/// The same on every record, as kcat demands. librdkafka leaves a batch uncompressed unless that
/// makes it smaller, so one is long enough for any record to shrink on its own.
pub(super) fn headers() -> [(&'static str, String); 2] {
    [("from", "compat".to_owned()), ("padding", "-".repeat(300))]
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) partition: i32,
    pub(super) offset: i64,
    pub(super) key: Option<String>,
    pub(super) value: Option<String>,
}

impl Line {
    pub(super) fn text(&self) -> String {
        let [key, value] = [&self.key, &self.value].map(|field| field.as_deref().unwrap_or(NULL));
        let headers = headers().map(|(name, value)| format!("{name}={value}")).join(",");
        format!("{}\t{}\t{key}\t{value}\t{headers}", self.partition, self.offset)
    }
}

pub(super) fn of_record(
    partition: i32,
    Record { offset, key, value, headers, .. }: Record<'_>,
) -> String {
    let text =
        |field: Option<&[u8]>| field.map_or(NULL.into(), String::from_utf8_lossy).into_owned();
    let headers: Vec<_> =
        headers.map(|(name, value)| [text(Some(name)), text(value)].join("=")).collect();
    format!("{partition}\t{offset}\t{}\t{}\t{}", text(key), text(value), headers.join(","))
}

pub(super) fn batch(lines: &[Line]) -> Bytes {
    let headers = headers();
    let add = |batch: Builder, line: &Line| {
        let [key, value] =
            [&line.key, &line.value].map(|field| field.as_deref().map(str::as_bytes));
        let headers = headers.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        batch.record_with_headers(now_ms(), key, value, headers)
    };
    lines.iter().fold(Builder::new(Codec::None), add).build()
}

/// Partitions may interleave, but each must be in order, with nothing missing or repeated.
pub(super) fn expect(lines: &[Line], mut actual: Vec<String>) -> Result<()> {
    let mut expected: Vec<_> = lines.iter().map(Line::text).collect();
    for lines in [&mut expected, &mut actual] {
        lines.sort_by_cached_key(|line| line.split('\t').next().map(str::to_owned));
    }
    for (expected, actual) in expected.iter().zip(&actual) {
        ensure!(expected == actual, "expected {expected:.100}\n but got {actual:.100}");
    }
    ensure!(actual.len() == lines.len(), "got {} records of {}", actual.len(), lines.len());
    Ok(())
}
