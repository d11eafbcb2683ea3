//! Kafka's settings for groups and transactions.

use super::{boolean, class, group, int, list, long, short, text};
use crate::table::Setting;
use crate::table::Support::NoEffect;
use crate::table::log::NO_SHARE_GROUPS;

pub(super) fn settings() -> Vec<Setting> {
    [
        group(
            NoEffect("The group coordinator needs no such tuning. Remove it."),
            [
                int("group.consumer.assignment.interval.ms").default("1000"),
                boolean("group.consumer.assignor.offload.enable").default("true").unlisted(),
                int("group.consumer.max.assignment.interval.ms").default("15000"),
                int("group.consumer.max.heartbeat.interval.ms").default("15000"),
                int("group.consumer.max.session.timeout.ms").default("60000"),
                int("group.consumer.min.assignment.interval.ms").default("0"),
                int("group.consumer.min.heartbeat.interval.ms").default("5000"),
                int("group.consumer.min.session.timeout.ms").default("45000"),
                int("group.consumer.regex.refresh.interval.ms").default("600000").unlisted(),
                int("group.coordinator.append.linger.ms").default("-1"),
                int("group.coordinator.background.threads").default("2"),
                int("group.coordinator.cached.buffer.max.bytes").default("1048588"),
                list("group.coordinator.rebalance.protocols").default("classic,consumer,streams"),
                int("group.coordinator.threads").default("4"),
                int("offsets.commit.timeout.ms").default("5000"),
                int("offsets.load.buffer.size").default("5242880"),
                int("offsets.topic.compression.codec").default("0"),
            ],
        ),
        group(
            NO_SHARE_GROUPS,
            [
                boolean("errors.deadletterqueue.auto.create.topics.enable").default("false"),
                text("errors.deadletterqueue.topic.name.prefix").default("dlq."),
                int("group.share.assignment.interval.ms").default("1000"),
                boolean("group.share.assignor.offload.enable").default("true").unlisted(),
                list("group.share.assignors").default("simple"),
                int("group.share.delivery.count.limit").default("5"),
                text("group.share.dlq.manager.class.name")
                    .default("org.apache.kafka.server.share.dlq.DefaultShareGroupDLQManager")
                    .unlisted(),
                int("group.share.heartbeat.interval.ms").default("5000"),
                int("group.share.initialize.retry.interval.ms").default("30000").unlisted(),
                int("group.share.max.assignment.interval.ms").default("15000"),
                int("group.share.max.delivery.count.limit").default("10"),
                int("group.share.max.heartbeat.interval.ms").default("15000"),
                int("group.share.max.partition.max.record.locks").default("4000"),
                int("group.share.max.record.lock.duration.ms").default("60000"),
                int("group.share.max.session.timeout.ms").default("60000"),
                int("group.share.max.share.sessions").default("2000"),
                int("group.share.max.size").default("200"),
                int("group.share.min.assignment.interval.ms").default("0"),
                int("group.share.min.delivery.count.limit").default("2"),
                int("group.share.min.heartbeat.interval.ms").default("5000"),
                int("group.share.min.partition.max.record.locks").default("100"),
                int("group.share.min.record.lock.duration.ms").default("15000"),
                int("group.share.min.session.timeout.ms").default("45000"),
                int("group.share.partition.max.record.locks").default("2000"),
                text("group.share.persister.class.name")
                    .default("org.apache.kafka.server.share.persister.DefaultStatePersister")
                    .unlisted(),
                int("group.share.record.lock.duration.ms").default("30000"),
                int("group.share.session.timeout.ms").default("45000"),
                long("group.streams.acceptable.recovery.lag").default("10000").unlisted(),
                int("group.streams.assignment.interval.ms").default("1000"),
                boolean("group.streams.assignor.offload.enable").default("true").unlisted(),
                list("group.streams.assignors").default("sticky"),
                int("group.streams.heartbeat.interval.ms").default("5000"),
                int("group.streams.initial.rebalance.delay.ms").default("3000"),
                int("group.streams.max.assignment.interval.ms").default("15000"),
                int("group.streams.max.heartbeat.interval.ms").default("15000"),
                int("group.streams.max.session.timeout.ms").default("60000"),
                int("group.streams.max.size").default("2147483647"),
                int("group.streams.max.standby.replicas").default("2"),
                int("group.streams.max.warmup.replicas").default("20").unlisted(),
                int("group.streams.min.assignment.interval.ms").default("0"),
                int("group.streams.min.heartbeat.interval.ms").default("5000"),
                int("group.streams.min.session.timeout.ms").default("45000"),
                int("group.streams.min.task.offset.interval.ms").default("15000").unlisted(),
                int("group.streams.num.standby.replicas").default("0"),
                int("group.streams.num.warmup.replicas").default("2").unlisted(),
                list("group.streams.rack.aware.assignment.tags").default(""),
                int("group.streams.session.timeout.ms").default("45000"),
                int("group.streams.task.offset.interval.ms").default("60000").unlisted(),
                class("group.streams.topology.description.plugin.class"),
                int("share.coordinator.append.linger.ms").default("-1"),
                int("share.coordinator.cached.buffer.max.bytes").default("1048588"),
                int("share.coordinator.cold.partition.snapshot.interval.ms")
                    .default("300000")
                    .unlisted(),
                int("share.coordinator.load.buffer.size").default("5242880"),
                int("share.coordinator.snapshot.update.records.per.snapshot").default("500"),
                int("share.coordinator.state.topic.compression.codec").default("0"),
                short("share.coordinator.state.topic.min.isr").default("2"),
                int("share.coordinator.state.topic.num.partitions").default("50"),
                int("share.coordinator.state.topic.prune.interval.ms").default("300000").unlisted(),
                short("share.coordinator.state.topic.replication.factor").default("3"),
                int("share.coordinator.state.topic.segment.bytes").default("104857600"),
                int("share.coordinator.threads").default("1"),
                int("share.coordinator.write.timeout.ms").default("5000"),
                int("share.fetch.purgatory.purge.interval.requests").default("1000"),
            ],
        ),
        group(
            NoEffect("The transaction coordinator keeps exact deadlines, and needs no such tuning. Remove it."),
            [
                int("add.partitions.to.txn.retry.backoff.max.ms").default("100"),
                int("add.partitions.to.txn.retry.backoff.ms").default("20"),
                int("transaction.abort.timed.out.transaction.cleanup.interval.ms").default("10000"),
                int("transaction.remove.expired.transaction.cleanup.interval.ms")
                    .default("3600000"),
                int("transaction.state.log.load.buffer.size").default("5242880"),
            ],
        ),
        group(
            NoEffect("A partition always checks with the coordinator before it opens a transaction."),
            [boolean("transaction.partition.verification.enable").default("true")],
        ),
        group(
            NoEffect("Two-phase commit with an outside coordinator is not served."),
            [boolean("transaction.two.phase.commit.enable").default("false")],
        ),
    ]
    .concat()
}
