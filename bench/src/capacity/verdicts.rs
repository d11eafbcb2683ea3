//! Figures against their targets. A miss fails the command, once its tables are out.

use anyhow::{Result, ensure};

use crate::options::Page;
use crate::report::{Cell, Table, rounded};

pub(super) struct Verdicts {
    table: Table,
    missed: Vec<String>,
}

impl Verdicts {
    pub(super) fn new() -> Self {
        let table = Table::new("", ["What", "Measured", "Target", "Verdict"]);
        Self { table, missed: Vec::new() }
    }

    pub(super) fn at_most(&mut self, what: &str, measured: f64, most: f64) {
        self.add(what, measured, format!("at most {}", rounded(most)), measured <= most);
    }

    pub(super) fn at_least(&mut self, what: &str, measured: f64, least: f64) {
        self.add(what, measured, format!("at least {}", rounded(least)), measured >= least);
    }

    pub(super) fn conclude(self, page: &Page, section: &str) -> Result<()> {
        println!();
        page.show(section, &self.table)?;
        ensure!(self.missed.is_empty(), "missed: {}", self.missed.join("; "));
        Ok(())
    }

    fn add(&mut self, what: &str, measured: f64, target: String, is_met: bool) {
        let verdict = Cell::verdict(Some(is_met));
        self.table.rows.push(vec![what.into(), measured.into(), target.into(), verdict]);
        self.missed.extend((!is_met).then(|| what.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_past_its_target_or_never_taken_fails_the_command() {
        let mut verdicts = Verdicts::new();
        verdicts.at_most("low", 1.0, 1.0);
        verdicts.at_most("high", 1.01, 1.0);
        verdicts.at_least("few", 0.99, 1.0);
        verdicts.at_most("unknown", f64::NAN, 1.0);
        let error = verdicts.conclude(&Page { path: None }, "").unwrap_err();
        assert_eq!(error.to_string(), "missed: high; few; unknown");
    }
}
