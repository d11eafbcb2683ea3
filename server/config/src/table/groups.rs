//! Rows for groups and their offsets.

use super::Setting;
use crate::kind::{INT, Kind, LONG, MIB, SHORT};

pub(super) fn settings() -> Vec<Setting> {
    vec![
        Setting::new("group.initial.rebalance.delay.ms", INT.milliseconds().at_least(0)).default("3000").about("How long an empty classic group waits for more members before it assigns."),
        Setting::new("group.min.session.timeout.ms", INT.milliseconds().at_least(1)).default("6000").about("The shortest session that a member of a classic group may ask for."),
        Setting::new("group.max.session.timeout.ms", INT.milliseconds().at_least(1)).default("1800000").about("The longest."),
        Setting::new("group.max.size", INT.at_least(1)).default("2147483647").about("The most members in a classic group."),
        Setting::new("group.consumer.session.timeout.ms", INT.milliseconds().at_least(1)).default("45000").about("How long a silent member stays in a group that uses the consumer protocol."),
        Setting::new("group.consumer.heartbeat.interval.ms", INT.milliseconds().at_least(1)).default("5000").about("How often its members are told to send a heartbeat."),
        Setting::new("group.consumer.max.size", INT.at_least(1)).default("2147483647").about("The most members in such a group."),
        Setting::new("group.consumer.assignors", Kind::List(&Kind::Choice(&["uniform", "range"]))).default("uniform,range").about("The assignors that its members may ask for. The first is the default."),
        Setting::new("group.consumer.migration.policy", Kind::Choice(&["bidirectional", "upgrade", "downgrade", "disabled"])).default("bidirectional").about("Whether a group that has members may change to the consumer protocol, and back."),
        Setting::new("offset.metadata.max.bytes", INT.bytes().at_least(0)).default("4096").about("The most metadata beside one committed offset."),
        Setting::new("offsets.retention.minutes", INT.minutes().at_least(1)).default("10080").about("How long an offset is kept once its group is empty, or no longer reads its topic."),
        Setting::new("offsets.retention.check.interval.ms", LONG.milliseconds().at_least(1)).default("600000").about("How often to look for such offsets."),
        Setting::new("offsets.topic.num.partitions", INT.between(1, 10_000)).default("50").about("The partitions that `__consumer_offsets` is created with."),
        Setting::new("offsets.topic.replication.factor", SHORT.at_least(1)).default("3").about("Its replicas, or as many as there are brokers."),
        Setting::new("offsets.topic.segment.bytes", INT.bytes().at_least(MIB)).default("1048576").about("Its segment size. A start reads what is not yet compacted, so this is far below Kafka's 100 MiB."),
    ]
}
