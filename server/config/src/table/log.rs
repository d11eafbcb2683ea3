//! Rows for topics and their logs. Most give the node's default for a topic setting.

use super::Setting;
use super::Support::{self, NoEffect};
use crate::kind::{HOUR_MS, INT, Kind, LONG, MIB, MINUTE_MS};

pub(super) const NO_SHARE_GROUPS: Support =
    NoEffect("Share groups and streams groups are not served.");

const CODECS: &[&str] = &["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"];

pub(super) fn topics() -> Vec<Setting> {
    vec![
        Setting::new("auto.create.topics.enable", Kind::Boolean)
            .default("true")
            .about("Whether asking for an unknown topic's metadata may create it."),
        Setting::new("delete.topic.enable", Kind::Boolean)
            .default("true")
            .about("Whether topics may be deleted."),
        Setting::new("num.partitions", INT.at_least(1))
            .default("1")
            .about("The partitions of a topic that is created without a count."),
        Setting::new("default.replication.factor", INT.between(1, i16::MAX.into()))
            .default("1")
            .about("The replicas of a topic that is created without a count."),
        Setting::new("producer.id.expiration.ms", INT.milliseconds().at_least(1))
            .default("86400000")
            .about("How long a partition remembers an idempotent producer after its last write."),
        Setting::new("errors.deadletterqueue.group.enable", Kind::Boolean)
            .default("false")
            .topic_only()
            .support(NO_SHARE_GROUPS),
    ]
}

pub(super) fn durability() -> Vec<Setting> {
    vec![
        Setting::new("log.flush.interval.ms", LONG.milliseconds().at_least(0))
            .default("0")
            .topic("flush.ms")
            .about(
                "At 0, a write is acknowledged once it is synced. Otherwise it is acknowledged \
                 once written, and synced within this time. Kafka's default is never to sync.",
            ),
        Setting::new("log.flush.interval.messages", LONG.at_least(1))
            .default("9223372036854775807")
            .topic("flush.messages")
            .about(
                "Also sync after this many records; 1 syncs before every acknowledgement. \
                 A larger count never weakens a topic: while `flush.ms` is 0 it changes nothing.",
            ),
        Setting::new("min.insync.replicas", INT.at_least(1))
            .default("1")
            .topic("min.insync.replicas")
            .about("How many replicas must be in sync for a write with acks=all. As in Kafka, no more are asked for than there are."),
    ]
}

pub(super) fn segments() -> Vec<Setting> {
    vec![
        Setting::new("log.segment.bytes", INT.bytes().at_least(MIB))
            .default("1073741824")
            .topic("segment.bytes")
            .about("A segment rolls before it passes this size."),
        Setting::new("internal.segment.bytes", INT.bytes().at_least(1))
            .topic_only()
            .unlisted()
            .about("Replaces `segment.bytes` and has no floor, for tests."),
        Setting::new("log.roll.ms", LONG.milliseconds().at_least(1))
            .default("604800000")
            .topic("segment.ms")
            .about("A segment rolls at this age."),
        Setting::new("log.roll.hours", INT.hours().at_least(1))
            .default("168")
            .stands_in_for("log.roll.ms", HOUR_MS),
        Setting::new("log.roll.jitter.ms", LONG.milliseconds().at_least(0))
            .default("0")
            .topic("segment.jitter.ms")
            .about("Up to this much is taken off that age, so that partitions roll apart."),
        Setting::new("log.roll.jitter.hours", INT.hours().at_least(0))
            .default("0")
            .stands_in_for("log.roll.jitter.ms", HOUR_MS),
        Setting::new("log.index.size.max.bytes", INT.bytes().at_least(4))
            .default("10485760")
            .topic("segment.index.bytes")
            .about("A segment rolls when an index reaches this size."),
        Setting::new("log.index.interval.bytes", INT.bytes().at_least(0))
            .default("4096")
            .topic("index.interval.bytes")
            .about("How much of a segment lies between two index entries."),
        Setting::new("log.preallocate", Kind::Boolean)
            .default("true")
            .topic("preallocate")
            .about("Whether disk space is reserved ahead of writes. Kafka's default is false."),
    ]
}

pub(super) fn records() -> Vec<Setting> {
    vec![
        Setting::new("message.max.bytes", INT.bytes().at_least(0))
            .default("1048588")
            .topic("max.message.bytes")
            .about("The largest record batch, after compression."),
        Setting::new("max.decompressed.message.bytes", INT.bytes().between(1, 2_147_483_639))
            .default("2147483639")
            .topic("max.decompressed.message.bytes")
            .support(NoEffect("A batch may inflate to 128 MiB; see `message.max.bytes`.")),
        Setting::new("compression.type", Kind::Choice(CODECS))
            .default("producer")
            .topic("compression.type")
            .about("The codec that batches are stored in; `producer` keeps each as it came."),
        Setting::new("compression.gzip.level", INT.between(1, 9).or(-1))
            .default("-1")
            .topic("compression.gzip.level")
            .about("The level when the broker compresses with gzip; -1 is gzip's default."),
        Setting::new("compression.lz4.level", INT.between(1, 17))
            .default("9")
            .topic("compression.lz4.level")
            .support(NoEffect("lz4 has one level here. Use zstd for smaller batches.")),
        Setting::new("compression.zstd.level", INT.between(-131_072, 22))
            .default("3")
            .topic("compression.zstd.level")
            .about("The level when the broker compresses with zstd."),
        Setting::new("log.message.timestamp.type", Kind::Choice(&["CreateTime", "LogAppendTime"]))
            .default("CreateTime")
            .topic("message.timestamp.type")
            .about("Whether records carry the producer's time or the broker's."),
        Setting::new("log.message.timestamp.before.max.ms", LONG.milliseconds().at_least(0))
            .default("9223372036854775807")
            .topic("message.timestamp.before.max.ms")
            .about("How far a producer's timestamp may lie behind the broker's clock."),
        Setting::new("log.message.timestamp.after.max.ms", LONG.milliseconds().at_least(0))
            .default("3600000")
            .topic("message.timestamp.after.max.ms")
            .about("How far a producer's timestamp may lie ahead of the broker's clock."),
    ]
}

pub(super) fn cleanup() -> Vec<Setting> {
    vec![
        Setting::new("log.cleanup.policy", Kind::List(&Kind::Choice(&["compact", "delete"])))
            .default("delete")
            .topic("cleanup.policy")
            .about("How old records go."),
        Setting::new("log.retention.ms", LONG.milliseconds().at_least(-1))
            .default("604800000")
            .topic("retention.ms")
            .about("How long records are kept; -1 means for ever. Only a topic may say 0."),
        Setting::new("log.retention.minutes", INT.minutes().at_least(-1))
            .stands_in_for("log.retention.ms", MINUTE_MS),
        Setting::new("log.retention.hours", INT.hours().at_least(-1)).default("168")
            .stands_in_for("log.retention.ms", HOUR_MS),
        Setting::new("log.retention.bytes", LONG.bytes())
            .default("-1")
            .topic("retention.bytes")
            .about("How much each partition keeps; -1 means everything."),
        Setting::new("log.retention.check.interval.ms", LONG.milliseconds().at_least(1))
            .default("300000")
            .about("How often to look for expired segments."),
        Setting::new("log.segment.delete.delay.ms", LONG.milliseconds().at_least(0))
            .default("60000")
            .topic("file.delete.delay.ms")
            .support(NoEffect("A segment's files are removed as soon as the reads under way have ended.")),
        Setting::new("log.cleaner.delete.retention.ms", LONG.milliseconds().at_least(0))
            .default("86400000")
            .topic("delete.retention.ms")
            .about("How long compaction keeps a tombstone."),
        Setting::new("log.cleaner.min.compaction.lag.ms", LONG.milliseconds().at_least(0))
            .default("0")
            .topic("min.compaction.lag.ms")
            .about("The age below which a record is not compacted."),
        Setting::new("log.cleaner.max.compaction.lag.ms", LONG.milliseconds().at_least(1))
            .default("9223372036854775807")
            .topic("max.compaction.lag.ms")
            .about("The age at which a record is due for compaction."),
        Setting::new("log.cleaner.min.cleanable.ratio", Kind::Ratio)
            .default("0.5")
            .topic("min.cleanable.dirty.ratio")
            .about("The uncompacted share of a log at which compaction starts."),
        Setting::new("log.initial.task.delay.ms", LONG.milliseconds().at_least(0))
            .default("30000")
            .unlisted()
            .about("How long after a start retention first runs."),
        Setting::new("log.cleaner.enable", Kind::Boolean)
            .default("true")
            .about("Whether anything is compacted, committed offsets included."),
        Setting::new("log.cleaner.backoff.ms", LONG.milliseconds().at_least(0))
            .default("15000")
            .about("How long the cleaner rests when it finds nothing to compact."),
        Setting::new("log.cleaner.dedupe.buffer.size", LONG.bytes().at_least(1024))
            .default("134217728")
            .about("The memory for compaction's key maps, over all cores, up to a quarter of `skidway.memory.bytes`."),
        Setting::new("log.cleaner.io.max.bytes.per.second", Kind::Double)
            .default("1.7976931348623157E308")
            .about("How fast compaction may read and write, over all cores."),
    ]
}
