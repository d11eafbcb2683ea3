//! The group coordinator's settings as typed fields.

use std::ops::RangeInclusive;

use crate::report::Findings;
use crate::resolve::Values;
use crate::value::Lookup;

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Debug)]
pub struct GroupSettings {
    pub initial_rebalance_delay_ms: i64,
    /// From `group.min.session.timeout.ms` to `group.max.session.timeout.ms`.
    pub session_timeout_ms: RangeInclusive<i32>,
    pub max_size: usize,

    pub consumer_session_timeout_ms: i32,
    pub consumer_heartbeat_interval_ms: i32,
    pub consumer_max_size: usize,
    /// At least one, in lower case. The first is the default.
    pub consumer_assignors: Vec<String>,
    pub consumer_migration_policy: MigrationPolicy,

    pub offset_metadata_max_bytes: usize,
    pub offsets_retention_ms: i64,
    pub offsets_retention_check_interval_ms: i64,
    pub offsets_topic_num_partitions: i32,
    pub offsets_topic_replication_factor: i16,
    pub offsets_topic_segment_bytes: i32,
}

/// Whether a group that has members may change from the classic protocol, and back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationPolicy {
    pub upgrade: bool,
    pub downgrade: bool,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self::new(&Values::default(), &mut Findings::default())
    }
}

impl GroupSettings {
    pub(crate) fn new(values: &Values, findings: &mut Findings) -> Self {
        let sessions @ [min, max] =
            ["group.min.session.timeout.ms", "group.max.session.timeout.ms"];
        if values.integer::<i32>(min) > values.integer(max) {
            findings.refuse_any(
                values,
                &sessions,
                format!("Expected `{min}` to be no more than `{max}`."),
            );
        }
        let pace @ [heartbeat, session] =
            ["group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms"];
        if values.integer::<i32>(heartbeat) >= values.integer(session) {
            findings.refuse_any(
                values,
                &pace,
                format!("Expected `{heartbeat}` to be less than `{session}`."),
            );
        }
        let assignors = values.list("group.consumer.assignors");
        if assignors.is_empty() {
            findings.refuse_any(values, &["group.consumer.assignors"], "Expected at least one.");
        }
        let policy = values.text("group.consumer.migration.policy");
        Self {
            initial_rebalance_delay_ms: values.integer("group.initial.rebalance.delay.ms"),
            session_timeout_ms: values.integer(min)..=values.integer(max),
            max_size: values.integer("group.max.size"),

            consumer_session_timeout_ms: values.integer(session),
            consumer_heartbeat_interval_ms: values.integer(heartbeat),
            consumer_max_size: values.integer("group.consumer.max.size"),
            consumer_assignors: assignors,
            consumer_migration_policy: MigrationPolicy {
                upgrade: matches!(&*policy, "bidirectional" | "upgrade"),
                downgrade: matches!(&*policy, "bidirectional" | "downgrade"),
            },

            offset_metadata_max_bytes: values.integer("offset.metadata.max.bytes"),
            offsets_retention_ms: values.integer::<i64>("offsets.retention.minutes") * 60_000,
            offsets_retention_check_interval_ms: values
                .integer("offsets.retention.check.interval.ms"),
            offsets_topic_num_partitions: values.integer("offsets.topic.num.partitions"),
            offsets_topic_replication_factor: values.integer("offsets.topic.replication.factor"),
            offsets_topic_segment_bytes: values.integer("offsets.topic.segment.bytes"),
        }
    }
}
