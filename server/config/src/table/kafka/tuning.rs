//! Kafka's threads, buffers, metrics and plug-ins, and names that it has dropped.

use super::{boolean, class, double, group, int, list, long, secret, text};
use crate::table::Setting;
use crate::table::Support::NoEffect;

pub(super) fn settings() -> Vec<Setting> {
    [
        group(
            NoEffect(
                "There are no thread pools: each core does all of its own work. Use \
                 `skidway.cores`.",
            ),
            [
                int("background.threads").default("10"),
                int("log.cleaner.threads").default("1"),
                int("num.io.threads").default("8"),
                int("num.network.threads").default("3"),
                int("num.recovery.threads.per.data.dir").default("2"),
                int("num.replica.alter.log.dirs.threads"),
            ],
        ),
        group(
            NoEffect("Buffers and queues share one budget. Use `skidway.memory.bytes`."),
            [
                int("delete.records.purgatory.purge.interval.requests").default("1"),
                int("fetch.purgatory.purge.interval.requests").default("1000"),
                double("log.cleaner.io.buffer.load.factor").default("0.9"),
                int("log.cleaner.io.buffer.size").default("524288"),
                int("producer.purgatory.purge.interval.requests").default("1000"),
                long("queued.max.request.bytes").default("-1"),
                int("queued.max.requests").default("500"),
            ],
        ),
        group(
            NoEffect(
                "There is no JMX, and no reporters. Scrape `/metrics` at \
                 `skidway.http.listener`.",
            ),
            [
                long("controller.performance.always.log.threshold.ms").default("2000").unlisted(),
                long("controller.performance.sample.period.ms").default("60000").unlisted(),
                secret("jmx.*"),
                secret("kafka.jmx.*"),
                text("kafka.jmx.port").unlisted(),
                int("kafka.metrics.polling.interval.secs").default("10"),
                list("kafka.metrics.reporters").default(""),
                list("metric.reporters").default("org.apache.kafka.common.metrics.JmxReporter"),
                int("metrics.num.samples").default("2"),
                text("metrics.recording.level").default("INFO"),
                long("metrics.sample.window.ms").default("30000"),
                int("telemetry.max.bytes").default("1048576"),
            ],
        ),
        group(NoEffect("Use `skidway.log.level`."), [secret("log4j.*")]),
        group(
            NoEffect("Syncs need no scheduler or checkpoint. Use `log.flush.interval.ms`."),
            [
                int("log.flush.offset.checkpoint.interval.ms").default("60000"),
                long("log.flush.scheduler.interval.ms").default("9223372036854775807"),
                int("log.flush.start.offset.checkpoint.interval.ms").default("60000"),
            ],
        ),
        group(
            NoEffect("Skidway manages its metadata and directories itself. Use `log.dirs`."),
            [
                text("cluster.id").unlisted(),
                long("internal.metadata.delete.delay.millis").default("60000").unlisted(),
                int("internal.metadata.log.segment.bytes").unlisted(),
                int("internal.metadata.max.batch.size.in.bytes").default("8388608").unlisted(),
                long("log.dir.failure.timeout.ms").default("30000"),
                text("metadata.log.dir"),
                long("metadata.log.max.record.bytes.between.snapshots").default("20971520"),
                long("metadata.log.max.snapshot.interval.ms").default("3600000"),
                int("metadata.log.segment.bytes").default("1073741824"),
                long("metadata.log.segment.ms").default("604800000"),
                int("metadata.max.idle.interval.ms").default("500"),
                long("metadata.max.retention.bytes").default("104857600"),
                long("metadata.max.retention.ms").default("604800000"),
            ],
        ),
        group(
            NoEffect(
                "Only clients' quotas have windows. Use `quota.window.num` and \
                 `quota.window.size.seconds`.",
            ),
            [
                int("alter.log.dirs.replication.quota.window.num").default("11"),
                int("alter.log.dirs.replication.quota.window.size.seconds").default("1"),
                int("controller.quota.window.num").default("11"),
                int("controller.quota.window.size.seconds").default("1"),
                int("replication.quota.window.num").default("11"),
                int("replication.quota.window.size.seconds").default("1"),
            ],
        ),
        group(
            NoEffect("Use `producer.id.expiration.ms`."),
            [int("producer.id.expiration.check.interval.ms").default("600000").unlisted()],
        ),
        group(
            NoEffect("Placeholders are not expanded. Use `KAFKA_*` variables."),
            [list("config.providers").default(""), secret("config.providers.*")],
        ),
        group(
            NoEffect(
                "Java plug-ins cannot be loaded. Use `auto.create.topics.enable` and \
                 `delete.topic.enable`.",
            ),
            [class("alter.config.policy.class.name"), class("create.topic.policy.class.name")],
        ),
        group(
            NoEffect("Use `listeners` and `advertised.listeners`."),
            [
                text("advertised.host.name").unlisted(),
                text("advertised.port").unlisted(),
                list("early.start.listeners"),
                text("host.name").unlisted(),
                text("port").unlisted(),
            ],
        ),
        group(
            NoEffect("Use `node.id`."),
            [
                text("broker.id.generation.enable").unlisted(),
                text("reserved.broker.max.id").unlisted(),
            ],
        ),
        group(
            NoEffect(
                "Use `log.message.timestamp.before.max.ms` and \
                 `log.message.timestamp.after.max.ms`.",
            ),
            [text("log.message.timestamp.difference.max.ms").unlisted()],
        ),
        group(
            NoEffect("It concerns Kafka's own versions and internals. Remove it."),
            [
                text("inter.broker.protocol.version").unlisted(),
                text("log.message.downconversion.enable").unlisted(),
                text("log.message.format.version").unlisted(),
                long("server.max.startup.time.ms").default("9223372036854775807").unlisted(),
                boolean("unstable.api.versions.enable").default("false").unlisted(),
                boolean("unstable.feature.versions.enable").default("false").unlisted(),
                secret("zookeeper.*"),
            ],
        ),
    ]
    .concat()
}
