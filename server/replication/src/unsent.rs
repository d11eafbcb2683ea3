//! Bytes on their way into a socket, a client's or another node's, a vectored write at a time.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

/// The kernel copies all that it takes before it returns, and the core does nothing else meanwhile.
const WRITE_BYTES: usize = 256 << 10;

/// The kernel takes 1,024.
const WRITE_PIECES: usize = 512;

#[derive(Debug, Default)]
pub struct Unsent {
    /// None is empty.
    pieces: VecDeque<Bytes>,
    bytes: usize,
}

impl Unsent {
    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// As much as one write should be given.
    pub fn front(&self) -> Vec<IoSlice<'_>> {
        let mut room = WRITE_BYTES;
        let slices = self.pieces.iter().take(WRITE_PIECES).map_while(|piece| {
            let len = piece.len().min(room);
            room -= len;
            (len > 0).then(|| IoSlice::new(&piece[..len]))
        });
        slices.collect()
    }

    /// Lets go of what a write took.
    pub fn advance(&mut self, mut count: usize) {
        self.bytes -= count;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= count) {
            count -= piece.len();
        }
        if let Some(piece) = self.pieces.front_mut() {
            piece.advance(count);
        }
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> {
        self.pieces.into_iter()
    }
}

impl Extend<Bytes> for Unsent {
    fn extend<T: IntoIterator<Item = Bytes>>(&mut self, pieces: T) {
        let pieces = pieces.into_iter().filter(|piece| !piece.is_empty());
        self.pieces.extend(pieces.inspect(|piece| self.bytes += piece.len()));
    }
}

impl FromIterator<Bytes> for Unsent {
    fn from_iter<T: IntoIterator<Item = Bytes>>(pieces: T) -> Self {
        let mut unsent = Self::default();
        unsent.extend(pieces);
        unsent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_writes_send_every_byte_once_and_none_is_offered_too_much() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let longest = [3, 100, 2 * WRITE_BYTES][seed as usize % 3];
            let pieces = (0..(4 * WRITE_BYTES / longest).min(2000))
                .map(|_| Bytes::from(vec![random.u8(..); random.usize(..longest)]));
            let pieces = Vec::from_iter(pieces);
            let (wanted, mut unsent, mut sent) =
                (pieces.concat(), Unsent::from_iter(pieces), vec![]);
            while !unsent.is_empty() {
                let front = Vec::from_iter(unsent.front().iter().map(|slice| slice.to_vec()));
                let offered = front.concat();
                assert!(front.len() <= WRITE_PIECES && offered.len() <= WRITE_BYTES, "seed {seed}");
                let taken = random.usize(1..=offered.len());
                sent.extend_from_slice(&offered[..taken]);
                unsent.advance(taken);
            }
            assert!(sent == wanted, "seed {seed}");
        }
    }
}
