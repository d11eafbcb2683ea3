//! The results for programs: unrounded, with units in the names.

use std::time::UNIX_EPOCH;

use serde_json::{Map, Value, json};

use super::figure::{Kind, PERCENTILES};
use super::{hlog, targets};
use crate::results::Mode;
use crate::results::{Results, Trial, Volume};

/// Rises when a field goes or changes its meaning.
const FORMAT_VERSION: u32 = 1;

pub(super) fn document(results: &Results) -> Value {
    let method = results.method.iter().map(|(name, value)| json!({ "name": name, "value": value }));
    let workloads = results.workloads.iter().map(|workload| {
        let settings = workload.facts().into_iter().map(|(name, value)| (name.into(), value.into()));
        json!({ "name": workload.name, "about": workload.about, "settings": Map::from_iter(settings) })
    });
    let ceilings = results.ceilings.iter().map(|ceiling| {
        json!({
            "write_bytes_per_second": ceiling.write,
            "synced_write_bytes_per_second": ceiling.synced_write,
            "read_bytes_per_second": ceiling.read,
            "spare_read_bytes_per_second": ceiling.spare_read,
            "beside_write_bytes_per_second": ceiling.beside_write,
        })
    });
    let targets = targets::judge(results).into_iter().map(|judged| {
        json!({
            "workload": judged.workload,
            "mode": judged.mode.name(),
            "offered_records_per_second": judged.rate,
            "target": judged.target,
            "measured": judged.finding.measured,
            "value": judged.finding.value,
            "result": judged.finding.verdict(),
        })
    });
    json!({
        "format_version": FORMAT_VERSION,
        "method": Value::from_iter(method),
        "workloads": Value::from_iter(workloads),
        "ceilings": Value::from_iter(ceilings),
        "targets": Value::from_iter(targets),
        "trials": Value::from_iter(results.trials.iter().enumerate().map(trial)),
    })
}

fn trial((index, trial): (usize, &Trial)) -> Value {
    let outcome = &trial.outcome;
    let volume = |Volume { records, bytes }| json!({ "records": records, "bytes": bytes });
    let latencies = |kind: Kind| {
        let total = &kind.of(trial)?.total;
        let values = PERCENTILES.map(|at| (at.0.into(), total.value_at_quantile(at.1).into()));
        Some(json!({
            "records": total.len(),
            "microseconds": Map::from_iter(values),
            "interval_log": hlog::path(index, trial, kind),
        }))
    };
    let usage = trial.usage.map(|usage| {
        json!({
            "cpu_seconds": usage.cpu.as_secs_f64(),
            "compiler_cpu_seconds": usage.compiler_cpu.as_secs_f64(),
            "resident_bytes": usage.resident_bytes,
            "disk_written_bytes": usage.disk_written_bytes,
            "stolen_share": usage.stolen_share,
        })
    });
    json!({
        "workload": trial.workload,
        "mode": trial.mode.map(Mode::name),
        "broker": trial.broker,
        "round": trial.round,
        "is_probe": trial.is_probe,
        "offered_records_per_second": outcome.rate,
        "started_unix_seconds": outcome.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
        "elapsed_seconds": outcome.elapsed.as_secs_f64(),
        "produced": volume(outcome.produced),
        "consumed": volume(outcome.consumed),
        "verified_records": outcome.verified_records,
        "kept_up": outcome.kept_up,
        "cut_short": outcome.cut_short,
        "removed_share": outcome.removed_share,
        "ack": latencies(Kind::Ack),
        "end_to_end": latencies(Kind::EndToEnd),
        "generator_cpu_seconds": outcome.own_cpu.as_secs_f64(),
        "generator_limit": outcome.own_limit,
        "broker_usage": usage,
    })
}
