//! Looks for a sound batch among damaged bytes. No CRC covers a batch's length, so one that seems
//! to reach the end of its file may be hiding others.

use std::fs::File;
use std::io;
use std::ops::{ControlFlow, Range, RangeInclusive};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use skidway_storage::batch::{Batch, HEADER_BYTES, Header};
use skidway_storage::{LeaderEpoch, MAX_BATCH_BYTES, Offset};

use super::segments::{MAX_SEGMENT_SPAN, Segment};
use super::text;

const WINDOW_BYTES: u64 = 1 << 20;
const MAGIC_AT: usize = 16;
const MAGIC: u8 = 2;

/// Whether a batch that starts at one of `offsets` may lie within `bytes`.
pub(super) fn may_hold_batch(
    file: &File,
    bytes: Range<u64>,
    offsets: RangeInclusive<Offset>,
) -> io::Result<bool> {
    Ok(visit_batches(file, bytes, offsets, |_| ControlFlow::Break(()))?.is_break())
}

/// The epoch and the end of a segment's last sound batch, whatever damage comes before it. If that
/// cannot be told, the epoch is later than any.
pub(crate) fn furthest_in(segment: &Segment) -> Result<Option<(LeaderEpoch, Offset)>> {
    let Segment { base, ref path, bytes, .. } = *segment;
    let (file, mut last) = (text::open(path)?.with_context(|| format!("{path:?} has gone"))?, None);
    let visited = visit_batches(&file, 0..bytes, base..=base + MAX_SEGMENT_SPAN, |header| {
        last = Some((header.leader_epoch, header.next_offset()));
        ControlFlow::Continue(())
    });
    Ok(match visited.with_context(|| format!("cannot read {path:?}"))? {
        ControlFlow::Continue(()) => last,
        ControlFlow::Break(()) => Some((LeaderEpoch(i32::MAX), last.map_or(base, |it| it.1))),
    })
}

/// It takes linear time: it also breaks off once the false candidates add up to more than all the bytes.
fn visit_batches(
    file: &File,
    bytes: Range<u64>,
    offsets: RangeInclusive<Offset>,
    mut visit: impl FnMut(&Header) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let (mut budget, mut visited_until) = (bytes.end.saturating_sub(bytes.start), bytes.start);
    for start in bytes.clone().step_by(WINDOW_BYTES as usize) {
        let window =
            read(file, start..bytes.end.min(start + WINDOW_BYTES + HEADER_BYTES as u64 - 1))?;
        let heads = (start..).zip(window.windows(HEADER_BYTES));
        for (position, head) in heads.filter(|(_, head)| head[MAGIC_AT] == MAGIC) {
            let Ok(header @ Header { base_offset, size, .. }) = Header::parse(head) else {
                continue;
            };
            let end = position + size as u64;
            let is_in_place = visited_until <= position && end <= bytes.end;
            if !offsets.contains(&base_offset) || size > MAX_BATCH_BYTES || !is_in_place {
                continue;
            }
            if Batch::parse(&read(file, position..end)?).and_then(|it| it.verify_crc()).is_ok() {
                visited_until = end;
                if visit(&header).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            } else if let Some(left) = budget.checked_sub(size as u64) {
                budget = left;
            } else {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

fn read(file: &File, bytes: Range<u64>) -> io::Result<Vec<u8>> {
    let mut buffer = vec![0; (bytes.end - bytes.start) as usize];
    file.read_exact_at(&mut buffer, bytes.start).map(|()| buffer)
}
