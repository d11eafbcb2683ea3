//! The checker's findings as tables.

use super::check::{Anomaly, Findings};
use super::history::Outcome;
use crate::report::{Samples, Table, grouped};

pub(super) const SECTIONS: [&str; 3] = ["chaos-faults", "chaos-operations", "chaos-anomalies"];

pub(super) fn tables(findings: &Findings, run: &str) -> [Table; 3] {
    [faults(findings, run), operations(findings), anomalies(findings)]
}

fn faults(findings: &Findings, run: &str) -> Table {
    let header = ["Fault", "Times", "Seconds from healing until every client had got on"];
    let mut table = Table::new(run, header);
    for (fault, &times) in &findings.faults {
        let seconds = findings.recovery_ms.get(fault).into_iter().flatten();
        let seconds: Samples = seconds.map(|&ms| ms as f64 / 1000.0).collect();
        table.rows.push(vec![fault.name().into(), grouped(times).into(), (&seconds).into()]);
    }
    if findings.full_disk_exits > 0 {
        let times = findings.full_disk_exits;
        table.notes.push(format!("Exits of a node that had no room for its metadata: {times}."));
    }
    table
}

fn operations(findings: &Findings) -> Table {
    let mut table = Table::new("", ["Operations of", "Done", "Failed", "Unknown"]);
    for (writer, outcomes) in &findings.outcomes {
        let count =
            |outcome| outcomes.get(&outcome).map_or("0".to_owned(), |&it| grouped(it)).into();
        let counts = [Outcome::Done, Outcome::Failed, Outcome::Unknown].map(count);
        table.rows.push([writer.as_str().into()].into_iter().chain(counts).collect());
    }
    let [reads, expired, compacted] =
        [findings.reads, findings.expired, findings.compacted].map(grouped);
    table.notes.push(format!(
        "Readers got {reads} records. They passed {expired} that retention had removed, and \
         {compacted} that compaction had."
    ));
    table
}

fn anomalies(findings: &Findings) -> Table {
    let mut table = Table::new("", ["Anomaly", "Found"]);
    for anomaly in Anomaly::ALL {
        let found = findings.anomalies.get(&anomaly).map_or(&[][..], Vec::as_slice);
        table.rows.push(vec![anomaly.describe().into(), found.len().to_string().into()]);
        let examples = found.iter().take(5);
        table.notes.extend(examples.map(|example| format!("{}: {example}", anomaly.describe())));
    }
    table
}
