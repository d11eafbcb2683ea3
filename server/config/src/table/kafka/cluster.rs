//! Kafka's settings for replication, the quorum and tiered storage.

use super::{boolean, double, group, int, long, secret, text};
use crate::table::Setting;
use crate::table::Support::NoEffect;

pub(super) fn settings() -> Vec<Setting> {
    [
        group(
            NoEffect("Tiered storage is built in, and starts from `skidway.tiering.url`."),
            [
                boolean("follower.fetch.last.tiered.offset.enable").default("false"),
                long("remote.log.index.file.cache.total.size.bytes").default("1073741824"),
                long("remote.log.index.file.cache.ttl.ms").default("900000").unlisted(),
                int("remote.log.manager.copier.thread.pool.size").default("10"),
                int("remote.log.manager.copy.quota.window.num").default("11"),
                int("remote.log.manager.copy.quota.window.size.seconds").default("1"),
                int("remote.log.manager.expiration.thread.pool.size").default("10"),
                int("remote.log.manager.fetch.quota.window.num").default("11"),
                int("remote.log.manager.fetch.quota.window.size.seconds").default("1"),
                int("remote.log.manager.follower.thread.pool.size").default("2"),
                long("remote.log.manager.task.retry.backoff.max.ms").default("30000").unlisted(),
                long("remote.log.manager.task.retry.backoff.ms").default("500").unlisted(),
                double("remote.log.manager.task.retry.jitter").default("0.2").unlisted(),
                int("remote.log.manager.thread.pool.size").default("2"),
                int("remote.log.metadata.custom.metadata.max.bytes").default("128"),
                text("remote.log.metadata.manager.class.name").default("org.apache.kafka.server.log.remote.metadata.storage.TopicBasedRemoteLogMetadataManager"),
                text("remote.log.metadata.manager.class.path"),
                text("remote.log.metadata.manager.impl.prefix").default("rlmm.config."),
                text("remote.log.metadata.manager.listener.name"),
                int("remote.log.reader.max.pending.tasks").default("100"),
                int("remote.log.reader.threads").default("10"),
                text("remote.log.storage.manager.class.name"),
                text("remote.log.storage.manager.class.path"),
                text("remote.log.storage.manager.impl.prefix").default("rsm.config."),
                secret("rlmm.config.*"),
                secret("rsm.config.*"),
            ],
        ),
        group(
            NoEffect("Between nodes, only `broker.session.timeout.ms` and `controller.quorum.fetch.timeout.ms` need tuning."),
            [
                boolean("controlled.shutdown.enable").default("true"),
                int("controller.quorum.append.linger.ms").default("25"),
                boolean("controller.quorum.auto.join.enable").default("false"),
                int("controller.quorum.election.backoff.max.ms").default("1000"),
                int("controller.quorum.election.timeout.ms").default("1000"),
                int("controller.quorum.fetch.max.bytes").default("1048576"),
                int("controller.quorum.fetch.snapshot.max.bytes").default("1048576"),
                int("controller.quorum.request.timeout.ms").default("2000"),
                int("controller.quorum.retry.backoff.ms").default("20"),
                int("controller.socket.timeout.ms").default("30000"),
                int("initial.broker.registration.timeout.ms").default("60000"),
                int("request.timeout.ms").default("30000"),
                long("socket.connection.setup.timeout.max.ms").default("30000"),
                long("socket.connection.setup.timeout.ms").default("10000"),
            ],
        ),
        group(
            NoEffect("Leaders send records as they arrive, on a socket for each pair of cores."),
            [
                int("num.replica.fetchers").default("1"),
                int("replica.fetch.backoff.ms").default("1000"),
                int("replica.fetch.min.bytes").default("1"),
                int("replica.fetch.response.max.bytes").default("10485760"),
                int("replica.fetch.wait.max.ms").default("500"),
                int("replica.socket.receive.buffer.bytes").default("65536"),
                int("replica.socket.timeout.ms").default("30000"),
            ],
        ),
        group(
            NoEffect("The controller looks for elections to hold every second."),
            [
                long("leader.imbalance.check.interval.seconds").default("300"),
                long("unclean.leader.election.interval.ms").default("300000").unlisted(),
            ],
        ),
        group(
            NoEffect("The high watermark is recorded with each log's checkpoint."),
            [long("replica.high.watermark.checkpoint.interval.ms").default("5000")],
        ),
    ]
    .concat()
}
