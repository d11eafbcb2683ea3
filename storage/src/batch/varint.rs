//! Zigzag integers, seven bits a byte with the low bits first, and byte strings prefixed by one.
//!
//! A reader advances its slice. Like Kafka's, it limits the bytes and drops any excess bits.

#[inline(always)]
pub(super) fn read_i32(bytes: &mut &[u8]) -> Option<i32> {
    let zigzag = read_unsigned::<5>(bytes)? as u32;
    Some((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
}

#[inline(always)]
pub(super) fn read_i64(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = read_unsigned::<10>(bytes)?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// A negative length stands for null, which is `Some(None)`.
#[inline(always)]
pub(super) fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(read_i32(bytes)?) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

#[inline(always)]
fn read_unsigned<const MAX_BYTES: usize>(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for index in 0..MAX_BYTES {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub(super) fn write(out: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub(super) fn write_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    write(out, length(bytes));
    out.extend_from_slice(bytes.unwrap_or_default());
}

/// How many bytes [`write`] takes.
pub(super) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

/// How many bytes [`write_bytes`] takes.
pub(super) fn size_of_bytes(bytes: Option<&[u8]>) -> usize {
    size(length(bytes)) + bytes.map_or(0, <[u8]>::len)
}

fn length(bytes: Option<&[u8]>) -> i64 {
    bytes.map_or(-1, |bytes| bytes.len() as i64)
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}
