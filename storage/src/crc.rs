//! CRC-32C, which guards every batch and every file of our own.

use crc_fast::{CrcAlgorithm, Digest};

pub(crate) fn of(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// Of some bytes whose CRC is `crc`, followed by `more`.
pub(crate) fn extended(crc: u32, more: &[u8]) -> u32 {
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, u64::from(!crc));
    digest.update(more);
    digest.finalize() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_another_implementation_at_every_length_and_alignment() {
        let mut bytes = vec![0; 5000];
        fastrand::Rng::with_seed(0).fill(&mut bytes);
        for end in 0..bytes.len() {
            let (head, rest) = bytes[..end].split_at(end / 7);
            assert_eq!(of(rest), crc32c::crc32c(rest), "{end}");
            assert_eq!(extended(of(head), rest), crc32c::crc32c(&bytes[..end]), "{end}");
        }
    }
}
