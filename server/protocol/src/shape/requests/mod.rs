//! The body of each served request, over the versions that are served.

mod admin;
mod cluster;
mod groups;
mod records;
mod security;
mod transactions;

pub(crate) use self::admin::*;
pub(crate) use self::cluster::*;
pub(crate) use self::groups::*;
pub(crate) use self::records::*;
pub(crate) use self::security::*;
pub(crate) use self::transactions::*;
use super::Shape::{self, Array, Blob, Fixed, Optional, Struct, Text};
use super::field;

const BOOL: Shape = Fixed(1);
const INT8: Shape = Fixed(1);
const INT16: Shape = Fixed(2);
const INT32: Shape = Fixed(4);
const INT64: Shape = Fixed(8);
const FLOAT64: Shape = Fixed(8);
const UUID: Shape = Fixed(16);

/// A topic's name, and some of its partitions.
const TOPIC_PARTITIONS: Shape = Struct(&[field("name", Text), field("partitions", Array(&INT32))]);
