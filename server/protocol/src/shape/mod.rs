//! The layout of each request as data, and a walk that checks a frame against it.
//!
//! kafka-protocol reserves an array as soon as it reads the count, so four bytes can ask for
//! hundreds of gigabytes. The walk reads the same lengths first, allocating nothing. A shape must
//! therefore mirror its decoder exactly, tagged fields included; the tests hold the two together.

pub(crate) mod requests;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use walk::walk;
pub use walk::{ELEMENT_BYTES, Fault, MAX_ELEMENTS, ShapeError};

/// Only what decides a value's length. Nulls and UTF-8 are left to the decoder.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Fixed(usize),
    Text,
    Blob,
    Array(&'static Shape),
    /// A byte, and the value only if that is 1.
    Optional(&'static Shape),
    /// Untagged fields in wire order. In flexible versions, tagged ones follow them.
    Struct(&'static [Field]),
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    name: &'static str,
    shape: Shape,
    since: i16,
    until: i16,
    tag: Option<u32>,
}

/// An untagged field that every version has.
const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, since: 0, until: i16::MAX, tag: None }
}

impl Field {
    const fn since(self, first_version: i16) -> Self {
        Self { since: first_version, ..self }
    }

    const fn until(self, last_version: i16) -> Self {
        Self { until: last_version, ..self }
    }

    const fn tag(self, tag: u32) -> Self {
        Self { tag: Some(tag), ..self }
    }

    fn is_in(&self, version: i16) -> bool {
        (self.since..=self.until).contains(&version)
    }
}
