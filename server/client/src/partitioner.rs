//! Where a keyed record goes.

/// The partition, of `count`, that Kafka's Java client picks for `key`.
pub fn partition_for_key(key: &[u8], count: usize) -> usize {
    (murmur2(key) & 0x7fff_ffff) as usize % count
}

/// MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    let scramble = |word: u32| word.wrapping_mul(0x5bd1_e995);

    let (words, tail) = bytes.as_chunks();
    let mut hash = SEED ^ bytes.len() as u32;
    for &word in words {
        let word = scramble(u32::from_le_bytes(word));
        hash = scramble(hash) ^ scramble(word ^ word >> 24);
    }
    if !tail.is_empty() {
        hash = scramble(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    }
    hash = scramble(hash ^ hash >> 13);
    hash ^ hash >> 15
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_hash_and_land_as_in_the_java_client() {
        // From `Utils.murmur2` in kafka-clients 4.4.0.
        for (key, hash, partition) in [
            ("", 275646681, 2),
            ("a", -1563381124, 5),
            ("ab", 316155434, 0),
            ("abc", 479470107, 4),
            ("abcd", -1323649548, 5),
            ("foobar", -790332482, 0),
            ("a-little-bit-long-string", -985981536, 1),
            ("ключ", 2122343024, 4),
        ] {
            assert_eq!(murmur2(key.as_bytes()) as i32, hash, "{key:?}");
            assert_eq!(partition_for_key(key.as_bytes(), 7), partition, "{key:?}");
        }
    }
}
