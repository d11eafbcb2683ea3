//! Prometheus's text format.

use std::fmt::{self, Display, Write};

use super::Recent;

const QUANTILES: [f64; 5] = [0.5, 0.95, 0.99, 0.999, 1.0];

pub(super) type Labels<'a> = [(&'a str, &'a dyn Display)];

#[derive(Default)]
pub(super) struct Page(String);

/// The series that share a name, which must be together on the page.
pub(super) struct Family<'a> {
    out: &'a mut String,
    name: &'a str,
}

struct Escaped<'a>(&'a mut String);

impl Page {
    pub(super) fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "gauge", help)
    }

    pub(super) fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "counter", help)
    }

    pub(super) fn summary<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family(name, "summary", help)
    }

    pub(super) fn finish(self) -> String {
        self.0
    }

    fn family<'a>(&'a mut self, name: &'a str, kind: &str, help: &str) -> Family<'a> {
        self.0.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        Family { out: &mut self.0, name }
    }
}

impl Family<'_> {
    /// Its one series.
    pub(super) fn is(mut self, value: impl Display) {
        self.add(&[], value);
    }

    pub(super) fn add(&mut self, labels: &Labels, value: impl Display) {
        self.line("", labels, &value).expect("a String takes anything");
    }

    /// `per_unit` of the histogram's values make one of the metric's.
    pub(super) fn add_recent(&mut self, labels: &Labels, recent: &Recent, per_unit: f64) {
        for quantile in QUANTILES {
            let value = recent.quantile(quantile).map_or(f64::NAN, |it| it as f64 / per_unit);
            self.add(&[labels, &[("quantile", &quantile)]].concat(), value);
        }
        let totals = self.line("_sum", labels, &(recent.sum as f64 / per_unit));
        totals.and(self.line("_count", labels, &recent.count)).expect("a String takes anything");
    }

    fn line(&mut self, suffix: &str, labels: &Labels, value: &dyn Display) -> fmt::Result {
        self.out.extend([self.name, suffix]);
        for (place, (name, value)) in labels.iter().enumerate() {
            self.out.extend([if place == 0 { "{" } else { "," }, name, "=\""]);
            write!(Escaped(self.out), "{value}")?;
            self.out.push('"');
        }
        writeln!(self.out, "{} {value}", if labels.is_empty() { "" } else { "}" })
    }
}

impl Write for Escaped<'_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while let Some(at) = text.bytes().position(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
            let escaped = if text.as_bytes()[at] == b'\n' { "n" } else { &text[at..=at] };
            self.0.extend([&text[..at], "\\", escaped]);
            text = &text[at + 1..];
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_end_its_quotes_or_its_line() {
        let mut page = Page::default();
        page.gauge("lag", "Help.").add(&[("group", &"é\"} 1\nup{a=\\"), ("partition", &3)], 7);
        let line = r#"lag{group="é\"} 1\nup{a=\\",partition="3"} 7"#;
        assert_eq!(page.finish(), format!("# HELP lag Help.\n# TYPE lag gauge\n{line}\n"));
    }
}
