//! Checks every length in a frame against the bytes left and a budget of elements.
//!
//! The walk allocates nothing, and its depth is that of the shape, which no client controls.

use super::{Field, Shape, field};

/// The most array items and tagged fields in one request: room for 200,000 partitions of 50,000
/// topics, where a broker holds some thousands.
pub const MAX_ELEMENTS: usize = 250_000;

/// The most memory that one element takes once decoded.
pub const ELEMENT_BYTES: usize = 128;

/// The decoder keeps unknown tags in a B-tree, where the first costs a node of some 400 bytes.
const ELEMENTS_PER_UNKNOWN_TAG: usize = 4;

/// Kafka's limit, even where the encoding could say more.
const MAX_TEXT_BYTES: usize = i16::MAX as usize;

/// Handlers hash and compare a topic's name once for each of its partitions. So an item counts once
/// more for every this many bytes of the text before its array. No valid name is as long.
const TEXT_BYTES_PER_ELEMENT: usize = 256;

const HEADER: &[Field] = &[
    field("request_api_key", Shape::Fixed(2)),
    field("request_api_version", Shape::Fixed(2)),
    field("correlation_id", Shape::Fixed(4)),
    field("client_id", Shape::Text),
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}, at byte {position}, {fault}")]
pub struct ShapeError {
    pub field: &'static str,
    pub position: usize,
    pub fault: Fault,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("needs {needed} bytes where {left} are left")]
    Truncated { needed: usize, left: usize },
    #[error("has the negative length {0}")]
    NegativeLength(i32),
    #[error("has a length wider than 32 bits")]
    LongVarint,
    #[error("is {0} bytes long, above the limit of {MAX_TEXT_BYTES}")]
    LongText(usize),
    #[error("takes {taken} bytes where its tag declares {declared}")]
    TagSize { declared: usize, taken: usize },
    #[error("takes the request past the limit of {MAX_ELEMENTS} elements")]
    TooManyElements,
}

#[derive(Debug)]
pub(crate) struct Walked {
    /// The length of the header and body together.
    pub(crate) bytes: usize,
    pub(crate) elements: usize,
}

pub(crate) fn walk(
    frame: &[u8],
    header_version: i16,
    version: i16,
    body: &Shape,
) -> Result<Walked, ShapeError> {
    let mut walker = Walker { rest: frame, version, flexible: false, elements: 0, field: "header" };
    let outcome = walker.request(header_version, body);
    let position = frame.len() - walker.rest.len();
    match outcome {
        Ok(()) => Ok(Walked { bytes: position, elements: walker.elements }),
        Err(fault) => Err(ShapeError { field: walker.field, position, fault }),
    }
}

struct Walker<'a> {
    rest: &'a [u8],
    version: i16,
    /// Whether lengths are varints, and structs end in tagged fields.
    flexible: bool,
    elements: usize,
    /// The field being walked, for the error.
    field: &'static str,
}

impl Walker<'_> {
    fn request(&mut self, header_version: i16, body: &Shape) -> Result<(), Fault> {
        // The client id keeps its 16-bit length even in a flexible header.
        self.untagged_fields(HEADER)?;
        self.flexible = header_version >= 2;
        self.tagged_fields(HEADER)?;
        self.value(body)
    }

    fn value(&mut self, shape: &Shape) -> Result<(), Fault> {
        match *shape {
            Shape::Fixed(bytes) => self.skip(bytes),
            Shape::Text => match self.length(Self::int16)? {
                bytes @ ..=MAX_TEXT_BYTES => self.skip(bytes),
                bytes => Err(Fault::LongText(bytes)),
            },
            Shape::Blob => self.length(Self::int32).and_then(|bytes| self.skip(bytes)),
            Shape::Array(item) => {
                let count = self.length(Self::int32)?;
                self.charge(count)?;
                (0..count).try_for_each(|_| self.value(item))
            }
            Shape::Optional(value) => match self.take()? {
                [1] => self.value(value),
                _ => Ok(()),
            },
            Shape::Struct(fields) => {
                self.untagged_fields(fields)?;
                self.tagged_fields(fields)
            }
        }
    }

    fn untagged_fields(&mut self, fields: &[Field]) -> Result<(), Fault> {
        let mut surcharge = 0;
        for field in fields.iter().filter(|field| field.tag.is_none()) {
            if field.is_in(self.version) {
                self.field = field.name;
                let (bytes_before, elements_before) = (self.rest.len(), self.elements);
                self.value(&field.shape)?;
                match field.shape {
                    Shape::Text => {
                        surcharge = (bytes_before - self.rest.len()) / TEXT_BYTES_PER_ELEMENT
                    }
                    _ => self.charge((self.elements - elements_before) * surcharge)?,
                }
            }
        }
        Ok(())
    }

    fn tagged_fields(&mut self, fields: &[Field]) -> Result<(), Fault> {
        if !self.flexible {
            return Ok(());
        }
        self.field = "the list of tagged fields";
        for _ in 0..self.varint()? {
            let (tag, declared) = (self.varint()?, self.varint()? as usize);
            match fields.iter().find(|field| field.tag == Some(tag) && field.is_in(self.version)) {
                Some(field) => self.known_tag(field, declared)?,
                None => {
                    self.charge(ELEMENTS_PER_UNKNOWN_TAG)?;
                    self.skip(declared)?;
                }
            }
        }
        Ok(())
    }

    /// The decoder reads a known tag's value and ignores its declared size, so skipping that many
    /// bytes would let a frame show the two of us different arrays.
    fn known_tag(&mut self, field: &Field, declared: usize) -> Result<(), Fault> {
        self.field = field.name;
        self.charge(1)?;
        let before = self.rest.len();
        self.value(&field.shape)?;
        let taken = before - self.rest.len();
        if taken == declared { Ok(()) } else { Err(Fault::TagSize { declared, taken }) }
    }

    /// The length of a string or blob, or the count of an array. Null counts as empty.
    fn length(&mut self, classic: fn(&mut Self) -> Result<i32, Fault>) -> Result<usize, Fault> {
        if self.flexible {
            return Ok(self.varint()?.saturating_sub(1) as usize);
        }
        match classic(self)? {
            -1 => Ok(0),
            length => usize::try_from(length).map_err(|_| Fault::NegativeLength(length)),
        }
    }

    fn charge(&mut self, elements: usize) -> Result<(), Fault> {
        self.elements = self.elements.saturating_add(elements);
        if self.elements <= MAX_ELEMENTS { Ok(()) } else { Err(Fault::TooManyElements) }
    }

    fn varint(&mut self) -> Result<u32, Fault> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.take()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| Fault::LongVarint);
            }
        }
        Err(Fault::LongVarint)
    }

    fn int16(&mut self) -> Result<i32, Fault> {
        Ok(i16::from_be_bytes(self.take()?).into())
    }

    fn int32(&mut self) -> Result<i32, Fault> {
        Ok(i32::from_be_bytes(self.take()?))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(self.truncated(N))?;
        self.rest = rest;
        Ok(*taken)
    }

    fn skip(&mut self, bytes: usize) -> Result<(), Fault> {
        self.rest = self.rest.get(bytes..).ok_or(self.truncated(bytes))?;
        Ok(())
    }

    fn truncated(&self, needed: usize) -> Fault {
        Fault::Truncated { needed, left: self.rest.len() }
    }
}
