//! A file whose checksum holds, but whose numbers no log could have, counts as damaged.

use std::path::Path;

use skidway_storage::{Durability, Error, Format, Offset};

use crate::machine::root;
use crate::single::{NAME, Single, batch};

/// Puts `value` at a place in the body of a file's envelope, and seals that again.
fn forge(single: &Single, path: &Path, at: usize, value: i64) {
    single.edit(path, |bytes| {
        let word = |at: usize| u32::from_be_bytes(*bytes[at..].first_chunk().unwrap());
        let format = Format { magic: *bytes.first_chunk().unwrap(), version: word(8) };
        let mut body = bytes[20..][..word(12) as usize].to_vec();
        body[at..][..8].copy_from_slice(&value.to_be_bytes());
        let sealed = format.seal(&body);
        bytes[..sealed.len()].copy_from_slice(&sealed);
    });
}

fn three_batches() -> Single {
    let mut single = Single::new(1, |_| ());
    single.fill(0..3, 100);
    single
}

#[test]
fn an_impossible_checkpoint_is_passed_over() {
    for (field, at, value) in [
        ("sequence", 0, -1),
        ("end offset", 44, i64::MAX),
        ("base offset", 64, 100),
        ("base offset", 64, i64::MIN),
        ("last indexed position", 128, 1 << 20),
        ("length of an index", 144, 1 << 52),
        ("start of an epoch", 188, 4),
    ] {
        let mut single = three_batches();
        single.stop();
        let path = root(0).join(NAME).join("checkpoint-1.skidway");
        forge(&single, &path, at, value);
        let forged = single.machine.disk.contents(&path);
        single.start().unwrap();
        assert_eq!(single.append(batch(3, 100), Durability::Synced), Offset(3), "{field}");
        assert_eq!(single.read_all().len(), 4, "{field}");
        single.stop();
        // Had it been taken, the next would have gone to the other file.
        assert!(single.machine.disk.contents(&path) != forged, "{field}");
    }
}

#[test]
fn an_impossible_identity_or_journal_is_refused() {
    let identity = root(0).join(NAME).join("identity.skidway");
    let journal = root(0).join("journal-0.skidway");
    for (field, file, at, value) in [
        ("start", &identity, 28, i64::MAX),
        ("first segment", &identity, 36, -1),
        ("swaps", &identity, 76, -1),
        ("ring size", &journal, 8, -4096),
        ("oldest frame", &journal, 16, -4096),
        ("bytes ever written", &journal, 24, 1),
    ] {
        let mut single = three_batches();
        single.cut_power();
        forge(&single, file, at, value);
        assert!(
            matches!(single.start(), Err(Error::Damaged { path, .. }) if path == *file),
            "{field}"
        );
    }
}
