//! Where Skidway answers unlike Kafka on purpose. `docs/compatibility.md` gives the reasons.

pub(super) struct Difference {
    /// As in the first column of that page's table.
    pub(super) title: &'static str,
    /// A scenario fails unless each of its cases occurs.
    pub(super) cases: &'static [Case],
    /// For a difference that shows in many more steps: a replacement that hides it in those.
    pub(super) elsewhere: Option<(&'static str, &'static str)>,
}

/// A step whose two answers differ, and a part of each.
pub(super) struct Case {
    pub(super) scenario: &'static str,
    pub(super) step: &'static str,
    pub(super) kafka: &'static str,
    pub(super) skidway: &'static str,
}

/// Each case reads: scenario, step: part of Kafka's answer => part of Skidway's.
macro_rules! differences {
    ($($title:literal {
        $($scenario:literal, $step:literal: $kafka:expr => $skidway:expr;)*
        $(elsewhere $from:literal => $to:literal;)?
    })*) => {
        pub(super) const DIFFERENCES: &[super::Difference] = &[$(super::Difference {
            title: $title,
            cases: &[$(super::Case { scenario: $scenario, step: $step, kafka: $kafka, skidway: $skidway }),*],
            elsewhere: [$(Some(($from, $to)),)? None][0],
        }),*];
    };
}

mod admin;
mod cleanup;
mod cluster;
mod consumer_groups;
mod groups;
mod records;
mod security;
mod transactions;

pub(super) fn all() -> impl Iterator<Item = &'static Difference> + Clone {
    [
        records::DIFFERENCES,
        groups::DIFFERENCES,
        consumer_groups::DIFFERENCES,
        cleanup::DIFFERENCES,
        admin::DIFFERENCES,
        cluster::DIFFERENCES,
        transactions::DIFFERENCES,
        security::DIFFERENCES,
    ]
    .into_iter()
    .flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::differential::scenarios;

    #[test]
    fn every_case_names_a_scenario() {
        for case in all().flat_map(|difference| difference.cases) {
            assert!(scenarios::all().any(|known| known.name == case.scenario), "{}", case.scenario);
        }
    }

    #[test]
    fn the_docs_list_exactly_these_differences() {
        let page = include_str!("../../../../../docs/compatibility.md");
        let section = page.split("\n## ").find(|part| part.starts_with("Deliberate differences"));
        let rows = section.unwrap().lines().filter_map(|line| line.strip_prefix("| "));
        let listed: Vec<_> = rows.skip(1).filter_map(|row| row.split(" | ").next()).collect();
        let titles: Vec<_> = all().map(|difference| difference.title).collect();
        assert_eq!(listed, titles);
    }
}
