//! A table of each figure's median and range for both brokers, and the ratio of the medians.

use crate::report::{Cell, Samples, Table};
use crate::results::{KAFKA, SKIDWAY};
use crate::rig::rivals::Contender;

#[derive(Debug, Default)]
pub(super) struct Report {
    rows: Vec<Row>,
}

#[derive(Debug, Default)]
struct Row {
    figure: String,
    skidway: Samples,
    kafka: Samples,
}

impl Report {
    /// Rows keep the order of their first samples.
    pub(super) fn add(&mut self, figure: &str, contender: Contender, sample: f64) {
        let row = match self.rows.iter().position(|row| row.figure == figure) {
            Some(index) => &mut self.rows[index],
            None => self.rows.push_mut(Row { figure: figure.to_owned(), ..Row::default() }),
        };
        match contender {
            Contender::Skidway => row.skidway.add(sample),
            Contender::Kafka => row.kafka.add(sample),
        }
    }

    pub(super) fn table(&self) -> Table {
        let mut table = Table::new("", ["Median (range)", SKIDWAY, KAFKA, "Skidway/Kafka"]);
        for Row { figure, skidway, kafka } in &self.rows {
            let ratio = Cell::ratio(skidway, kafka);
            table.rows.push(vec![figure.as_str().into(), skidway.into(), kafka.into(), ratio]);
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_gives_medians_ranges_and_their_ratio() {
        let mut report = Report::default();
        for sample in [300.0, 100.0, 250.0] {
            report.add("speed", Contender::Skidway, sample);
        }
        for sample in [110.0, 90.0] {
            report.add("speed", Contender::Kafka, sample);
        }
        report.add("memory", Contender::Kafka, 400.0);
        report.add("memory", Contender::Skidway, 20.0);
        assert_eq!(
            report.table().markdown().lines().skip(2).collect::<Vec<_>>(),
            [
                "| speed | 250 (100–300) | 100 (90.0–110) | 2.50× |",
                "| memory | 20.0 | 400 | 0.050× |",
            ]
        );
    }
}
