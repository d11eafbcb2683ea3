//! A fuzzer's bytes, read as choices. After the last they are all zero, which is the tamest choice.

pub(crate) struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub(crate) fn flag(&mut self) -> bool {
        self.one_in(2)
    }

    pub(crate) fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == cases - 1
    }

    /// Takes only as many bytes as `end` needs. Zero if that is zero.
    pub(crate) fn below(&mut self, end: usize) -> usize {
        let width = (usize::BITS - end.saturating_sub(1).leading_zeros()).div_ceil(8);
        (0..width).fold(0, |number, _| number << 8 | usize::from(self.byte())) % end.max(1)
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// One at or near the edge of some width.
    pub(crate) fn number(&mut self) -> i64 {
        let edge = self.pick(&[0, 1 << 7, 1 << 12, 1 << 15, 1 << 31, 1 << 32, 1 << 62, i64::MIN]);
        edge.wrapping_add(self.byte().cast_signed().into())
    }

    pub(crate) fn bytes(&mut self, max: usize) -> &'a [u8] {
        let len = self.below(max + 1).min(self.0.len());
        self.0.split_off(..len).expect("that many are left")
    }

    pub(crate) fn text(&mut self, max_bytes: usize) -> String {
        String::from_utf8_lossy(self.bytes(max_bytes)).into_owned()
    }

    pub(crate) fn rest(self) -> &'a [u8] {
        self.0
    }
}
