//! A producer's connection to one broker. Only logging in blocks, so one thread serves them all.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use rustix::event::{PollFd, PollFlags};
use skidway_client::{Error, Login, MAX_RESPONSE_BYTES, Pending, Stream, wire};
use skidway_protocol::SIZE_PREFIX_BYTES;

use super::clock::{Micros, micros};
use super::dialer::Dialer;

/// The first with zstd.
const PRODUCE_VERSION: i16 = 7;

pub(super) struct Link {
    address: String,
    dialer: Dialer,
    stream: Stream,
    /// When to log in again, if the login runs out.
    renewal: Option<Instant>,
    /// What is left of the last request.
    unwritten: Bytes,
    received: BytesMut,
    unanswered: VecDeque<Sent>,
    last_correlation_id: i32,
    /// When the broker last answered, or else when it began to owe an answer.
    last_heard: Micros,
}

struct Sent {
    /// `None` with acks=0, where a request is complete once it is written.
    answer: Option<Pending<ProduceRequest>>,
    batches: usize,
    dues: Vec<Micros>,
}

impl Link {
    pub(super) fn connect(address: &str, dialer: &Dialer) -> Result<Self> {
        let connection = dialer.connect(address)?;
        let (renewal, stream) = (connection.session_renewal(), connection.into_stream());
        stream.socket().set_nonblocking(true)?;
        Ok(Self {
            address: address.to_owned(),
            dialer: dialer.clone(),
            stream,
            renewal,
            unwritten: Bytes::new(),
            received: BytesMut::new(),
            unanswered: VecDeque::new(),
            last_correlation_id: 0,
            last_heard: 0,
        })
    }

    pub(super) fn has_room(&self, in_flight: usize) -> bool {
        // A login has the connection to itself.
        let in_flight = if self.must_renew() { 1 } else { in_flight };
        self.is_written() && self.unanswered.len() < in_flight
    }

    fn is_written(&self) -> bool {
        self.unwritten.is_empty() && !self.stream.has_unsent()
    }

    fn must_renew(&self) -> bool {
        self.renewal.is_some_and(|renewal| renewal <= Instant::now())
    }

    /// Records that fall due meanwhile are late by it, as they would be in any client.
    fn renew(&mut self) -> Result<()> {
        let (security, began) = (self.dialer.security.clone(), Instant::now());
        let secret = security.sasl.as_ref().context("only a login runs out")?;
        let socket = self.stream.socket();
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(self.dialer.timeout))?;
        socket.set_write_timeout(Some(self.dialer.timeout))?;
        let host = self.address.rsplit_once(':').map_or("", |(host, _)| host);
        let (mut login, first) = Login::start(secret, host)?;
        let mut next = Some(first);
        while let Some(frame) = next {
            self.stream.write_all(&frame)?;
            let answer = loop {
                if let Some(answer) = self.next_frame()? {
                    break answer;
                }
                let mut scratch = [0; 1024];
                let count = self.stream.read(&mut scratch)?;
                ensure!(count > 0, Error::Closed);
                self.received.extend_from_slice(&scratch[..count]);
            };
            next = login.advance(answer)?;
        }
        self.renewal = login.lifetime.and_then(|lifetime| began.checked_add(lifetime / 2));
        Ok(self.stream.socket().set_nonblocking(true)?)
    }

    /// What to wait for, unless every request is complete.
    pub(super) fn interest(&self) -> Option<PollFd<'_>> {
        let writing = if self.is_written() { PollFlags::empty() } else { PollFlags::OUT };
        (!self.is_idle()).then(|| PollFd::new(self.stream.socket(), PollFlags::IN | writing))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// Queues a request for [`Self::write`]. There must be room.
    pub(super) fn send(
        &mut self,
        request: &ProduceRequest,
        dues: Vec<Micros>,
        now: Micros,
    ) -> Result<()> {
        if self.is_idle() {
            self.last_heard = now;
            if self.must_renew() {
                self.renew().with_context(|| format!("cannot log in again to {}", self.address))?;
            }
        }
        let id = self.last_correlation_id.wrapping_add(1);
        self.last_correlation_id = id;
        self.unwritten = wire::encode(id, PRODUCE_VERSION, request)?;
        let answer = (request.acks != 0).then(|| Pending::new(id, PRODUCE_VERSION));
        let batches = request.topic_data.iter().map(|topic| topic.partition_data.len()).sum();
        self.unanswered.push_back(Sent { answer, batches, dues });
        Ok(())
    }

    pub(super) fn write(&mut self) -> Result<()> {
        // TLS takes a little at a time.
        while !self.unwritten.is_empty() {
            let written = self.stream.write(&self.unwritten);
            match self.moved(written)? {
                0 => return Ok(()),
                count => self.unwritten.advance(count),
            }
        }
        let flushed = self.stream.flush();
        self.moved(flushed.map(|()| 1)).map(drop)
    }

    pub(super) fn read(&mut self, scratch: &mut [u8]) -> Result<()> {
        loop {
            let read = self.stream.read(scratch);
            let count = self.moved(read)?;
            self.received.extend_from_slice(&scratch[..count]);
            if count == 0 || !self.stream.has_unread() {
                return Ok(());
            }
        }
    }

    /// When the records of the oldest request were due, if it is now complete.
    pub(super) fn acknowledged(&mut self, now: Micros) -> Result<Option<Vec<Micros>>> {
        let frame = match self.unanswered.front() {
            Some(Sent { answer: None, .. }) if self.is_written() => Bytes::new(),
            Some(Sent { answer: Some(_), .. }) => match self.next_frame()? {
                Some(frame) => frame,
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        let Sent { answer, batches, dues } = self.unanswered.pop_front().expect("it was just seen");
        if let Some(answer) = answer {
            check(&answer.decode(frame)?, batches)
                .with_context(|| format!("the broker at {} refused a write", self.address))?;
        }
        self.last_heard = now;
        Ok(Some(dues))
    }

    pub(super) fn ensure_answering(&self, now: Micros, timeout: Duration) -> Result<()> {
        ensure!(
            self.is_idle() || now.saturating_sub(self.last_heard) < micros(timeout),
            "the broker at {} has stalled: it acknowledged nothing for {timeout:?}",
            self.address
        );
        Ok(())
    }

    fn next_frame(&mut self) -> Result<Option<Bytes>> {
        let Ok(announced) = (&self.received[..]).try_get_i32() else { return Ok(None) };
        let size = usize::try_from(announced).ok().filter(|&size| size <= MAX_RESPONSE_BYTES);
        let end = SIZE_PREFIX_BYTES + size.ok_or(Error::ResponseSize(announced))?;
        let frame = (self.received.len() >= end).then(|| self.received.split_to(end));
        Ok(frame.map(|frame| frame.freeze().slice(SIZE_PREFIX_BYTES..)))
    }

    fn moved(&self, transfer: io::Result<usize>) -> Result<usize> {
        match transfer {
            Ok(0) => Err(Error::Closed),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            outcome => outcome.map_err(Error::from),
        }
        .with_context(|| format!("cannot produce to {}", self.address))
    }
}

fn check(response: &ProduceResponse, batches: usize) -> Result<()> {
    let mut answered = 0;
    for partition in response.responses.iter().flat_map(|topic| &topic.partition_responses) {
        if let Some(error) = partition.error_code.err() {
            bail!("partition {}: {error}", partition.index);
        }
        answered += 1;
    }
    ensure!(answered == batches, "it answered for {answered} of {batches} batches");
    Ok(())
}
