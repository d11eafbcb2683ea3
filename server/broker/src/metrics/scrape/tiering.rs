//! The metrics of tiered storage.

use skidway_tiering::{Counts, Operation, Status};

use crate::metrics::page::Page;
use crate::metrics::survey::PartitionSurvey;
use crate::node::Node;

pub(super) fn write(page: &mut Page, node: &Node, partitions: &[PartitionSurvey]) {
    let health = node.store.as_ref().map(|store| store.health());
    let tiered =
        Vec::from_iter(partitions.iter().filter_map(|it| Some((&it.topic.name, it.tier?))));

    // A broker that needs a store and has none is no better off than one whose store is down.
    let is_up = health.map(|it| it.is_up()).or((!tiered.is_empty()).then_some(false));
    let mut up = page.gauge("skidway_tiering_store_up", "Whether the last probe was answered.");
    is_up.inspect(|&is_up| up.add(&[], u8::from(is_up)));
    let mut probe = page.gauge("skidway_tiering_probe_seconds", "How long that took.");
    health.inspect(|it| probe.add(&[], it.last_probe().as_secs_f64()));
    page.gauge("skidway_tiering_segments", "In the whole cluster, toward its limit.").is(node
        .quorum
        .image()
        .remote_logs()
        .count());

    let mut by_operation = |name, help, value: fn(Counts) -> f64| {
        let mut family = page.counter(name, help);
        for (health, it) in
            health.into_iter().flat_map(|health| Operation::ALL.map(|it| (health, it)))
        {
            family.add(&[("operation", &it.name())], value(health.counts(it)));
        }
    };
    by_operation("skidway_tiering_calls_total", "Calls to the store.", |it| it.calls as f64);
    by_operation("skidway_tiering_failures_total", "Those that failed.", |it| it.failures as f64);
    by_operation("skidway_tiering_call_seconds_total", "Their time.", |it| it.time.as_secs_f64());
    by_operation("skidway_tiering_bytes_total", "What they moved.", |it| it.bytes as f64);

    let mut by_topic = |name, help, value: fn(&Status) -> u64| {
        let mut family = page.gauge(name, help);
        for run in tiered.chunk_by(|one, next| one.0 == next.0) {
            family.add(&[("topic", run[0].0)], run.iter().map(|(_, it)| value(it)).sum::<u64>());
        }
    };
    let [size, lag] = [
        "kafka_server_brokertopicmetrics_remotelogsizebytes",
        "kafka_server_brokertopicmetrics_remotecopylagbytes",
    ];
    by_topic(size, "In the store, of the partitions that this broker leads.", |it| it.remote_bytes);
    by_topic(lag, "In their sealed segments, and yet to be uploaded.", |it| it.bytes_to_upload);
}
