//! The start of every file of our own. Its layout is the same in all format versions.
//!
//! ```text
//! 0 magic   8 format version u32   12 body length u32   16 CRC-32C of 0..16 and the body   20 body
//! ```

use std::io::Read;
use std::path::Path;

use bytes::{Buf, BufMut};

use crate::{BytePosition, Error, Result, crc};

const VERSION_AT: usize = 8;
const CRC_AT: usize = 16;
const BODY_AT: usize = 20;

pub struct Format {
    pub magic: [u8; 8],
    pub version: u32,
}

impl Format {
    pub fn seal(&self, body: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(BODY_AT + body.len());
        bytes.put_slice(&self.magic);
        bytes.put_u32(self.version);
        bytes.put_u32(body.len().try_into().expect("a body is under 4 GiB"));
        bytes.put_u32(crc::extended(crc::of(&bytes), body));
        bytes.put_slice(body);
        bytes
    }

    /// Checks the envelope at the start of `bytes`, which came from `path`, and decodes its body.
    pub fn open<T>(
        &self,
        path: &Path,
        bytes: &[u8],
        decode: impl FnOnce(&mut &[u8]) -> Option<T>,
    ) -> Result<T> {
        self.open_by_version(path, bytes, |body, _| decode(body))
    }

    /// Reads a body only if its version is newer, since that may be a flipped bit.
    pub(crate) fn refuse_newer(&self, path: &Path, mut file: impl Read) -> Result<()> {
        let mut bytes = vec![0; BODY_AT];
        if file.read_exact(&mut bytes).is_err() {
            return Ok(());
        }
        let mut fields = &bytes[VERSION_AT..];
        let (version, len) = (fields.get_u32(), fields.get_u32());
        if version <= self.version || file.take(len.into()).read_to_end(&mut bytes).is_err() {
            return Ok(());
        }
        match self.open(path, &bytes, |_| Some(())) {
            Err(newer @ Error::NewerFormat { .. }) => Err(newer),
            _ => Ok(()),
        }
    }

    /// For a format whose body has changed.
    pub(crate) fn open_by_version<T>(
        &self,
        path: &Path,
        bytes: &[u8],
        decode: impl FnOnce(&mut &[u8], u32) -> Option<T>,
    ) -> Result<T> {
        let damaged = |cause| Error::damaged(path, BytePosition(0), cause);
        let too_short = || damaged("it is missing or cut short");
        let (head, rest) = bytes.split_at_checked(BODY_AT).ok_or_else(too_short)?;
        let mut fields = head.strip_prefix(&self.magic).ok_or_else(|| damaged("wrong magic"))?;
        let (version, len, crc) = (fields.get_u32(), fields.get_u32(), fields.get_u32());
        let mut body = rest.get(..len as usize).ok_or_else(too_short)?;
        if crc != crc::extended(crc::of(&head[..CRC_AT]), body) {
            return Err(damaged("its checksum does not match"));
        }
        if version > self.version {
            return Err(Error::NewerFormat { path: path.to_owned(), version });
        }
        decode(&mut body, version)
            .filter(|_| body.is_empty())
            .ok_or_else(|| damaged("it is malformed"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { magic: *b"SKIDTEST", version: 1 };

    fn open(bytes: &[u8]) -> Result<u64> {
        FORMAT.open(Path::new("file"), bytes, |body| body.try_get_u64().ok())
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let sealed = FORMAT.seal(&7u64.to_be_bytes());
        assert_eq!(open(&sealed).unwrap(), 7);
        for bit in 0..sealed.len() * 8 {
            let mut flipped = sealed.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(matches!(open(&flipped), Err(Error::Damaged { .. })), "bit {bit}");
            assert!(FORMAT.refuse_newer(Path::new("file"), &flipped[..]).is_ok(), "bit {bit}");
            assert!(matches!(open(&sealed[..bit / 8]), Err(Error::Damaged { .. })));
        }
    }

    #[test]
    fn a_newer_version_is_told_from_damage() {
        let newer = Format { version: 2, ..FORMAT }.seal(b"anything at all");
        assert!(matches!(open(&newer), Err(Error::NewerFormat { version: 2, .. })));
        let refused = FORMAT.refuse_newer(Path::new("file"), &newer[..]);
        assert!(matches!(refused, Err(Error::NewerFormat { version: 2, .. })));
    }
}
