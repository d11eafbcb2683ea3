//! Kafka's threads, buffers, metrics and plug-ins, and names that it has dropped.

use super::{boolean, double, group, int, list, long, secret, text};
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
                int("background.threads"),
                int("log.cleaner.threads"),
                int("num.io.threads"),
                int("num.network.threads"),
                int("num.recovery.threads.per.data.dir"),
                int("num.replica.alter.log.dirs.threads"),
            ],
        ),
        group(
            NoEffect("Buffers and queues share one budget. Use `skidway.memory.bytes`."),
            [
                int("delete.records.purgatory.purge.interval.requests"),
                int("fetch.purgatory.purge.interval.requests"),
                double("log.cleaner.io.buffer.load.factor"),
                int("log.cleaner.io.buffer.size"),
                int("producer.purgatory.purge.interval.requests"),
                long("queued.max.request.bytes"),
                int("queued.max.requests"),
            ],
        ),
        group(
            NoEffect(
                "There is no JMX, and no reporters. Scrape `/metrics` at \
                 `skidway.http.listener`.",
            ),
            [
                long("controller.performance.always.log.threshold.ms"),
                long("controller.performance.sample.period.ms"),
                secret("jmx.*"),
                secret("kafka.jmx.*"),
                text("kafka.jmx.port"),
                int("kafka.metrics.polling.interval.secs"),
                list("kafka.metrics.reporters"),
                list("metric.reporters"),
                int("metrics.num.samples"),
                text("metrics.recording.level"),
                long("metrics.sample.window.ms"),
                int("telemetry.max.bytes"),
            ],
        ),
        group(NoEffect("Use `skidway.log.level`."), [secret("log4j.*")]),
        group(
            NoEffect("Syncs need no scheduler or checkpoint. Use `log.flush.interval.ms`."),
            [
                int("log.flush.offset.checkpoint.interval.ms"),
                long("log.flush.scheduler.interval.ms"),
                int("log.flush.start.offset.checkpoint.interval.ms"),
            ],
        ),
        group(
            NoEffect("Skidway manages its metadata and directories itself. Use `log.dirs`."),
            [
                text("cluster.id"),
                list("cordoned.log.dirs"),
                long("internal.metadata.delete.delay.millis"),
                int("internal.metadata.log.segment.bytes"),
                int("internal.metadata.max.batch.size.in.bytes"),
                long("log.dir.failure.timeout.ms"),
                text("metadata.log.dir"),
                long("metadata.log.max.record.bytes.between.snapshots"),
                long("metadata.log.max.snapshot.interval.ms"),
                int("metadata.log.segment.bytes"),
                long("metadata.log.segment.ms"),
                int("metadata.max.idle.interval.ms"),
                long("metadata.max.retention.bytes"),
                long("metadata.max.retention.ms"),
            ],
        ),
        group(
            NoEffect(
                "There are no quotas or exceptions. Use `max.connections` and \
                 `max.connections.per.ip`.",
            ),
            [
                int("alter.log.dirs.replication.quota.window.num"),
                int("alter.log.dirs.replication.quota.window.size.seconds"),
                text("client.quota.callback.class"),
                int("controller.quota.window.num"),
                int("controller.quota.window.size.seconds"),
                int("max.connection.creation.rate"),
                text("max.connections.per.ip.overrides"),
                int("quota.window.num"),
                int("quota.window.size.seconds"),
                int("replication.quota.window.num"),
                int("replication.quota.window.size.seconds"),
            ],
        ),
        group(
            NoEffect("Use `producer.id.expiration.ms`."),
            [int("producer.id.expiration.check.interval.ms")],
        ),
        group(
            NoEffect("Placeholders are not expanded. Use `KAFKA_*` variables."),
            [list("config.providers"), secret("config.providers.*")],
        ),
        group(
            NoEffect(
                "Java plug-ins cannot be loaded. Use `auto.create.topics.enable` and \
                 `delete.topic.enable`.",
            ),
            [text("alter.config.policy.class.name"), text("create.topic.policy.class.name")],
        ),
        group(
            NoEffect("Use `listeners` and `advertised.listeners`."),
            [
                text("advertised.host.name"),
                text("advertised.port"),
                list("early.start.listeners"),
                text("host.name"),
                text("port"),
            ],
        ),
        group(
            NoEffect("Use `node.id`."),
            [text("broker.id.generation.enable"), text("reserved.broker.max.id")],
        ),
        group(
            NoEffect(
                "Use `log.message.timestamp.before.max.ms` and \
                 `log.message.timestamp.after.max.ms`.",
            ),
            [text("log.message.timestamp.difference.max.ms")],
        ),
        group(
            NoEffect("It concerns Kafka's own versions and internals. Remove it."),
            [
                text("inter.broker.protocol.version"),
                text("log.message.downconversion.enable"),
                text("log.message.format.version"),
                int("max.request.partition.size.limit"),
                long("server.max.startup.time.ms"),
                boolean("unstable.api.versions.enable"),
                boolean("unstable.feature.versions.enable"),
                secret("zookeeper.*"),
            ],
        ),
    ]
    .concat()
}
