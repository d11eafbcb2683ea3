//! Finds the highest rate that passes a test, given the most that the broker can take at all.

use anyhow::Result;

/// Each halves the range, on a logarithmic scale.
pub(super) const STEPS: usize = 7;
/// The search looks no lower than this share of the most.
const RANGE: f64 = 256.0;

/// The answer is within 5% of the true limit, and is one of the rates tried.
pub(super) fn highest_passing(
    most: f64,
    mut passes: impl FnMut(u64) -> Result<bool>,
) -> Result<Option<u64>> {
    let (mut low, mut high, mut best) = (most / RANGE, most, None);
    for _ in 0..STEPS {
        let middle = (low * high).sqrt();
        let rate = (middle as u64).max(1);
        if passes(rate)? {
            (low, best) = (middle, Some(rate));
        } else {
            high = middle;
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_comes_within_five_percent_from_below_or_finds_nothing() {
        let search = |limit| highest_passing(1e6, |rate| Ok(rate <= limit)).unwrap();
        for limit in [5_000, 77_777, 500_000, 1_000_000] {
            let found = search(limit).unwrap();
            assert!((limit * 95 / 100..=limit).contains(&found), "{found} for {limit}");
        }
        assert_eq!(search(100), None);
    }
}
