//! Makes a batch as a producer would send it: at offset 0, with no leader epoch.

use bytes::Bytes;

use super::codec::Levels;
use super::{Codec, HEADER_BYTES, Header, RecordHeader, Validated, record};

#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    header: Header,
    /// Room for the header, then the records uncompressed.
    bytes: Vec<u8>,
}

impl Builder {
    pub fn new(codec: Codec) -> Self {
        Self::with_capacity(codec, 0)
    }

    /// With room for this many bytes of records.
    pub fn with_capacity(codec: Codec, record_bytes: usize) -> Self {
        let mut header = Header::EMPTY;
        header.set_codec(codec);
        let mut bytes = Vec::with_capacity(HEADER_BYTES + record_bytes);
        bytes.resize(HEADER_BYTES, 0);
        Self { header, bytes }
    }

    pub fn producer(mut self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        self.header.producer_id = id;
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    pub fn transactional(mut self) -> Self {
        self.header.set_transactional();
        self
    }

    pub(super) fn control(mut self) -> Self {
        self.header.set_control();
        self
    }

    pub fn record(self, timestamp: i64, key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        self.record_with_headers(timestamp, key, value, [])
    }

    pub fn record_with_headers<'a>(
        mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl IntoIterator<Item = RecordHeader<'a>, IntoIter: Clone>,
    ) -> Self {
        let batch = &mut self.header;
        if batch.record_count == 0 {
            batch.base_timestamp = timestamp;
        }
        batch.max_timestamp = batch.max_timestamp.max(timestamp);
        batch.last_offset_delta += 1;
        batch.record_count += 1;
        record::write(
            &mut self.bytes,
            timestamp.wrapping_sub(batch.base_timestamp),
            batch.last_offset_delta,
            key,
            value,
            headers.into_iter(),
        );
        self
    }

    /// # Panics
    ///
    /// If there is no record, or the batch takes 2 GiB: the format can express neither.
    pub fn build(self) -> Bytes {
        let Self { mut header, mut bytes } = self;
        assert!(header.record_count > 0, "a new batch needs a record");
        if header.codec() != Codec::None {
            let records = std::mem::replace(&mut bytes, vec![0; HEADER_BYTES]);
            header.codec().compress(&records[HEADER_BYTES..], Levels::default(), &mut bytes);
        }
        header.seal(&bytes[HEADER_BYTES..]);
        bytes[..HEADER_BYTES].copy_from_slice(&header.encode());
        bytes.into()
    }

    /// For a batch that the broker itself writes, and that needs no checking.
    pub fn build_own(self) -> Validated {
        let bytes = self.build();
        let header = Header::parse(&bytes).expect("it was just built");
        Validated { header, payload: bytes.slice(HEADER_BYTES..) }
    }
}
