//! Whatever the shape check accepts, the decoder reads alike and within the memory that was counted.

use std::sync::LazyLock;

use bytes::{BufMut, Bytes};
use skidway_protocol::{
    DecodeError, ELEMENT_BYTES, Fault, MAX_ELEMENTS, ShapeError, advertised_apis, check, decode,
};

use crate::input::Input;
use crate::{Outcome, mutate, with_peak};

/// For an error of the decoder's, and its backtrace.
const ERROR_BYTES: usize = 16 << 10;

const MAX_REPAIRS: usize = 40;

/// A longer field is taken for one whose length is wrong.
const MAX_PADDING_BYTES: usize = 600;

/// Each key, with its newest version.
static APIS: LazyLock<Vec<(i16, i16)>> =
    LazyLock::new(|| advertised_apis().iter().map(|api| (api.api_key, api.max_version)).collect());

pub fn requests(bytes: &[u8]) -> Outcome {
    let mut input = Input::new(bytes);
    let (key, newest) = input.pick(&APIS);
    let version = input.below(newest as usize + 2) as i16;
    let (is_raw, cut) = (input.one_in(4), input.below(1 << 16));
    let mut frame = Vec::new();
    frame.put_i16(key);
    frame.put_i16(version);
    frame.put_i32(7);
    frame.put_slice(input.rest());
    let ends_with_request = !is_raw && repair(&mut frame);

    // A slice of a shared buffer, as in the broker.
    let padded = Bytes::from([&frame[..], b"\xff\x80 left over"].concat());
    let frame = padded.slice(..frame.len());
    let (checked, peak) = with_peak(|| check(frame.clone()));
    assert_eq!(peak, 0, "the check allocated");
    let Ok(checked) = checked else { return Outcome::Refused };
    let elements = checked.elements;
    assert!(elements <= MAX_ELEMENTS);
    if ends_with_request {
        assert!(check(frame.slice(..cut % frame.len())).is_err(), "part of a request passed");
    }

    // With debug assertions, this also requires the decoder to end where the check did.
    let (decoded, peak) = with_peak(|| checked.decode());
    let fixed = if decoded.is_ok() { ELEMENT_BYTES } else { ERROR_BYTES };
    assert!(peak <= fixed + elements * ELEMENT_BYTES, "{peak} bytes for {elements} elements");
    let Ok(decoded) = decoded else { return Outcome::Refused };
    let header = &decoded.header;
    assert_eq!(
        (decoded.api as i16, header.request_api_version, header.correlation_id),
        (key, version, 7)
    );
    let again = decode(padded).expect("bytes after a request are ignored");
    // A quota may be NaN, which equals nothing.
    assert!(again.request == decoded.request || format!("{again:?}") == format!("{decoded:?}"));
    Outcome::Accepted
}

/// Mends each fault that the check names. True if the frame then ends where its request does.
fn repair(frame: &mut Vec<u8>) -> bool {
    let mut was_padded = false;
    for _ in 0..MAX_REPAIRS {
        let Err(DecodeError::Shape { source, .. }) = check(Bytes::copy_from_slice(frame)) else {
            return was_padded;
        };
        let ShapeError { position, fault, .. } = source;
        was_padded = false;
        match fault {
            Fault::Truncated { needed: needed @ ..=MAX_PADDING_BYTES, .. } => {
                // As a varint, 1 is an empty text or array, where 0 would be a null.
                frame.resize(position + needed, u8::from(needed == 1 && position % 2 == 0));
                was_padded = true;
            }
            _ => {
                // The fixed part of the header stays.
                let at = position.saturating_sub(4).max(8);
                mutate::overwrite(frame, at, &[0, 0, 0, 1][at + 4 - position..]);
            }
        }
    }
    false
}
