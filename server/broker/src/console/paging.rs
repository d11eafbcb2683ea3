//! Lists leave a page at a time, and only that page's rows are looked up on the cores.

use serde::Serialize;

const PAGE_ROWS: usize = 50;

#[derive(Serialize)]
pub(super) struct Page<Row> {
    pub(super) rows: Vec<Row>,
    /// From 1.
    number: usize,
    pages: usize,
    skipped: usize,
    total: usize,
}

impl<Row> Page<Row> {
    /// A list may have shrunk since its page was chosen, so a number past the end gives the last.
    pub(super) fn of(
        all: impl IntoIterator<Item = Row, IntoIter: ExactSizeIterator>,
        number: Option<usize>,
    ) -> Self {
        let all = all.into_iter();
        let (total, pages) = (all.len(), all.len().div_ceil(PAGE_ROWS).max(1));
        let number = number.unwrap_or(1).clamp(1, pages);
        let skipped = (number - 1) * PAGE_ROWS;
        Self { rows: all.skip(skipped).take(PAGE_ROWS).collect(), number, pages, skipped, total }
    }

    pub(super) fn with_rows<Shown>(self, rows: Vec<Shown>) -> Page<Shown> {
        let Self { number, pages, skipped, total, .. } = self;
        Page { rows, number, pages, skipped, total }
    }

    pub(super) fn map<Shown>(mut self, show: impl FnMut(Row) -> Shown) -> Page<Shown> {
        let rows = self.rows.drain(..).map(show).collect();
        self.with_rows(rows)
    }
}
