//! The ways in which valid bytes are damaged.

use crate::input::Input;

/// Makes up to three edits, and half the time none. Tells whether anything changed.
pub(crate) fn perhaps(input: &mut Input, bytes: &mut Vec<u8>) -> bool {
    let before = bytes.clone();
    for _ in 0..input.pick(&[0, 0, 0, 1, 2, 3]) {
        let at = input.below(bytes.len());
        edit(input, bytes, at);
    }
    *bytes != before
}

pub(crate) fn edit(input: &mut Input, bytes: &mut Vec<u8>, at: usize) {
    let at = at.min(bytes.len());
    let left = bytes.len() - at;
    match input.below(10) {
        0 | 1 => _ = bytes.get_mut(at).map(|byte| *byte ^= 1 << input.below(8)),
        2 => overwrite(bytes, at, &input.number().to_be_bytes()),
        3 => overwrite(bytes, at, &(input.number() as i32).to_be_bytes()),
        4 => overwrite(bytes, at, input.bytes(16)),
        5 => overwrite(bytes, at, &vec![0; input.below(left.min(4096) + 1)]),
        6 => {
            let from = input.below(bytes.len());
            let copied = bytes[from..][..input.below(bytes.len() - from + 1)].to_vec();
            overwrite(bytes, at, &copied);
        }
        7 => _ = bytes.splice(at..at, input.bytes(64).iter().copied()),
        8 => _ = bytes.drain(at..at + input.below(left.min(64) + 1)),
        _ => bytes.truncate(at),
    }
}

/// As much of `patch` as fits.
pub(crate) fn overwrite(bytes: &mut [u8], at: usize, patch: &[u8]) {
    bytes.iter_mut().skip(at).zip(patch).for_each(|(old, new)| *old = *new);
}
