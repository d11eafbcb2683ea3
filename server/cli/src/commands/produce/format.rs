//! How a line divides into headers, a key and a value, by the properties of Kafka's line reader.

use std::iter;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use memchr::memmem;

use super::lines::Line;
use crate::commands::property::{self, Adjustable, switch};

pub(super) struct Format {
    parse_key: bool,
    parse_headers: bool,
    ignore_error: bool,
    key_separator: String,
    headers_delimiter: String,
    headers_separator: String,
    headers_key_separator: String,
    null_marker: Option<String>,
}

pub(super) struct Record {
    pub(super) line: u64,
    pub(super) line_bytes: usize,
    pub(super) timestamp: i64,
    pub(super) headers: Vec<(Bytes, Option<Bytes>)>,
    pub(super) key: Option<Bytes>,
    pub(super) value: Option<Bytes>,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            parse_key: false,
            parse_headers: false,
            ignore_error: false,
            key_separator: "\t".into(),
            headers_delimiter: "\t".into(),
            headers_separator: ",".into(),
            headers_key_separator: ":".into(),
            null_marker: None,
        }
    }
}

impl Adjustable for Format {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let separator = || match value {
            "" => Err("a separator cannot be empty"),
            _ => Ok(value.to_owned()),
        };
        match key {
            "parse.key" => self.parse_key = switch(value)?,
            "parse.headers" => self.parse_headers = switch(value)?,
            "ignore.error" => self.ignore_error = switch(value)?,
            "key.separator" => self.key_separator = separator()?,
            "headers.delimiter" => self.headers_delimiter = separator()?,
            "headers.separator" => self.headers_separator = separator()?,
            "headers.key.separator" => self.headers_key_separator = separator()?,
            "null.marker" => self.null_marker = Some(value.to_owned()),
            _ => return Err(property::UNKNOWN.into()),
        }
        Ok(())
    }
}

impl Format {
    /// An empty line is an empty record, unless a record needs a separator: then it is none.
    pub(super) fn parse(&self, line: &Line) -> Result<Option<Record>> {
        if line.text.is_empty() && (self.parse_key || self.parse_headers) && !self.ignore_error {
            return Ok(None);
        }
        let mut rest = line.text.clone();
        let mut field = |wanted, separator, property| match wanted {
            true => self.cut(&mut rest, separator, property),
            false => Ok(None),
        };
        let headers = field(self.parse_headers, &self.headers_delimiter, "headers.delimiter")?;
        let key = field(self.parse_key, &self.key_separator, "key.separator")?;
        let headers = headers.and_then(|headers| self.unless_null(headers));
        Ok(Some(Record {
            line: line.number,
            line_bytes: line.text.len(),
            timestamp: line.timestamp,
            headers: headers.map(|all| self.headers(all)).transpose()?.unwrap_or_default(),
            key: key.and_then(|key| self.unless_null(key)),
            value: self.unless_null(rest),
        }))
    }

    fn headers(&self, mut all: Bytes) -> Result<Vec<(Bytes, Option<Bytes>)>> {
        let pairs = iter::from_fn(|| {
            let pair = cut(&mut all, &self.headers_separator);
            pair.or_else(|| (!all.is_empty()).then(|| all.split_off(0)))
        });
        let header = |mut pair: Bytes| {
            let separator = &self.headers_key_separator;
            let (key, value) = match self.cut(&mut pair, separator, "headers.key.separator")? {
                Some(key) => (key, self.unless_null(pair)),
                None => (pair, None),
            };
            ensure!(str::from_utf8(&key).is_ok(), "a header's key is not UTF-8");
            let Some(key) = self.unless_null(key) else { bail!("a header's key is null.marker") };
            Ok((key, value))
        };
        pairs.map(header).collect()
    }

    fn cut(&self, rest: &mut Bytes, separator: &str, property: &str) -> Result<Option<Bytes>> {
        let field = cut(rest, separator);
        ensure!(field.is_some() || self.ignore_error, "found no {separator:?} ({property})");
        Ok(field)
    }

    fn unless_null(&self, field: Bytes) -> Option<Bytes> {
        let is_null = self.null_marker.as_ref().is_some_and(|marker| field == marker.as_bytes());
        (!is_null).then_some(field)
    }
}

/// Takes what precedes the first separator off `rest`, and drops that separator.
fn cut(rest: &mut Bytes, separator: &str) -> Option<Bytes> {
    let at = memmem::find(rest, separator.as_bytes())?;
    Some(rest.split_to(at + separator.len()).slice(..at))
}
