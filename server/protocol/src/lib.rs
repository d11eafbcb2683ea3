//! Kafka's wire framing and request checks, with no I/O.
//!
//! A request passes through [`frame_size`], [`check`] and [`Checked::decode`]. Its response leaves
//! through [`encode`] or [`encode_fetch`] as a [`Reply`]. Whatever a client sends, decoding does not panic,
//! takes time linear in the frame, and allocates at most [`ELEMENT_BYTES`] for each of at most
//! [`MAX_ELEMENTS`] elements.
//!
//! To serve another API, describe its request in `shape/requests` and add a row in `api.rs`.

mod api;
mod decode;
mod frame;
mod list_offsets_v0;
mod reply;
mod shape;
mod throttle;

pub use api::{Request, advertised_apis, api_versions_fallback};
pub use decode::{Checked, DecodeError, Decoded, check, decode};
pub use frame::{FrameSizeError, SIZE_PREFIX_BYTES, frame_size};
pub use list_offsets_v0::encode_list_offsets_v0;
pub use reply::{EncodeError, EncodedList, Reply, encode, encode_fetch};
pub use shape::{ELEMENT_BYTES, Fault, MAX_ELEMENTS, ShapeError};
pub use throttle::Preamble;

/// An error from kafka-protocol, which gives them no type of their own.
type Cause = Box<dyn std::error::Error + Send + Sync>;
