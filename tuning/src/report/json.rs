//! The results for programs: every run, unrounded, with units in the names.

use serde_json::{Map, Value, json};
use skidway_bench::disk::Survey;

use super::{Method, verdict};
use crate::reading::{Figure, Trial};
use crate::search::Findings;
use crate::search::knobs::KNOBS;
use crate::statistics::spread;

/// Rises when a field goes or changes its meaning.
const FORMAT_VERSION: u32 = 1;

pub(super) fn runs(method: &Method, trials: &[Trial]) -> Value {
    let facts = method.facts().into_iter().map(|(name, value)| (name, value.into()));
    let workload =
        method.workload.facts().into_iter().map(|(key, value)| (key.into(), value.into()));
    json!({
        "format_version": FORMAT_VERSION,
        "method": Map::from_iter(facts),
        "workload": Map::from_iter(workload),
        "trials": trials,
    })
}

pub(super) fn tuning(
    method: &Method,
    survey: &Survey,
    found: &Findings,
    [broker, benchmark]: &[String; 2],
) -> Value {
    let writes = survey.writes.iter().map(|it| {
        json!({ "bytes": it.block_bytes, "depth": it.depth, "bytes_per_second": it.bytes_per_second })
    });
    let evidence = found.evidence();
    let predicted = |figure| json!({ "median": evidence.median(figure), "spread": spread(&evidence.values(figure)) });
    let settings = KNOBS.map(|name| (name.to_owned(), found.recommended().get(name).value.into()));

    let mut document = runs(method, &found.trials);
    document["drive"] = json!({
        "sync_median_seconds": survey.sync_median.as_secs_f64(),
        "sync_p99_seconds": survey.sync_p99.as_secs_f64(),
        "synced_writes": Value::from_iter(writes),
    });
    document["goals"] = json!(found.goals);
    document["result"] = json!({
        "summary": verdict::summary(found),
        "settings": Map::from_iter(settings),
        "commands_to_check": { "broker": broker, "benchmark": benchmark },
        "beats_defaults": found.winner().is_some(),
        "missed_goals": found.misses(),
        "mib_per_second": predicted(Figure::Throughput),
        "p99_ms": predicted(Figure::P99),
        "p99_9_ms": predicted(Figure::P99_9),
    });
    document
}
