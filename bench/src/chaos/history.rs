//! What the clients and the harness did and saw: one file of JSON lines, to which both append.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::faults::Fault;
use super::topics::Place;
use crate::wall_clock::now_ms;

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Line {
    pub(super) at_ms: u64,
    #[serde(flatten)]
    pub(super) event: Event,
}

/// An *operation* is one record's write, or one transaction. Operations and records have rising numbers.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub(super) enum Event {
    Begin {
        writers: Vec<String>,
        readers: Vec<String>,
    },
    /// Noted before the record is handed to the client library.
    Send {
        op: u64,
        id: u64,
        #[serde(flatten)]
        record: Record,
    },
    /// A transaction's record has its offset even if it is then aborted.
    Ack {
        writer: String,
        id: u64,
        offset: i64,
    },
    End {
        writer: String,
        op: u64,
        outcome: Outcome,
    },
    /// Each transaction commits its own number as an offset. This is what its writer got back later.
    Recall {
        writer: String,
        op: Option<u64>,
    },
    /// By a read_committed consumer that began at offset 0. There is no id if the value does not match it.
    Read {
        reader: String,
        offset: i64,
        id: Option<u64>,
        #[serde(flatten)]
        record: Record,
    },
    /// The reader was out of range, and went to the partition's start.
    Reset {
        reader: String,
        place: Place,
        offset: i64,
    },
    /// Every client has stopped, though a request that timed out may yet arrive.
    Over,
    /// The reader began after that, and has reached the end of every partition.
    Drained {
        reader: String,
    },
    Fault {
        fault: Fault,
        detail: String,
    },
    Healed,
    /// Nobody had asked it to.
    Exit {
        node: i32,
        is_disk_full: bool,
        last_words: String,
    },
    /// The harness gave up waiting.
    Stall {
        cause: String,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Record {
    pub(super) place: Place,
    pub(super) key: u64,
    pub(super) is_tombstone: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Done,
    /// It certainly has no effect.
    Failed,
    Unknown,
}

pub(super) struct History {
    end: File,
    unread: BufReader<File>,
    /// What there is so far of the next line.
    partial: String,
}

impl History {
    pub(super) fn create(path: &Path) -> Result<Self> {
        File::create(path).with_context(|| format!("cannot create {path:?}"))?;
        let end = File::options().append(true).open(path)?;
        Ok(Self { end, unread: BufReader::new(File::open(path)?), partial: String::new() })
    }

    pub(super) fn note(&mut self, event: Event) -> Result<()> {
        let at_ms = now_ms()?.cast_unsigned();
        let line = serde_json::to_string(&Line { at_ms, event })? + "\n";
        Ok(self.end.write_all(line.as_bytes())?)
    }

    /// `None` until more is written.
    pub(super) fn next(&mut self) -> Result<Option<Line>> {
        self.unread.read_line(&mut self.partial)?;
        if !self.partial.ends_with('\n') {
            return Ok(None);
        }
        let line = std::mem::take(&mut self.partial);
        serde_json::from_str(&line).with_context(|| format!("the history has {line:?}"))
    }
}
