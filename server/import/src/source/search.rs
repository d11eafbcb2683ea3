//! Looks for a sound batch among damaged bytes. No CRC covers a batch's length, so one that seems
//! to reach the end of its file may be hiding others.

use std::fs::File;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;

use skidway_storage::batch::{Batch, HEADER_BYTES, Header};
use skidway_storage::{MAX_BATCH_BYTES, Offset};

const WINDOW_BYTES: u64 = 1 << 20;
const MAGIC_AT: usize = 16;
const MAGIC: u8 = 2;

/// Whether a batch that starts at one of `offsets` may lie within `bytes`.
///
/// It takes linear time: once the false candidates add up to more than all the bytes, it says yes.
pub(super) fn may_hold_batch(
    file: &File,
    bytes: Range<u64>,
    offsets: RangeInclusive<Offset>,
) -> io::Result<bool> {
    let mut budget = bytes.end.saturating_sub(bytes.start);
    for start in bytes.clone().step_by(WINDOW_BYTES as usize) {
        let window =
            read(file, start..bytes.end.min(start + WINDOW_BYTES + HEADER_BYTES as u64 - 1))?;
        let heads = (start..).zip(window.windows(HEADER_BYTES));
        for (position, head) in heads.filter(|(_, head)| head[MAGIC_AT] == MAGIC) {
            let Ok(Header { base_offset, size, .. }) = Header::parse(head) else { continue };
            let end = position + size as u64;
            if !offsets.contains(&base_offset) || size > MAX_BATCH_BYTES || end > bytes.end {
                continue;
            }
            let Some(left) = budget.checked_sub(size as u64) else { return Ok(true) };
            budget = left;
            if Batch::parse(&read(file, position..end)?).and_then(|it| it.verify_crc()).is_ok() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn read(file: &File, bytes: Range<u64>) -> io::Result<Vec<u8>> {
    let mut buffer = vec![0; (bytes.end - bytes.start) as usize];
    file.read_exact_at(&mut buffer, bytes.start).map(|()| buffer)
}
