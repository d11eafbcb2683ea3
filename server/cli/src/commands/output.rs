//! Everything that the commands print, and how they end.
//!
//! Names and messages come from brokers and other clients. Only [`bytes`] passes on a character
//! that a terminal would obey.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// What a shell reports of a program that SIGPIPE ended.
const CLOSED_PIPE: u8 = 128 + 13;

/// Marks the errors of standard output, since a socket's pipe can break too.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output")]
pub(super) struct Unwritable(#[source] io::Error);

/// Each cause has been printed already.
#[derive(Debug, thiserror::Error)]
#[error("part of the command failed")]
struct Reported;

/// Lets a command go on to its other topics, groups or partitions, and still fail in the end.
#[derive(Default)]
pub(super) struct Problems {
    any: bool,
}

impl Problems {
    pub(super) fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        self.any |= outcome.is_err();
        outcome.map_err(|error| warn(format_args!("{error:#}"))).ok()
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.any { Err(Reported.into()) } else { Ok(()) }
    }
}

pub(super) fn conclude(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match error.downcast_ref() {
        Some(Unwritable(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => {
            return CLOSED_PIPE.into();
        }
        _ if error.is::<Reported>() => {}
        _ => warn(format_args!("{error:#}")),
    }
    ExitCode::FAILURE
}

pub(super) fn warn(message: impl Display) {
    // There is nowhere left to report a failure of this.
    _ = writeln!(io::stderr(), "skidway: {}", Plain(&message.to_string()));
}

pub(super) fn bytes(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(bytes).and_then(|()| out.flush()).map_err(Unwritable)?)
}

pub(super) fn line(text: impl Display) -> Result<()> {
    bytes(format!("{}\n", Plain(&text.to_string())).as_bytes())
}

/// An empty cell shows as a dash, so that every row has the same number of fields.
pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let cell = |text: String| if text.is_empty() { "-".into() } else { Plain(&text).to_string() };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(cell)));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    bytes(format!("{}\n", table.trim_fmt()).as_bytes())
}

/// The cell for a value that may be unknown.
pub(super) fn optional(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(super) fn commas(values: impl IntoIterator<Item: Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    let mut text = Vec::new();
    append_json(&mut text, value);
    bytes(&text)
}

/// On a line of its own.
pub(super) fn append_json(text: &mut Vec<u8>, value: &impl Serialize) {
    let mut serializer = Serializer::with_formatter(&mut *text, PlainJson);
    value.serialize(&mut serializer).expect("the keys of every map are strings");
    text.push(b'\n');
}

/// Control characters, and those that break a line or turn the direction of the text after them.
fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

struct Plain<'a>(&'a str);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match is_obeyed(c) {
            true => c.escape_default().fmt(f),
            false => f.write_char(c),
        })
    }
}

/// JSON itself escapes only the first 32 characters.
struct PlainJson;

impl Formatter for PlainJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        mut fragment: &str,
    ) -> io::Result<()> {
        while let Some((at, c)) = fragment.char_indices().find(|&(_, c)| is_obeyed(c)) {
            write!(out, "{}\\u{:04x}", &fragment[..at], u32::from(c))?;
            fragment = &fragment[at + c.len_utf8()..];
        }
        out.write_all(fragment.as_bytes())
    }
}
