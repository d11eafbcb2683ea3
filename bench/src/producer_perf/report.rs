//! A table of each figure's median and range for both brokers, and the ratio of the medians.

use std::fmt;

use super::Contender;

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
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:28}{:30}{:30}Skidway/Kafka", "median (range)", "Skidway", "Kafka")?;
        for Row { figure, skidway, kafka } in &self.rows {
            writeln!(
                f,
                "{figure:28}{skidway:30}{kafka:30}{:.2}",
                skidway.median() / kafka.median()
            )?;
        }
        Ok(())
    }
}

/// In rising order.
#[derive(Debug, Default)]
struct Samples(Vec<f64>);

impl Samples {
    fn add(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|&other| other < sample), sample);
    }

    fn median(&self) -> f64 {
        let count = self.0.len();
        self.0[(count - 1) / 2].midpoint(self.0[count / 2])
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let median = self.median();
        f.pad(&match self.0[..] {
            [least, .., most] => format!("{median:.2} ({least:.2}-{most:.2})"),
            _ => format!("{median:.2}"),
        })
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
            report.to_string().lines().skip(1).collect::<Vec<_>>(),
            [
                "speed                       250.00 (100.00-300.00)        100.00 (90.00-110.00)         2.50",
                "memory                      20.00                         400.00                        0.05",
            ]
        );
    }
}
