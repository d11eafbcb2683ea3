//! HDR histograms of the recent past.

use std::mem;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

/// A window covers between one and two of these.
pub(super) const PERIOD: Duration = Duration::from_secs(30);

/// Anything greater is recorded as this. In microseconds it is 19 hours.
const MAX_VALUE: u64 = 1 << 36;

/// It turns over when it is used, so an idle core has no timer for it.
#[derive(Default)]
pub(crate) struct Window {
    ends: Option<Instant>,
    current: Recent,
    previous: Recent,
}

/// A copy of a window, or the sum of several.
#[derive(Clone)]
pub(crate) struct Recent {
    values: Histogram<u32>,
    /// These two are since the start.
    pub(crate) sum: u64,
    pub(crate) count: u64,
}

impl Default for Recent {
    fn default() -> Self {
        // It grows to fit its greatest value: 512 bytes for each doubling.
        Self { values: Histogram::new(2).expect("two digits are allowed"), sum: 0, count: 0 }
    }
}

impl Recent {
    /// `None` if nothing was recorded lately.
    pub(crate) fn quantile(&self, quantile: f64) -> Option<u64> {
        (!self.values.is_empty()).then(|| self.values.value_at_quantile(quantile))
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.values.add(&other.values).expect("it grows to fit");
        self.sum = self.sum.wrapping_add(other.sum);
        self.count += other.count;
    }
}

impl Window {
    pub(crate) fn add(&mut self, now: Instant, value: u64) {
        self.turn(now);
        self.current.values.record(value.min(MAX_VALUE)).expect("it grows to fit");
        self.current.sum = self.current.sum.wrapping_add(value);
        self.current.count += 1;
    }

    pub(crate) fn add_micros(&mut self, now: Instant, took: Duration) {
        self.add(now, took.as_micros() as u64);
    }

    pub(crate) fn recent(&mut self, now: Instant) -> Recent {
        self.turn(now);
        let mut recent = self.current.clone();
        recent.merge(&self.previous);
        recent
    }

    fn turn(&mut self, now: Instant) {
        let ends = *self.ends.get_or_insert_with(|| now + PERIOD);
        if now < ends {
            return;
        }
        mem::swap(&mut self.current.values, &mut self.previous.values);
        self.current.values.reset();
        self.ends = Some(ends + PERIOD);
        if now >= ends + PERIOD {
            self.previous.values.reset();
            self.ends = Some(now + PERIOD);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_over_all_cores_to_within_a_hundredth() {
        let (mut cores, now) = ([Window::default(), Window::default()], Instant::now());
        for value in 1..=100_000 {
            cores[usize::from(value > 100)].add(now, value);
        }
        let mut merged = cores[0].recent(now);
        merged.merge(&cores[1].recent(now));
        for (quantile, exact) in [(0.0005, 50), (0.5, 50_000), (0.99, 99_000), (1.0, 100_000)] {
            let found = merged.quantile(quantile).unwrap();
            assert!(found.abs_diff(exact) <= exact / 100, "{quantile}: {found}");
        }
        assert_eq!((merged.count, merged.sum), (100_000, 5_000_050_000));
    }

    #[test]
    fn a_value_leaves_the_quantiles_after_two_periods_and_stays_in_the_totals() {
        let (mut window, start) = (Window::default(), Instant::now());
        window.add(start, 200);
        window.add(start + PERIOD, 7);
        assert_eq!(window.recent(start + PERIOD).quantile(1.0), Some(200));
        assert_eq!(window.recent(start + 2 * PERIOD).quantile(1.0), Some(7));
        window.add(start + 2 * PERIOD, 3);
        let idle = window.recent(start + 100 * PERIOD);
        assert_eq!((idle.quantile(1.0), idle.count, idle.sum), (None, 3, 210));
    }
}
