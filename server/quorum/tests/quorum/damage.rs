//! Damaged files are refused, or the damage missed all that matters. They never give another image.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use skidway_cluster::Image;
use skidway_quorum::{Quorum, StartError};

use crate::files::*;
use crate::node::*;

const PAGE_BYTES: usize = 4096;

#[track_caller]
fn assert_damaged(error: &StartError, name: &str) {
    assert!(matches!(error, StartError::Damaged { .. }), "{error:?}");
    assert!(causes(error).contains(name), "{}", causes(error));
}

/// The image, and the database as a kill and as a clean stop leave it.
fn stopped_both_ways(dir: &Path) -> (Arc<Image>, [Vec<u8>; 2]) {
    let quorum = start(dir);
    create(&quorum, "orders", 100).unwrap();
    allocate(&quorum).unwrap();
    create(&quorum, "latest", 1).unwrap();
    let killed = fs::read(file(dir, DATABASE)).unwrap();
    quorum.shutdown().unwrap();
    (quorum.image(), [killed, fs::read(file(dir, DATABASE)).unwrap()])
}

#[test]
fn a_missing_file_is_refused_whether_or_not_a_cluster_is_named() {
    for name in [IDENTITY, DATABASE] {
        let (dir, cluster_id) = used_directory();
        fs::remove_file(file(&dir, name)).unwrap();
        for named in [Some(cluster_id), None] {
            assert_damaged(&refusal(&dir, named), &format!("{name} is missing"));
        }
    }
}

#[test]
fn a_file_that_is_emptied_or_cut_short_or_overwritten_is_refused() {
    for name in [IDENTITY, DATABASE] {
        let (dir, _) = used_directory();
        let whole = fs::read(file(&dir, name)).unwrap();
        let len = whole.len();
        for damaged in [&[], &whole[..12], &whole[..len / 2], &vec![0; len], &vec![b'x'; len]] {
            fs::write(file(&dir, name), damaged).unwrap();
            assert_damaged(&refusal(&dir, None), name);
        }
    }
}

#[test]
fn damage_to_the_last_commit_is_not_taken_for_a_torn_write() {
    let dir = scratch();
    let (_, databases) = stopped_both_ways(dir.path());
    for mut bytes in databases {
        while let Some(at) = bytes.windows(6).position(|window| window == b"latest") {
            bytes[at] = b'L';
        }
        fs::write(file(&dir, DATABASE), bytes).unwrap();
        assert_damaged(&refusal(&dir, None), DATABASE);
    }
}

/// Flips each of `bits` in turn. A start must then be refused, or find the same image.
fn check_flips(mut bits: impl FnMut(&[u8]) -> Vec<usize>) {
    let dir = scratch();
    let (image, databases) = stopped_both_ways(dir.path());
    for whole in databases {
        let mut refusals = 0;
        for bit in bits(&whole) {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            fs::write(file(&dir, DATABASE), bytes).unwrap();
            match Quorum::start(options(&dir)) {
                Ok(quorum) => assert!(quorum.image() == image, "bit {bit} changes the image"),
                Err(error) => {
                    assert_damaged(&error, DATABASE);
                    refusals += 1;
                }
            }
        }
        assert!(refusals > 0);
    }
}

#[test]
fn a_flipped_bit_in_any_page_is_refused_or_harmless() {
    let seed = 1;
    println!("seed {seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    check_flips(|bytes| {
        let one_used_bit = |(number, page): (usize, &[u8])| {
            let last_used = page.iter().rposition(|&byte| byte != 0)?;
            Some(8 * (number * PAGE_BYTES + rng.usize(..=last_used)) + rng.usize(..8))
        };
        bytes.chunks(PAGE_BYTES).enumerate().filter_map(one_used_bit).collect()
    });
}

/// No checksum covers redb's magic number, or the byte after it that picks the current commit.
#[test]
fn a_flipped_bit_at_the_start_of_the_header_is_refused_or_harmless() {
    check_flips(|_| (0..80).collect());
}
