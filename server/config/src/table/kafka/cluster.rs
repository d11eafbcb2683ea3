//! Kafka's settings for replication, the quorum and tiered storage.

use super::{boolean, double, group, int, long, secret, text};
use crate::table::Setting;
use crate::table::Support::NoEffect;
use crate::table::log::{NO_REPLICATION, NO_TIERING};

pub(super) fn settings() -> Vec<Setting> {
    [
        group(
            NO_TIERING,
            [
                boolean("follower.fetch.last.tiered.offset.enable"),
                int("remote.fetch.max.wait.ms"),
                long("remote.list.offsets.request.timeout.ms"),
                long("remote.log.index.file.cache.total.size.bytes"),
                long("remote.log.index.file.cache.ttl.ms"),
                int("remote.log.manager.copier.thread.pool.size"),
                long("remote.log.manager.copy.max.bytes.per.second"),
                int("remote.log.manager.copy.quota.window.num"),
                int("remote.log.manager.copy.quota.window.size.seconds"),
                int("remote.log.manager.expiration.thread.pool.size"),
                long("remote.log.manager.fetch.max.bytes.per.second"),
                int("remote.log.manager.fetch.quota.window.num"),
                int("remote.log.manager.fetch.quota.window.size.seconds"),
                int("remote.log.manager.follower.thread.pool.size"),
                long("remote.log.manager.task.interval.ms"),
                long("remote.log.manager.task.retry.backoff.max.ms"),
                long("remote.log.manager.task.retry.backoff.ms"),
                double("remote.log.manager.task.retry.jitter"),
                int("remote.log.manager.thread.pool.size"),
                int("remote.log.metadata.custom.metadata.max.bytes"),
                text("remote.log.metadata.manager.class.name"),
                text("remote.log.metadata.manager.class.path"),
                text("remote.log.metadata.manager.impl.prefix"),
                text("remote.log.metadata.manager.listener.name"),
                int("remote.log.reader.max.pending.tasks"),
                int("remote.log.reader.threads"),
                text("remote.log.storage.manager.class.name"),
                text("remote.log.storage.manager.class.path"),
                text("remote.log.storage.manager.impl.prefix"),
                boolean("remote.log.storage.system.enable"),
                secret("rlmm.config.*"),
                secret("rsm.config.*"),
            ],
        ),
        group(
            NoEffect("A single node talks to no other. Remove it."),
            [
                int("broker.heartbeat.interval.ms"),
                int("broker.session.timeout.ms"),
                boolean("controlled.shutdown.enable"),
                int("controller.quorum.append.linger.ms"),
                boolean("controller.quorum.auto.join.enable"),
                int("controller.quorum.election.backoff.max.ms"),
                int("controller.quorum.election.timeout.ms"),
                int("controller.quorum.fetch.max.bytes"),
                int("controller.quorum.fetch.snapshot.max.bytes"),
                int("controller.quorum.fetch.timeout.ms"),
                int("controller.quorum.request.timeout.ms"),
                int("controller.quorum.retry.backoff.ms"),
                int("controller.socket.timeout.ms"),
                int("initial.broker.registration.timeout.ms"),
                text("inter.broker.listener.name"),
                int("request.timeout.ms"),
                long("socket.connection.setup.timeout.max.ms"),
                long("socket.connection.setup.timeout.ms"),
            ],
        ),
        group(
            NO_REPLICATION,
            [
                boolean("auto.leader.rebalance.enable"),
                long("leader.imbalance.check.interval.seconds"),
                int("num.replica.fetchers"),
                int("replica.fetch.backoff.ms"),
                int("replica.fetch.max.bytes"),
                int("replica.fetch.min.bytes"),
                int("replica.fetch.response.max.bytes"),
                int("replica.fetch.wait.max.ms"),
                long("replica.high.watermark.checkpoint.interval.ms"),
                long("replica.lag.time.max.ms"),
                text("replica.selector.class"),
                int("replica.socket.receive.buffer.bytes"),
                int("replica.socket.timeout.ms"),
                long("unclean.leader.election.interval.ms"),
            ],
        ),
    ]
    .concat()
}
