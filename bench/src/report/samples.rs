//! Repeated measurements of one figure, and how a figure is written.

use std::fmt;

/// Displays as `median (least–most)`.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    rising: Vec<f64>,
}

impl Samples {
    /// Ignores what is not finite, such as a cost per byte when there were no bytes.
    pub fn add(&mut self, sample: f64) {
        if sample.is_finite() {
            self.rising.insert(self.rising.partition_point(|&other| other < sample), sample);
        }
    }

    pub fn median(&self) -> Option<f64> {
        let count = self.rising.len();
        Some(self.rising.get(count / 2)?.midpoint(self.rising[(count - 1) / 2]))
    }

    /// The least and the most.
    pub fn range(&self) -> Option<(f64, f64)> {
        Some((*self.rising.first()?, *self.rising.last()?))
    }

    /// Of the medians.
    pub fn ratio_to(&self, other: &Self) -> Option<f64> {
        Some(self.median()? / other.median()?).filter(|ratio| ratio.is_finite())
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut samples = Self::default();
        values.into_iter().for_each(|value| samples.add(value));
        samples
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&super::Cell::from(self).to_string())
    }
}

/// About three significant digits, which is all that repeats of a benchmark agree on.
pub fn rounded(value: f64) -> String {
    // Each bound is where rounding would carry into another digit.
    match value.abs() {
        0.0 => "0".to_owned(),
        _ if value < 0.0 => format!("-{}", rounded(-value)),
        size @ ..0.0995 => format!("{value:.*}", (1.0 - size.log10().floor()) as usize),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..99_999.5 => grouped(value.round() as u64),
        ..999_500.0 => format!("{:.0}k", value / 1e3),
        size if size.is_finite() => format!("{}M", rounded(value / 1e6)),
        _ => value.to_string(),
    }
}

pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
