//! Tells a gain from noise. A drive's noise has long tails, so only the order of runs is tested.

use distrs::StudentsT;
use skidway_bench::report::Samples;

/// A smaller difference is not worth a departure from the defaults, however sure it is. Nor is a
/// figure predicted more closely.
pub(crate) const RESOLUTION: f64 = 0.03;

/// Of a challenger's costs against a base's. A cost is a logarithm, and lower is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Comparison {
    /// How much lower the challenger's median is.
    pub(crate) gain: f64,
    /// That noise alone would order the runs at least so much in the challenger's favour.
    pub(crate) chance: f64,
}

impl Comparison {
    /// Mann and Whitney's test, exactly. Ties count against the challenger.
    pub(crate) fn of(challenger: &[f64], base: &[f64]) -> Option<Self> {
        let median = |costs: &[f64]| Samples::from_iter(costs.iter().copied()).median();
        let gain = median(base)? - median(challenger)?;
        let losses = challenger.iter().map(|own| base.iter().filter(|&it| it <= own).count()).sum();
        Some(Self { gain, chance: chance_of_at_most(losses, challenger.len(), base.len()) })
    }

    pub(crate) fn shows_gain(self, greatest_chance: f64) -> bool {
        // One order in twenty must count as 0.05, whatever the rounding.
        self.gain >= RESOLUTION && self.chance <= greatest_chance + 1e-9
    }
}

/// The orders with each count of lost pairs are the coefficients of a Gaussian binomial.
fn chance_of_at_most(losses: usize, challengers: usize, bases: usize) -> f64 {
    let mut orders = vec![0.0; losses + 1];
    orders[0] = 1.0;
    let mut all = 1.0;
    for n in 1..=challengers {
        (bases + n..=losses).rev().for_each(|lost| orders[lost] -= orders[lost - bases - n]);
        (n..=losses).for_each(|lost| orders[lost] += orders[lost - n]);
        all = all * (bases + n) as f64 / n as f64;
    }
    orders.iter().sum::<f64>() / all
}

/// Where 19 of 20 further runs should fall, if the figure's logarithm is about normal.
/// `None` with fewer than three runs, or if any is zero.
pub(crate) fn spread(values: &[f64]) -> Option<(f64, f64)> {
    if values.len() < 3 || values.contains(&0.0) {
        return None;
    }
    let (count, logs) = (values.len() as f64, values.iter().map(|value| value.ln()));
    let mean = logs.clone().sum::<f64>() / count;
    let variance = logs.map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let reach = StudentsT::ppf(0.975, count - 1.0) * (variance * (1.0 + 1.0 / count)).sqrt();
    let reach = reach.max(RESOLUTION);
    Some(((mean - reach).exp(), (mean + reach).exp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chance_is_that_of_counting_every_order() {
        for (challengers, bases) in [(1, 4), (3, 3), (4, 7), (6, 2)] {
            let places = challengers + bases;
            let orders = (0u32..1 << places).filter(|it| it.count_ones() == challengers);
            let losses = Vec::from_iter(orders.map(|order| {
                let own = (0..places).filter(|place| order >> place & 1 == 1);
                own.map(|place| (!order & ((1 << place) - 1)).count_ones()).sum::<u32>()
            }));
            for most in 0..=challengers * bases {
                let share = losses.iter().filter(|&&it| it <= most).count() as f64;
                let chance = chance_of_at_most(most as usize, challengers as usize, bases as usize);
                assert!((chance - share / losses.len() as f64).abs() < 1e-12, "{most} of {places}");
            }
        }
    }

    #[test]
    fn a_gain_must_be_both_sure_and_worth_having() {
        let shows =
            |own: [f64; 3]| Comparison::of(&own, &[1.0, 1.01, 1.02]).unwrap().shows_gain(0.05);
        assert!(shows([0.5, 0.6, 0.7]));
        assert!(!shows([0.5, 0.6, 1.0]));
        assert!(!shows([0.99, 0.991, 0.992]));
    }

    #[test]
    fn the_spread_is_students_interval_for_one_more_run() {
        // Logarithms of -1, 0 and 1: a deviation of 1, and t is 4.303 at two degrees of freedom.
        let (least, most) = spread(&[-1.0, 0.0, 1.0].map(f64::exp)).unwrap();
        assert!((most.ln() - 4.303 * (4f64 / 3.0).sqrt()).abs() < 1e-3, "{most}");
        assert!((least * most - 1.0).abs() < 1e-9);
        assert_eq!(spread(&[1.0, 2.0]), None);
    }
}
