//! Why a producer's batch was refused, sorted by the error code that Kafka gives.

use crate::batch::Malformed;

/// How many of a batch's bad records are named. A few kilobytes can inflate to millions.
pub const MAX_RECORD_ERRORS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// `CORRUPT_MESSAGE`: damaged on the way, so the producer may try again.
    #[error("{message}")]
    Corrupt { message: String },
    /// `INVALID_RECORD`
    #[error("{message}")]
    InvalidRecord { message: String, records: Vec<RecordError> },
    /// `INVALID_TIMESTAMP`
    #[error("{message}")]
    InvalidTimestamp { message: String, records: Vec<RecordError> },
    /// `MESSAGE_TOO_LARGE`
    #[error("{message}")]
    TooLarge { message: String },
    /// `UNSUPPORTED_COMPRESSION_TYPE`
    #[error("{message}")]
    UnsupportedCodec { message: String },
    /// `UNKNOWN_SERVER_ERROR`: the CRC holds, but the records do not decompress.
    #[error("{message}")]
    Undecodable { message: String },
}

/// What is wrong with one record of a rejected batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordError {
    /// The record's place in its batch, from 0.
    pub index: i32,
    pub message: String,
}

impl Rejection {
    /// The first [`MAX_RECORD_ERRORS`] records to blame, or none if the batch as a whole is.
    pub fn record_errors(&self) -> &[RecordError] {
        match self {
            Self::InvalidRecord { records, .. } | Self::InvalidTimestamp { records, .. } => records,
            _ => &[],
        }
    }

    /// Blames no more than `count` records.
    pub fn truncate(&mut self, count: usize) {
        if let Self::InvalidRecord { records, .. } | Self::InvalidTimestamp { records, .. } = self {
            records.truncate(count);
            records.shrink_to_fit();
        }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::InvalidRecord { message: message.into(), records: Vec::new() }
    }
}

impl From<Malformed> for Rejection {
    fn from(malformed: Malformed) -> Self {
        let message = malformed.to_string();
        match malformed {
            Malformed::Incomplete | Malformed::Length(_) | Malformed::Crc { .. } => {
                Self::Corrupt { message }
            }
            // Magic 0 and 1 are formats that once existed; any other is damage.
            Malformed::Magic(0 | 1) => Self::invalid(message),
            Malformed::Magic(_) => Self::Corrupt { message },
            Malformed::Offsets { .. }
            | Malformed::RecordCount(_)
            | Malformed::Record(_)
            | Malformed::TrailingBytes(_) => Self::invalid(message),
            Malformed::UnknownCodec(_) | Malformed::Compression { .. } => {
                Self::Undecodable { message }
            }
            Malformed::InflatesTooFar => Self::TooLarge { message },
        }
    }
}

/// What a topic's rules can hold against a well-formed record.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("a compacted topic needs a key on every record")]
    NoKey,
    #[error("timestamp {timestamp} is outside the topic's limits, {earliest} to {latest}")]
    Timestamp { timestamp: i64, earliest: i64, latest: i64 },
    #[error("only a broker may mark a batch as LogAppendTime")]
    LogAppendTime,
}

/// The faults found so far in one batch.
#[derive(Default)]
pub(super) struct Faults {
    records: Vec<RecordError>,
    count: usize,
    any_of_time: bool,
}

impl Faults {
    #[cold]
    pub(super) fn add(&mut self, index: i32, fault: Fault) {
        self.count += 1;
        self.any_of_time |= !matches!(fault, Fault::NoKey);
        if self.records.len() < MAX_RECORD_ERRORS {
            self.records.push(RecordError { index, message: fault.to_string() });
        }
    }

    pub(super) fn into_result(self) -> Result<(), Rejection> {
        let Self { records, count, any_of_time } = self;
        let Some(RecordError { index, message }) = records.first() else { return Ok(()) };
        let message = format!("record {index} is invalid ({count} in all): {message}");
        Err(if any_of_time {
            Rejection::InvalidTimestamp { message, records }
        } else {
            Rejection::InvalidRecord { message, records }
        })
    }
}
