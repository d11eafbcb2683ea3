//! Turns a file, the environment and flags into keys and unparsed values, lowest precedence first.

mod environment;
mod properties;
mod toml;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::environment::withhold_variables;
use crate::report::Findings;
use crate::value::printable;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_FILE_ENTRIES: usize = 2000;

#[derive(Clone, Default)]
pub struct Sources {
    /// TOML if its name ends in `.toml`, and otherwise Java properties.
    pub file: Option<PathBuf>,
    /// As from [`std::env::vars_os`]. Only the `KAFKA_*` variables are read.
    pub environment: Vec<(OsString, OsString)>,
    /// Each is `key=value`.
    pub overrides: Vec<String>,
}

/// Where a value was written. Ordered by precedence, lowest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// `line` counts from 1, and is `None` for the file as a whole.
    File {
        path: Arc<Path>,
        line: Option<usize>,
    },
    Environment {
        variable: String,
    },
    /// `position` counts the `--override` flags from 1.
    Flag {
        position: usize,
    },
}

pub(crate) struct Entry {
    pub origin: Origin,
    pub key: String,
    pub value: Raw,
}

pub(crate) enum Raw {
    Text(String),
    /// A TOML array, whose items may hold commas.
    Items(Vec<String>),
}

impl Sources {
    pub(crate) fn read(self, findings: &mut Findings) -> Vec<Entry> {
        let mut entries = self.file.map(|path| file(path.into(), findings)).unwrap_or_default();
        entries.extend(environment::read(self.environment, findings));
        for (flag, position) in self.overrides.iter().zip(1..) {
            let origin = Origin::Flag { position };
            match flag.split_once('=').filter(|(key, _)| !key.trim().is_empty()) {
                Some((key, value)) => entries.push(Entry::new(origin, key, value)),
                None => findings.unreadable(origin, "Expected key=value."),
            }
        }
        entries
    }
}

fn file(path: Arc<Path>, findings: &mut Findings) -> Vec<Entry> {
    let whole = Origin::File { path: path.clone(), line: None };
    let text = match text(&path) {
        Ok(text) => text,
        Err(error) => {
            findings.unreadable(whole, format!("Cannot read the file: {error}."));
            return Vec::new();
        }
    };
    let is_toml = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
    let read = if is_toml { toml::read } else { properties::read };
    let entries = read(&path, &text, findings);
    if entries.len() > MAX_FILE_ENTRIES {
        findings.unreadable(whole, format!("A file may hold at most {MAX_FILE_ENTRIES} keys."));
        return Vec::new();
    }
    entries
}

/// Bytes that are not UTF-8 become U+FFFD, which is harmless in a comment and refused in a value.
fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {MAX_FILE_BYTES} bytes")));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not text; save it as UTF-8"));
    }
    Ok(text.into_owned())
}

impl Entry {
    fn new(origin: Origin, key: &str, value: &str) -> Self {
        Self { origin, key: key.trim().to_owned(), value: Raw::Text(value.to_owned()) }
    }
}

impl Origin {
    fn line(path: &Arc<Path>, line: usize) -> Self {
        Self::File { path: path.clone(), line: Some(line) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => {
                f.write_str(&printable(&path.to_string_lossy()))?;
                line.map_or(Ok(()), |line| write!(f, ":{line}"))
            }
            Self::Environment { variable } => f.write_str(&printable(variable)),
            Self::Flag { position } => write!(f, "--override #{position}"),
        }
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text.trim()),
            Self::Items(items) => write!(f, "[{}]", items.join(", ")),
        }
    }
}
