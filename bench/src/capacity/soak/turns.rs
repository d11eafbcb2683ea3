//! The soaked broker and a new one, in short turns on the same CPU and drive.
//!
//! A machine's own latency wanders over minutes, so a rise in the long window may not be the
//! broker's. Turns share what the machine does between the two, and leave their difference in age.

use std::time::Duration;

use anyhow::Result;

use super::{FLAT_LATENCY, timed_ms_at};
use crate::capacity::verdicts::Verdicts;
use crate::load::Session;
use crate::report::{Samples, Table};
use crate::results::Outcome;
use crate::rig::in_turn;

const TURNS: u32 = 16;
/// A turn lasts this many times less than the long window.
const TURNS_IN_A_WINDOW: u32 = 180;

const BROKERS: [&str; 2] = ["Soaked", "New"];
const FIGURES: [&str; 3] = ["Ack p50 ms", "Ack p99 ms", "End to end p99 ms"];

/// By [`BROKERS`], then by [`FIGURES`], with a sample for each turn.
pub(super) struct Turns {
    length: Duration,
    figures: [[Samples; FIGURES.len()]; BROKERS.len()],
}

impl Turns {
    pub(super) fn after(long_window: Duration) -> Self {
        Self { length: long_window / TURNS_IN_A_WINDOW, figures: Default::default() }
    }

    /// The new broker has the `warm_up` that the soaked one had. Gives each one's turns.
    pub(super) fn add_round(
        &mut self,
        soaked: &mut Session<'_, '_>,
        new: &mut Session<'_, '_>,
        warm_up: Duration,
    ) -> Result<[Vec<Outcome>; BROKERS.len()]> {
        new.window(warm_up, Duration::ZERO)?;
        // During the lead-in, the other broker finishes what its own turn left.
        let (lead_in, length) = (self.length / 10, self.length);
        let [mut of_soaked, mut of_new] = [Vec::new(), Vec::new()];
        for is_new in (1..=TURNS).flat_map(|turn| in_turn(vec![false, true], turn)) {
            if is_new {
                of_new.push(new.window(lead_in, length)?);
            } else {
                of_soaked.push(soaked.window(lead_in, length)?);
            }
        }
        let outcomes = [of_soaked, of_new];
        for (samples, outcomes) in self.figures.iter_mut().zip(&outcomes) {
            for figures in outcomes.iter().map(figures) {
                samples.iter_mut().zip(figures).for_each(|(samples, figure)| samples.add(figure));
            }
        }
        Ok(outcomes)
    }

    pub(super) fn table(&self) -> Table {
        let mut table = Table::new("", ["Broker"].into_iter().chain(FIGURES));
        for (broker, figures) in BROKERS.into_iter().zip(&self.figures) {
            table
                .rows
                .push([broker.into()].into_iter().chain(figures.iter().map(Into::into)).collect());
        }
        let length = self.length;
        table.notes.push(format!("The median and range of {TURNS} turns of {length:.1?} a round."));
        table
    }

    pub(super) fn judge(&self, verdicts: &mut Verdicts) {
        let [soaked, new] = &self.figures;
        for (name, (soaked, new)) in FIGURES.into_iter().zip(soaked.iter().zip(new)) {
            let ratio = soaked.ratio_to(new).unwrap_or(f64::NAN);
            verdicts.at_most(&format!("{name}, soaked over new"), ratio, FLAT_LATENCY);
        }
    }
}

fn figures(Outcome { ack, end_to_end, .. }: &Outcome) -> [f64; FIGURES.len()] {
    [(ack, 0.5), (ack, 0.99), (end_to_end, 0.99)].map(|(of, at)| timed_ms_at(&of.total, at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::Page;

    #[test]
    fn only_a_figure_in_which_the_soaked_broker_is_well_behind_misses() {
        let figures = [[1.0, 6.0, 4.0], [2.0, 4.0, 3.5]]
            .map(|broker| broker.map(|ms| Samples::from_iter([ms, ms, 100.0])));
        let mut verdicts = Verdicts::new();
        Turns { length: Duration::ZERO, figures }.judge(&mut verdicts);
        let error = verdicts.conclude(&Page { path: None }, "").unwrap_err();
        assert_eq!(error.to_string(), "missed: Ack p99 ms, soaked over new");
    }
}
