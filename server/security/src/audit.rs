//! The audit log: one line of JSON for each login, denial and administrative change.
//!
//! A thread of its own writes the lines, so that no core waits for a disk. If it falls behind,
//! lines are dropped and counted: first the refusals, which anybody can cause, and changes last.
//! Refusals also have a rate.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{iter, thread};

use bytes::BufMut;
use serde::{Serialize, Serializer};

use crate::Peer;
use crate::quota::{Meter, Meters};

/// Raised when a field changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// Lines that wait to be written. Refusals may take a quarter of it, and logins half.
const QUEUE_BYTES: usize = 32 << 20;

/// Of a name that a client chose and nothing has checked.
const MAX_NAME_CHARS: usize = 1000;

/// Of a change's details, as JSON.
const MAX_DETAILS_BYTES: usize = 256 << 10;

/// Refusals' lines for each principal, so that it cannot soon push older lines out of the files.
const REFUSAL_BYTES_PER_SECOND: u64 = 16 << 10;
const REFUSAL_BURST: Duration = Duration::from_secs(64);
/// Principals are spread over this many allowances.
const ALLOWANCES: usize = 256;

/// How long a stop waits for the last lines.
const FLUSH_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Login {
        mechanism: &'a str,
    },
    /// The peer is anonymous, or who it was before it tried to log in again.
    LoginFailure {
        mechanism: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        user: Option<&'a str>,
        #[serde(serialize_with = "shortened")]
        reason: &'a str,
    },
    Denial {
        api: &'a str,
        operation: &'a str,
        resource_type: &'a str,
        #[serde(serialize_with = "shortened")]
        resource: &'a str,
    },
    /// One that was made, or with `error` one that may have been. `details` holds no secret.
    Change {
        api: &'a str,
        #[serde(serialize_with = "shortened")]
        resource: &'a str,
        #[serde(serialize_with = "bounded")]
        details: serde_json::Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<&'a str>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Stderr,
    /// At `max_bytes` the file becomes `NAME.1`, in place of the last.
    File {
        path: PathBuf,
        max_bytes: u64,
    },
}

/// The default records nothing.
#[derive(Clone, Default)]
pub struct Audit(Option<Queue>);

#[derive(Clone)]
struct Queue {
    node: i32,
    messages: mpsc::Sender<Message>,
    backlog: Arc<Backlog>,
}

struct Backlog {
    allowances: Vec<Meter>,
    spread: RandomState,
    bytes: AtomicUsize,
    dropped: AtomicU64,
}

enum Message {
    Line(String),
    /// Dropped once all before it is written.
    Mark(#[expect(dead_code, reason = "its end is the signal")] mpsc::Sender<()>),
}

#[derive(Serialize)]
struct Line<Fields> {
    version: u32,
    time: String,
    node: i32,
    #[serde(flatten)]
    fields: Fields,
}

impl Audit {
    pub fn start(destination: Destination, node: i32) -> io::Result<Self> {
        let sink: Box<dyn Write + Send> = match destination {
            Destination::Stderr => Box::new(io::stderr()),
            Destination::File { path, max_bytes } => {
                Box::new(Rotating { file: open(&path)?, path, max_bytes })
            }
        };
        Self::writing_to(sink, node)
    }

    fn writing_to(sink: impl Write + Send + 'static, node: i32) -> io::Result<Self> {
        let (messages, received) = mpsc::channel();
        let meters = Meters::new(REFUSAL_BURST);
        let allowance = || meters.apart(REFUSAL_BYTES_PER_SECOND, Instant::now());
        let backlog = Backlog {
            allowances: iter::repeat_with(allowance).take(ALLOWANCES).collect(),
            spread: RandomState::new(),
            bytes: AtomicUsize::new(0),
            dropped: AtomicU64::new(0),
        };
        let queue = Queue { node, messages, backlog: backlog.into() };
        let backlog = queue.backlog.clone();
        let writer = move || write_lines(sink, &received, &backlog, node);
        thread::Builder::new().name("audit".into()).spawn(writer)?;
        Ok(Self(Some(queue)))
    }

    pub fn record(&self, peer: &Peer, event: &Event<'_>) {
        #[derive(Serialize)]
        struct Fields<'a> {
            #[serde(flatten)]
            event: &'a Event<'a>,
            principal: &'a str,
            address: std::net::SocketAddr,
            listener: &'a str,
        }
        let Some(Queue { node, messages, backlog }) = &self.0 else { return };
        let (principal, address, listener) =
            (peer.principal.as_str(), peer.address, &*peer.listener);
        let line = line(*node, Fields { event, principal, address, listener });
        let waiting = backlog.bytes.load(Ordering::Relaxed);
        let has_room = match event {
            Event::LoginFailure { .. } | Event::Denial { .. } => {
                let allowance =
                    &backlog.allowances[backlog.spread.hash_one(principal) as usize % ALLOWANCES];
                waiting < QUEUE_BYTES / 4
                    && allowance.try_charge(line.len() as u64, Instant::now()).is_ok()
            }
            Event::Login { .. } => waiting < QUEUE_BYTES / 2,
            Event::Change { .. } => waiting < QUEUE_BYTES,
        };
        if has_room {
            backlog.bytes.fetch_add(line.len(), Ordering::Relaxed);
            drop(messages.send(Message::Line(line)));
        } else {
            backlog.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Blocks until what has been recorded is written, or for a few seconds.
    pub fn flush(&self) {
        let (mark, passed) = mpsc::channel();
        self.0.iter().for_each(move |queue| drop(queue.messages.send(Message::Mark(mark.clone()))));
        passed.recv_timeout(FLUSH_PATIENCE).ok();
    }
}

/// Pure ASCII, so that no reader can take any of a client's text for the end of a line.
fn line(node: i32, fields: impl Serialize) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    let json = serde_json::to_string(&Line { version: FORMAT_VERSION, time, node, fields });
    let mut line = String::new();
    for unit in json.expect("every key is text").encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => line.push(byte.into()),
            _ => line.push_str(&format!("\\u{unit:04x}")),
        }
    }
    line + "\n"
}

fn shortened<S: Serializer>(text: &&str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{text:.MAX_NAME_CHARS$}"))
}

/// Details that are too large give way to the start of their JSON, as text.
fn bounded<S: Serializer>(details: &serde_json::Value, serializer: S) -> Result<S::Ok, S::Error> {
    let mut start = Vec::new();
    match serde_json::to_writer((&mut start).limit(MAX_DETAILS_BYTES).writer(), details) {
        Ok(()) => details.serialize(serializer),
        Err(_) => {
            serde_json::json!({ "cut": String::from_utf8_lossy(&start) }).serialize(serializer)
        }
    }
}

fn write_lines(
    mut sink: impl Write,
    messages: &mpsc::Receiver<Message>,
    backlog: &Backlog,
    node: i32,
) {
    let mut is_failing = false;
    while let Ok(first) = messages.recv() {
        let batch = Vec::from_iter(iter::once(first).chain(messages.try_iter().take(1000)));
        let lines = batch.iter().filter_map(|message| match message {
            Message::Line(line) => Some(line.as_str()),
            Message::Mark(_) => None,
        });
        let (count, lines) = (lines.clone().count() as u64, String::from_iter(lines));
        backlog.bytes.fetch_sub(lines.len(), Ordering::Relaxed);
        let dropped = backlog.dropped.swap(0, Ordering::Relaxed);
        let gap = (dropped > 0)
            .then(|| line(node, serde_json::json!({"event": "dropped", "lines": dropped})));
        // A write that failed may have left half a line.
        let text = [if is_failing { "\n" } else { "" }, &lines, gap.as_deref().unwrap_or_default()];
        let outcome = sink.write_all(text.concat().as_bytes());
        if let Err(error) = &outcome {
            backlog.dropped.fetch_add(dropped + count, Ordering::Relaxed);
            if !is_failing {
                tracing::error!(%error, "cannot write the audit log");
            }
        }
        is_failing = outcome.is_err();
    }
}

struct Rotating {
    file: File,
    path: PathBuf,
    max_bytes: u64,
}

impl Write for Rotating {
    /// Starts a new file when this one is full, or another program has moved it away.
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let current = self.file.metadata()?;
        let is_in_place = fs::metadata(&self.path).is_ok_and(|named| named.ino() == current.ino());
        let is_full = current.is_file() && current.len() >= self.max_bytes;
        if is_in_place && is_full {
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
        }
        if !is_in_place || is_full {
            self.file = open(&self.path)?;
        }
        self.file.write_all(lines).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o640).open(path)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::Principal;

    fn peer(name: &str) -> Peer {
        Peer {
            principal: Principal::user(name),
            address: ([127, 0, 0, 1], 1).into(),
            listener: "L".into(),
        }
    }

    fn denial(resource: &str) -> Event<'_> {
        Event::Denial { api: "Fetch", operation: "READ", resource_type: "TOPIC", resource }
    }

    proptest! {
        #[test]
        fn any_text_stays_inside_its_line(text in r#"(\PC|[\n\r"\\\x00\x1b\x7f\u{85}\u{2028}])*"#) {
            let line = line(1, denial(&text));
            let body = line.strip_suffix('\n').unwrap();
            prop_assert!(body.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            prop_assert_eq!(&serde_json::from_str::<Value>(body).unwrap()["resource"], &text);
        }
    }

    #[test]
    fn a_flood_of_denials_is_counted_and_pushes_out_no_change() {
        let (reader, writer) = io::pipe().unwrap();
        let (audit, name) = (Audit::writing_to(writer, 1).unwrap(), "x".repeat(5000));
        (0..2000).for_each(|_| audit.record(&peer("a"), &denial(&name)));
        let change =
            Event::Change { api: "DeleteTopics", resource: "t", details: json!({}), error: None };
        audit.record(&peer("b"), &change);
        drop(audit);

        let lines = BufReader::new(reader).lines().map(|line| serde_json::from_str(&line.unwrap()));
        let lines: Vec<Value> = lines.collect::<Result<_, _>>().unwrap();
        let count = |event: &str| lines.iter().filter(|line| line["event"] == event).count() as u64;
        let dropped: u64 = lines.iter().filter_map(|line| line["lines"].as_u64()).sum();
        assert!(dropped > 0);
        assert_eq!((count("denial") + dropped, count("change")), (2000, 1));
    }

    #[test]
    fn a_change_of_any_size_makes_a_line_of_bounded_size() {
        let details = json!({ "edits": vec!["x".repeat(1000); 1000] });
        let line =
            line(1, Event::Change { api: "AlterConfigs", resource: "t", details, error: None });
        assert!(line.len() < 2 * MAX_DETAILS_BYTES);
        let line: Value = serde_json::from_str(&line).unwrap();
        assert!(line["details"]["cut"].as_str().unwrap().starts_with(r#"{"edits":["xxx"#));
    }

    #[test]
    fn a_full_or_moved_file_is_followed_by_a_new_one() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("audit.log");
        let audit =
            Audit::start(Destination::File { path: path.clone(), max_bytes: 1 }, 1).unwrap();
        let record = |name| {
            audit.record(&peer(name), &denial("t"));
            audit.flush();
        };
        record("first");
        record("second");
        fs::rename(&path, dir.path().join("moved")).unwrap();
        record("third");
        for (file, name) in [("audit.log.1", "first"), ("moved", "second"), ("audit.log", "third")]
        {
            let line: Value =
                serde_json::from_slice(&fs::read(dir.path().join(file)).unwrap()).unwrap();
            assert_eq!(line["principal"], format!("User:{name}"));
        }
    }
}
