//! From a response to the bytes for the socket. Fetched records are spliced in, not copied.

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchResponse, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion};

use crate::{Cause, SIZE_PREFIX_BYTES};

/// A smaller piece of records costs less to copy than to carry as a chunk of its own.
const MIN_SPLICED_BYTES: usize = 2048;

/// A whole frame, size prefix included, as chunks for one vectored write. No chunk is empty.
#[derive(Debug)]
pub struct Reply {
    chunks: Vec<Bytes>,
    len: usize,
}

impl Reply {
    /// Puts the size before a header and a body.
    pub(crate) fn framing(contents: Bytes) -> Result<Self, EncodeError> {
        let size = contents.len();
        let prefix = i32::try_from(size).or(Err(EncodeError::TooLarge(size)))?;
        let prefix = Bytes::copy_from_slice(&prefix.to_be_bytes());
        Ok(Self { chunks: vec![prefix, contents], len: SIZE_PREFIX_BYTES + size })
    }

    /// The bytes in all chunks together.
    #[expect(clippy::len_without_is_empty, reason = "a reply always has a header")]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn into_chunks(self) -> Vec<Bytes> {
        self.chunks
    }

    /// Copies only up to the end of the change.
    pub(crate) fn overwrite(mut self, position: usize, bytes: &[u8]) -> Self {
        let (end, mut head) = (position + bytes.len(), BytesMut::new());
        for chunk in &mut self.chunks {
            head.put_slice(&chunk.split_to(chunk.len().min(end - head.len())));
        }
        head[position..].copy_from_slice(bytes);
        self.chunks.retain(|chunk| !chunk.is_empty());
        self.chunks.insert(0, head.freeze());
        self
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    /// Usually a field is set that this version lacks.
    #[error("cannot encode {response} in version {version}")]
    Response { response: &'static str, version: i16, source: Cause },
    #[error("a response of {0} bytes does not fit in a frame")]
    TooLarge(usize),
    #[error("a fetch response has {partitions} partitions, but records for {records}")]
    RecordsMismatch { partitions: usize, records: usize },
}

/// Encodes any response as one chunk.
pub fn encode<R: Encodable + HeaderVersion>(
    correlation_id: i32,
    version: i16,
    response: &R,
) -> Result<Reply, EncodeError> {
    let frame = frame(correlation_id, version, response)?;
    Ok(Reply { len: frame.len(), chunks: vec![frame] })
}

/// Encodes a fetch response whose records come in pieces: one list for each partition, in the
/// response's order. Its own `records` fields are ignored, and none is sent as null.
pub fn encode_fetch(
    correlation_id: i32,
    version: i16,
    mut response: FetchResponse,
    records: Vec<Vec<Bytes>>,
) -> Result<Reply, EncodeError> {
    let count = partitions(&mut response).count();
    if count != records.len() {
        return Err(EncodeError::RecordsMismatch { partitions: count, records: records.len() });
    }

    // Empty records and null ones are both a bare length, of equal width. So the frame with empty
    // records differs from the frame with null ones exactly where records belong.
    let mut frame_with = |records: Option<Bytes>| {
        partitions(&mut response).for_each(|partition| partition.records = records.clone());
        frame(correlation_id, version, &response)
    };
    let skeleton = frame_with(Some(Bytes::new()))?;
    if records.iter().all(Vec::is_empty) {
        return Ok(Reply { len: skeleton.len(), chunks: vec![skeleton] });
    }
    let nulls = frame_with(None)?;
    let length = Length::of::<FetchResponse>(version);
    let slots = (0..skeleton.len()).filter(|&at| skeleton[at] != nulls[at]);

    let mut splicer = Splicer::new(&skeleton, &records);
    let mut copied = SIZE_PREFIX_BYTES;
    for (slot, pieces) in slots.step_by(length.width_when_empty()).zip(records) {
        splicer.open.put_slice(&skeleton[copied..slot]);
        length.put(pieces.iter().map(Bytes::len).sum(), &mut splicer.open);
        pieces.into_iter().for_each(|piece| splicer.push(piece));
        copied = slot + length.width_when_empty();
    }
    splicer.open.put_slice(&skeleton[copied..]);
    splicer.finish()
}

/// The items of a long list, encoded one by one so that they never all exist as structs.
pub struct EncodedList {
    version: i16,
    count: usize,
    items: BytesMut,
}

impl EncodedList {
    pub fn new(version: i16) -> Self {
        Self { version, count: 0, items: BytesMut::new() }
    }

    pub fn push<Item: Encodable>(&mut self, item: &Item) -> Result<(), EncodeError> {
        let (response, version) = (std::any::type_name::<Item>(), self.version);
        self.count += 1;
        let encoded = item.encode(&mut self.items, version);
        encoded.map_err(|cause| EncodeError::Response { response, version, source: cause.into() })
    }

    pub fn bytes(&self) -> usize {
        self.items.len()
    }

    /// The last field of `response` must be this list, left empty, with no tagged field after it.
    pub fn into_reply<R: Encodable + HeaderVersion>(
        self,
        correlation_id: i32,
        response: &R,
    ) -> Result<Reply, EncodeError> {
        let skeleton = frame(correlation_id, self.version, response)?;
        let length = Length::of::<R>(self.version);
        let no_tags = usize::from(matches!(length, Length::VarintPlusOne));
        let (head, tail) = skeleton.split_at(skeleton.len() - no_tags);

        let mut splicer = Splicer::new(&skeleton, &[]);
        splicer.open.put_slice(&head[SIZE_PREFIX_BYTES..head.len() - length.width_when_empty()]);
        length.put(self.count, &mut splicer.open);
        splicer.push(self.items.freeze());
        splicer.open.put_slice(tail);
        splicer.finish()
    }
}

fn partitions(response: &mut FetchResponse) -> impl Iterator<Item = &mut PartitionData> {
    response.responses.iter_mut().flat_map(|topic| &mut topic.partitions)
}

fn frame<R: Encodable + HeaderVersion>(
    correlation_id: i32,
    version: i16,
    response: &R,
) -> Result<Bytes, EncodeError> {
    let header = ResponseHeader::default().with_correlation_id(correlation_id);
    let header_version = R::header_version(version);
    let frame = || {
        let size = header.compute_size(header_version)? + response.compute_size(version)?;
        let prefix = size.try_into()?;
        let mut frame = BytesMut::with_capacity(SIZE_PREFIX_BYTES + size);
        frame.put_i32(prefix);
        header.encode(&mut frame, header_version)?;
        response.encode(&mut frame, version)?;
        Ok(frame.freeze())
    };
    let response = std::any::type_name::<R>();
    frame().map_err(|source| EncodeError::Response { response, version, source })
}

/// How a version writes the length before a partition's records, or before a list.
#[derive(Clone, Copy)]
enum Length {
    Int32,
    VarintPlusOne,
}

impl Length {
    const MAX_WIDTH: usize = 5;

    fn of<R: HeaderVersion>(version: i16) -> Self {
        match R::header_version(version) {
            0 => Self::Int32,
            _ => Self::VarintPlusOne,
        }
    }

    fn width_when_empty(self) -> usize {
        match self {
            Self::Int32 => 4,
            Self::VarintPlusOne => 1,
        }
    }

    /// A length too wide for its field makes the frame too large, which is caught later.
    fn put(self, length: usize, out: &mut BytesMut) {
        match self {
            Self::Int32 => out.put_i32(length as i32),
            Self::VarintPlusOne => {
                let mut value = length + 1;
                while value >= 0x80 {
                    out.put_u8(value as u8 | 0x80);
                    value >>= 7;
                }
                out.put_u8(value as u8);
            }
        }
    }
}

/// Builds a frame in which copied bytes, all from one allocation, alternate with large pieces.
struct Splicer {
    /// The first run of copied bytes, still writable because it starts with the size prefix.
    head: Option<BytesMut>,
    after_head: Vec<Bytes>,
    /// The bytes copied since the last large piece.
    open: BytesMut,
}

impl Splicer {
    fn new(skeleton: &[u8], records: &[Vec<Bytes>]) -> Self {
        let small = records.iter().flatten().map(Bytes::len).filter(|&len| len < MIN_SPLICED_BYTES);
        let lengths = records.len() * Length::MAX_WIDTH;
        let mut open = BytesMut::with_capacity(skeleton.len() + lengths + small.sum::<usize>());
        open.put_bytes(0, SIZE_PREFIX_BYTES);
        Self { head: None, after_head: Vec::new(), open }
    }

    fn push(&mut self, piece: Bytes) {
        if piece.len() < MIN_SPLICED_BYTES {
            self.open.put_slice(&piece);
        } else {
            self.close_run();
            self.after_head.push(piece);
        }
    }

    fn close_run(&mut self) {
        let run = self.open.split();
        match self.head {
            None => self.head = Some(run),
            Some(_) if run.is_empty() => {}
            Some(_) => self.after_head.push(run.freeze()),
        }
    }

    fn finish(mut self) -> Result<Reply, EncodeError> {
        self.close_run();
        let mut head = self.head.expect("a run was just closed");
        let mut chunks = self.after_head;
        let len = head.len() + chunks.iter().map(Bytes::len).sum::<usize>();
        let size =
            i32::try_from(len - SIZE_PREFIX_BYTES).map_err(|_| EncodeError::TooLarge(len))?;
        head[..SIZE_PREFIX_BYTES].copy_from_slice(&size.to_be_bytes());
        chunks.insert(0, head.freeze());
        Ok(Reply { chunks, len })
    }
}
