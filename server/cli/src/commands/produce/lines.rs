//! Reads lines on a thread of its own, a bounded way ahead of the sender.

use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{self, Receiver};
use std::{mem, thread};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use memchr::memchr2;

/// Sixteen times what a broker accepts by default.
const MAX_LINE_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 64 << 10;
/// Each holds one read's lines.
const BLOCKS_AHEAD: usize = 16;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

pub(super) struct Line {
    pub(super) number: u64,
    /// When it was read, in milliseconds since 1970.
    pub(super) timestamp: i64,
    /// Without its line end.
    pub(super) text: Bytes,
}

/// Nothing follows an error.
type Block = Vec<Result<Line>>;

pub(super) struct Lines(Receiver<Block>);

impl Line {
    /// Roughly what it takes to hold, so that empty lines count too.
    fn weight(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

impl Lines {
    pub(super) fn read(input: impl Read + Send + 'static) -> Self {
        let (blocks, receiver) = mpsc::sync_channel(BLOCKS_AHEAD);
        thread::spawn(move || {
            let mut input = Splitter::new(input);
            let mut block = Block::new();
            while let Some(line) = input.next_line().transpose() {
                let is_last = line.is_err();
                block.push(line);
                let must_send = is_last || !input.has_whole_line();
                if must_send && blocks.send(mem::take(&mut block)).is_err() || is_last {
                    return;
                }
            }
        });
        Self(receiver)
    }

    /// Waits for a line, and adds those that are ready, up to about `bytes`. None at the end.
    pub(super) fn next_round(&mut self, bytes: usize) -> Option<Block> {
        let weigh = |block: &Block| block.iter().flatten().map(Line::weight).sum::<usize>();
        let mut round = self.0.recv().ok()?;
        let mut weight = weigh(&round);
        while weight < bytes
            && let Ok(block) = self.0.try_recv()
        {
            weight += weigh(&block);
            round.extend(block);
        }
        Some(round)
    }
}

/// Ends a line at LF, CRLF or CR, as Kafka's console producer does.
struct Splitter<R> {
    input: BufReader<R>,
    number: u64,
    /// A line is not held back to see whether an LF follows its CR.
    after_cr: bool,
}

impl<R: Read> Splitter<R> {
    fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(READ_BYTES, input), number: 0, after_cr: false }
    }

    /// Whether the next line can be had without waiting.
    fn has_whole_line(&self) -> bool {
        let ready = self.input.buffer();
        memchr2(b'\r', b'\n', &ready[self.rest_of_crlf(ready)..]).is_some()
    }

    fn rest_of_crlf(&self, ready: &[u8]) -> usize {
        usize::from(self.after_cr && ready.starts_with(b"\n"))
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        self.number += 1;
        let (mut text, is_ended) = self.read_to_line_end()?;
        if self.number == 1 {
            let is_utf16 = UTF16_MARKS.iter().any(|mark| text.starts_with(mark));
            ensure!(!is_utf16, "the input is UTF-16; pass it through `iconv -f UTF-16 -t UTF-8`");
            // It would become part of the first key, and send that record to another partition.
            if text.starts_with(UTF8_MARK) {
                text.drain(..UTF8_MARK.len());
            }
        }
        let (number, timestamp) = (self.number, Timestamp::now().as_millisecond());
        Ok((is_ended || !text.is_empty()).then(|| Line { number, timestamp, text: text.into() }))
    }

    /// Also says whether a line end was found before the input ran out.
    fn read_to_line_end(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut text = Vec::new();
        loop {
            if self.input.fill_buf().context("cannot read the input")?.is_empty() {
                return Ok((text, false));
            }
            let ready = self.input.buffer();
            let start = self.rest_of_crlf(ready);
            let end = memchr2(b'\r', b'\n', &ready[start..]).map(|length| start + length);
            text.extend_from_slice(&ready[start..end.unwrap_or(ready.len())]);
            self.after_cr = end.is_some_and(|end| ready[end] == b'\r');
            self.input.consume(end.map_or(ready.len(), |end| end + 1));

            let number = self.number;
            ensure!(text.len() <= MAX_LINE_BYTES, "line {number} is over {MAX_LINE_BYTES} bytes");
            if end.is_some() {
                return Ok((text, true));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn lines_are_the_same_wherever_a_read_ends() {
        let input = b"\xef\xbb\xbfa\r\n\r\nb\n\nc\r\rd\n\r\xff\r\n";
        let expected = [&b"a"[..], b"", b"b", b"", b"c", b"", b"d", b"", b"\xff"];
        for cut in 0..input.len() {
            let mut lines = Lines::read(input[..cut].chain(&input[cut..]));
            let lines = iter::from_fn(|| lines.next_round(1)).flatten();
            assert_eq!(Vec::from_iter(lines.map(|line| line.unwrap().text)), expected, "{cut}");
        }
    }
}
