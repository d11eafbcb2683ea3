//! Damages a log directory's files, and puts their checksums right to reach what lies behind those.

use std::path::PathBuf;

use bytes::Buf;
use skidway_storage::disk::{BLOCK_BYTES, Disk};
use skidway_storage::sim::Simulation;

use super::machine::{PARTITION, root};
use super::run;
use crate::input::Input;
use crate::mutate;

/// Of the envelope, as `docs/durability.md` has it.
const LENGTH_AT: usize = 12;
const CRC_AT: usize = 16;
const BODY_AT: usize = 20;

/// The worst that was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    None,
    /// To indexes and checkpoints, which follow from the records.
    Rebuildable,
    /// To one bit of any other file.
    Bit,
    Rot,
    /// A checksum was made to agree.
    Forgery,
}

pub(super) fn inflict(input: &mut Input, sim: &mut Simulation) -> Harm {
    let (disk, files) = (sim.disk(), files(sim));
    let mut worst = Harm::None;
    for _ in 0..input.pick(&[1, 1, 1, 2, 3, 4, 0]) {
        let path = &files[input.below(files.len())];
        let Some(before) = disk.contents(path) else { continue };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut bytes = before.clone();
        let is_forged = name.ends_with(".skidway") && input.flag();
        if name.starts_with("journal") {
            edit_journal(input, &mut bytes, is_forged);
        } else {
            let at = input.below(used_bytes(&bytes) + 1);
            mutate::edit(input, &mut bytes, at);
            if is_forged {
                let body_bytes = bytes.len().saturating_sub(BODY_AT);
                seal_envelope(&mut bytes, body_bytes);
            }
        }
        let bytes = Some(bytes).filter(|_| !input.one_in(16));
        worst = worst.max(match &bytes {
            Some(_) if is_forged => Harm::Forgery,
            _ if name.ends_with("index") || name.starts_with("checkpoint") => Harm::Rebuildable,
            Some(bytes) if worst == Harm::None && differ_in_one_bit(&before, bytes) => Harm::Bit,
            _ => Harm::Rot,
        });
        disk.tamper(path, bytes).unwrap();
    }
    worst
}

/// The journal is named as often as a few of the partition's many files together.
fn files(sim: &mut Simulation) -> Vec<PathBuf> {
    let (disk, dir) = (sim.disk(), root().join(PARTITION));
    run(sim, async move {
        let mut names = disk.list(&dir).await.unwrap();
        names.sort();
        let journal = std::iter::repeat_n(root().join("journal-0.skidway"), 3);
        journal.chain(names.iter().rev().map(|name| dir.join(name))).collect()
    })
}

/// Aims at the start of a block, since the rest is padding.
fn edit_journal(input: &mut Input, bytes: &mut Vec<u8>, is_forged: bool) {
    let block = input.below(used_bytes(bytes).div_ceil(BLOCK_BYTES)) * BLOCK_BYTES;
    let end = bytes.len().min(block + BLOCK_BYTES);
    let at = block + input.below(used_bytes(&bytes[block..end]) + 1);
    mutate::edit(input, bytes, at);
    match bytes.get_mut(block..).filter(|_| is_forged) {
        Some(header) if block == 0 => seal_envelope(header, 4 * size_of::<u64>()),
        Some(frame) => _ = seal_frame(frame),
        None => {}
    }
}

fn seal_envelope(bytes: &mut [u8], body_bytes: usize) {
    mutate::overwrite(bytes, LENGTH_AT, &(body_bytes as u32).to_be_bytes());
    if let Some(body) = bytes.get(BODY_AT..BODY_AT + body_bytes) {
        let crc = crc32c::crc32c_append(crc32c::crc32c(&bytes[..CRC_AT]), body);
        mutate::overwrite(bytes, CRC_AT, &crc.to_be_bytes());
    }
}

fn seal_frame(frame: &mut [u8]) -> Option<()> {
    let len = frame.get(4..8)?.get_u32() as usize;
    let crc = crc32c::crc32c(frame.get(4..len)?);
    mutate::overwrite(frame, 0, &crc.to_be_bytes());
    Some(())
}

/// Up to the zeros at the end, in whole words.
fn used_bytes(bytes: &[u8]) -> usize {
    let is_used = |word: &[u8]| word != [0; 64];
    bytes.chunks(64).rposition(is_used).map_or(0, |last| (last + 1) * 64).min(bytes.len())
}

fn differ_in_one_bit(before: &[u8], after: &[u8]) -> bool {
    let flips = before.iter().zip(after).map(|(old, new)| (old ^ new).count_ones());
    before.len() == after.len() && flips.sum::<u32>() == 1
}
