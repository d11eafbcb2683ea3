//! The metrics that the cores count.

use kafka_protocol::messages::ApiKey;
use skidway_storage::{Cause, Counts};

use crate::metrics::instruments::STAGED;
use crate::metrics::page::Page;
use crate::metrics::survey::{CoreSurvey, TopicSurvey};
use crate::metrics::{Recent, Timings, Traffic};

/// Microseconds in each.
const MILLISECOND: f64 = 1e3;
const SECOND: f64 = 1e6;

pub(super) fn write_topics(page: &mut Page, topics: &[TopicSurvey]) {
    let mut write = |name, help, value: fn(&Traffic) -> u64| {
        let name = format!("kafka_server_brokertopicmetrics_{name}_total");
        let mut family = page.counter(&name, help);
        topics.iter().for_each(|it| family.add(&[("topic", &it.name)], value(&it.traffic)));
    };
    write("bytesin", "Bytes of the batches that producers appended.", |it| it.bytes_in);
    write("messagesin", "Records that producers appended.", |it| it.records_in);
    write("bytesout", "Bytes of the batches sent to consumers.", |it| it.bytes_out);
    write("totalproducerequests", "Batches in Produce requests.", |it| it.produces);
    write("failedproducerequests", "Batches that got an error.", |it| it.failed_produces);
    write("totalfetchrequests", "Partitions in Fetch replies.", |it| it.fetches);
    write("failedfetchrequests", "Those that had an error.", |it| it.failed_fetches);
}

pub(super) fn write(page: &mut Page, cores: &[CoreSurvey]) {
    let (mut timings, mut storage) = (Timings::default(), Counts::default());
    let (mut produce, mut fetch) = (Recent::default(), Recent::default());
    for core in cores {
        timings.merge(&core.timings);
        storage += core.storage;
        produce.merge(&core.produce);
        fetch.merge(&core.fetch);
    }
    for api in STAGED {
        timings.requests.entry(api as i16).or_default();
    }
    page.summary("skidway_produce_latency_seconds", "From reading a Produce to sending its reply.")
        .add_recent(&[], &produce, SECOND);
    page.summary("skidway_fetch_latency_seconds", "Serving a Fetch, less any wait for records.")
        .add_recent(&[], &fetch, SECOND);
    write_timings(page, &timings);
    write_storage(page, &storage);
    write_usage(page, cores);
}

fn write_timings(page: &mut Page, timings: &Timings) {
    let help = "From reading a request to sending its reply, in milliseconds.";
    let mut totals = page.summary("kafka_network_requestmetrics_totaltimems", help);
    for (&api, recent) in &timings.requests {
        totals.add_recent(&[("request", &request_name(api))], recent, MILLISECOND);
    }
    let mut stages = page.summary("skidway_request_stage_seconds", "A request's time in a stage.");
    for (&(api, stage), recent) in &timings.stages {
        let (request, stage) = (request_name(api), stage.name());
        stages.add_recent(&[("request", &request), ("stage", &stage)], recent, SECOND);
    }
    page.counter("skidway_slow_requests_total", "Requests that took skidway.slow.request.ms.")
        .is(timings.slow_requests);

    page.summary("kafka_log_logflushstats_logflushrateandtimems", "A group sync, in milliseconds.")
        .add_recent(&[], &timings.sync, MILLISECOND);
    page.summary("skidway_sync_latency_seconds", "A group sync of a core's journal and segments.")
        .add_recent(&[], &timings.sync, SECOND);
    page.summary("skidway_sync_size_bytes", "The batches that a group sync made durable.")
        .add_recent(&[], &timings.sync_bytes, 1.0);
    page.summary(
        "skidway_sync_window_bytes",
        "Perhaps acknowledged, and unsynced as a sync ended.",
    )
    .add_recent(&[], &timings.unsynced_bytes, 1.0);
    page.summary("skidway_sync_window_seconds", "The time over which those were acknowledged.")
        .add_recent(&[], &timings.unsynced, SECOND);
}

fn write_storage(page: &mut Page, counts: &Counts) {
    page.counter("skidway_appended_bytes_total", "Batches appended, as leader or follower.")
        .is(counts.appended_bytes);
    let mut written = page.counter("skidway_disk_written_bytes_total", "Writes to logs' files.");
    for cause in Cause::ALL {
        written.add(&[("cause", &cause.name())], counts.written_bytes(cause));
    }
    let results = [("hit", counts.hits), ("miss", counts.misses)];
    let mut reads = page.counter("skidway_cache_reads_total", "Reads that found batches.");
    results.iter().for_each(|(result, it)| reads.add(&[("result", result)], it.count));
    let mut bytes = page.counter("skidway_cache_read_bytes_total", "The batches that reads found.");
    results.iter().for_each(|(result, it)| bytes.add(&[("result", result)], it.bytes));
}

fn write_usage(page: &mut Page, cores: &[CoreSurvey]) {
    page.gauge("skidway_cache_size_bytes", "Memory that the tail cache holds.")
        .is(cores.iter().map(|core| core.cache_bytes).sum::<u64>());
    page.gauge("kafka_network_requestchannel_requestqueuesize", "Produce requests that wait.")
        .is(cores.iter().map(|core| core.queued_appends).sum::<usize>());
    let load = cores.iter().map(|core| core.load).sum::<f64>() / cores.len() as f64;
    let help = "The share of recent time that the cores were idle, from 0 to 1.";
    page.gauge("kafka_network_socketserver_networkprocessoravgidle_percent", help).is(1.0 - load);

    let mut write = |name, help, value: fn(&CoreSurvey) -> f64| {
        let mut family = page.counter(name, help);
        cores.iter().for_each(|it| family.add(&[("core", &it.core)], value(it)));
    };
    write("skidway_core_busy_seconds_total", "Time not asleep.", |it| it.busy.as_secs_f64());
    write("skidway_core_stalls_total", "Times that one task held it for 20 ms.", |it| {
        it.stalls as f64
    });
    write("skidway_core_stalled_seconds_total", "Time in stalls.", |it| it.stalled.as_secs_f64());
}

/// As Kafka labels it.
fn request_name(api: i16) -> String {
    match ApiKey::try_from(api) {
        Ok(ApiKey::Fetch) => "FetchConsumer".into(),
        Ok(api) => format!("{api:?}"),
        Err(_) => api.to_string(),
    }
}
