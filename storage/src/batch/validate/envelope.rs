//! The checks of a producer's batch that read no record.
//!
//! They run in Kafka's order, so that a batch with two faults gets the same error from both.

use bytes::Buf;

use super::{Rejection, Rules};
use crate::Offset;
use crate::batch::header::{self, LENGTH_AT, MAGIC, MAGIC_AT, PREFIX_BYTES};
use crate::batch::{Codec, Header, Malformed};

/// The least length in any of Kafka's formats, all of which keep length and magic in one place.
const MIN_LENGTH: i32 = 14;

/// Returns the header of the one batch in `bytes`. Part of a second one is ignored, as in Kafka.
pub(super) fn check(bytes: &[u8], rules: &Rules) -> Result<Header, Rejection> {
    let Some(batch) = first_of_any_format(bytes)? else {
        return Err(Rejection::invalid("a partition's records must hold one whole batch"));
    };
    if batch[MAGIC_AT] as i8 != MAGIC {
        return Err(Malformed::Magic(batch[MAGIC_AT] as i8).into());
    }
    let header = Header::decode(batch)?;
    if !rules.allow_zstd && header.known_codec()? == Codec::Zstd {
        let message = "zstd needs version 7 or later of Produce".into();
        return Err(Rejection::UnsupportedCodec { message });
    }
    if first_of_any_format(&bytes[batch.len()..])?.is_some() {
        return Err(Rejection::invalid("a partition's records must hold only one batch"));
    }
    if header.base_offset != Offset(0) {
        let base = header.base_offset;
        return Err(Rejection::invalid(format!("the base offset must be 0, not {base}")));
    }
    rules.check_size(header.size)?;
    header::verify_crc(header.crc, batch)?;
    header.check()?;

    let (count, offsets) = (header.record_count, header.next_offset().0);
    if i64::from(count) != offsets {
        let message = format!("the batch has {count} records but spans {offsets} offsets");
        return Err(Rejection::invalid(message));
    }
    if header.is_control() {
        return Err(Rejection::invalid("only a broker may write a control batch"));
    }
    if header.has_producer() && header.base_sequence < 0 {
        let (id, sequence) = (header.producer_id, header.base_sequence);
        return Err(Rejection::invalid(format!("producer {id} sent negative sequence {sequence}")));
    }
    Ok(header)
}

/// The batch at the start of `bytes`, if it is all there.
fn first_of_any_format(bytes: &[u8]) -> Result<Option<&[u8]>, Malformed> {
    let Some(mut length) = bytes.get(LENGTH_AT..PREFIX_BYTES) else { return Ok(None) };
    let length = length.get_i32();
    if length < MIN_LENGTH {
        return Err(Malformed::Length(length));
    }
    match bytes.get(MAGIC_AT).map(|&magic| magic as i8) {
        None | Some(0..=MAGIC) => Ok(bytes.get(..PREFIX_BYTES + length as usize)),
        Some(magic) => Err(Malformed::Magic(magic)),
    }
}
