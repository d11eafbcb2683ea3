//! Zstandard: any number of frames, end to end.

use std::cell::Cell;
use std::io;

use zstd::zstd_safe::{self, CParameter, DCtx, DParameter, InBuffer, OutBuffer};

use super::scratch::{STEP_BYTES, Scratch};
use super::{MAX_KEPT_BYTES, cut_short};

/// A window of 128 MiB: what the highest level asks for, and the most that consumers accept.
const MAX_WINDOW_LOG: u32 = 27;

/// Higher levels keep this one's window of 8 MiB. With their own, an encoder takes up to 650 MB.
const ULTRA_ABOVE_LEVEL: i32 = 19;
const ULTRA_WINDOW_LOG: u32 = 23;

thread_local! {
    /// Always between frames: a decoder that failed is not put back.
    pub(super) static DECODER: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(super) fn inflate(input: &[u8], out: &mut Scratch) -> io::Result<()> {
    let mut decoder = DECODER.take().map_or_else(new_decoder, Ok)?;
    let mut input = InBuffer::around(input);
    let mut in_frame = false;
    while in_frame || input.pos() < input.src.len() {
        let read_before = input.pos();
        let written = out.fill(STEP_BYTES, |room| {
            let mut room = OutBuffer::around(room);
            in_frame = decoder.decompress_stream(&mut room, &mut input).map_err(error)? != 0;
            Ok(room.pos())
        })?;
        if in_frame && written == 0 && input.pos() == read_before {
            return Err(cut_short());
        }
    }
    if decoder.sizeof() <= MAX_KEPT_BYTES {
        DECODER.set(Some(decoder));
    }
    Ok(())
}

fn new_decoder() -> io::Result<DCtx<'static>> {
    let mut decoder = DCtx::create();
    decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(error)?;
    Ok(decoder)
}

pub(super) fn compress(records: &[u8], level: i32, out: &mut Vec<u8>) -> io::Result<()> {
    let mut encoder = zstd::bulk::Compressor::new(level)?;
    if level > ULTRA_ABOVE_LEVEL {
        encoder.set_parameter(CParameter::WindowLog(ULTRA_WINDOW_LOG))?;
    }
    out.extend_from_slice(&encoder.compress(records)?);
    Ok(())
}

fn error(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}
