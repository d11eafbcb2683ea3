//! The settings of tiered storage as typed fields, and Kafka's rules for a tiered topic.

use std::time::Duration;

use crate::change::SettingError;
use crate::live::{InForce, LiveSettings, Overrides};
use crate::report::Findings;
use crate::resolve::Values;
use crate::store::{self, StoreSettings};
use crate::topic::TopicValues;
use crate::value::Lookup;

const TIERED: &str = "remote.storage.enable";
const COPY_DISABLE: &str = "remote.log.copy.disable";
const DELETE_ON_DISABLE: &str = "remote.log.delete.on.disable";

/// The local limit that stands for the total one.
const AS_TOTAL: i64 = -2;

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Debug, PartialEq)]
pub struct TieringSettings {
    pub store: Option<StoreSettings>,
    pub task_interval: Duration,
    pub fetch_max_wait: Duration,
    pub list_offsets_timeout: Duration,
    pub timeout: Duration,
    /// Over all cores.
    pub cache_bytes: usize,
    pub prefetch_bytes: usize,
    pub sweep_interval: Duration,
}

/// What a topic with `remote.storage.enable` has. `None` means no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicTiering {
    pub local_retention_ms: Option<u64>,
    pub local_retention_bytes: Option<u64>,
    pub copy_disable: bool,
}

/// In bytes a second, over all of a broker's cores. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TieringRates {
    pub copy: Option<u64>,
    pub fetch: Option<u64>,
}

impl TieringSettings {
    pub(crate) fn new(values: &Values, findings: &mut Findings) -> Self {
        Self {
            store: StoreSettings::new(values, findings),
            task_interval: values.milliseconds("remote.log.manager.task.interval.ms"),
            fetch_max_wait: values.milliseconds("remote.fetch.max.wait.ms"),
            list_offsets_timeout: values.milliseconds("remote.list.offsets.request.timeout.ms"),
            timeout: values.milliseconds("skidway.tiering.timeout.ms"),
            cache_bytes: values.integer("skidway.tiering.cache.bytes"),
            prefetch_bytes: values.integer("skidway.tiering.prefetch.bytes"),
            sweep_interval: values.milliseconds("skidway.tiering.sweep.interval.ms"),
        }
    }
}

impl TopicTiering {
    pub(crate) fn of(topic: &TopicValues) -> Option<Self> {
        let local = |name: &str| match topic.integer(name) {
            AS_TOTAL => topic.optional(name.trim_start_matches("local.")),
            _ => topic.optional(name),
        };
        topic.boolean(TIERED).then(|| Self {
            local_retention_ms: local("local.retention.ms"),
            local_retention_bytes: local("local.retention.bytes"),
            copy_disable: topic.boolean(COPY_DISABLE),
        })
    }
}

impl LiveSettings {
    pub fn tiering_rates(&self) -> TieringRates {
        let rate = |name| InForce(self).optional(name).filter(|&rate| rate < i64::MAX as u64);
        TieringRates {
            copy: rate("remote.log.manager.copy.max.bytes.per.second"),
            fetch: rate("remote.log.manager.fetch.max.bytes.per.second"),
        }
    }

    pub(crate) fn check_tiering(&self, overrides: &Overrides) -> Result<(), SettingError> {
        let topic = self.topic_defaults.with(overrides);
        let invalid =
            |name, reason: &str| Err(SettingError::invalid(name, &topic.text(name), reason));
        if !topic.boolean(TIERED) {
            return Ok(());
        }
        if !StoreSettings::is_given(&self.node) {
            let needs = format!("{} and skidway.tiering.url", store::ENABLE);
            return invalid(TIERED, &format!("This broker has no tiered storage. Set {needs}"));
        }
        if topic.list("cleanup.policy").iter().any(|policy| policy == "compact") {
            return invalid(TIERED, "A compacted topic cannot be tiered");
        }
        for name in ["local.retention.bytes", "local.retention.ms"] {
            let total_name = name.trim_start_matches("local.");
            let (local, total): (i64, i64) = (topic.integer(name), topic.integer(total_name));
            if local == AS_TOTAL || local == total {
                continue;
            }
            if total >= 0 && !(0..total).contains(&local) {
                return invalid(name, &format!("Value must be no more than {total_name}"));
            }
            if topic.boolean(COPY_DISABLE) {
                let reason = format!("With {COPY_DISABLE}, value must be -2 or equal {total_name}");
                return invalid(name, &reason);
            }
        }
        Ok(())
    }

    /// Switching tiering off deletes records, so it must be asked for twice.
    pub(crate) fn check_untiering(
        &self,
        current: &Overrides,
        next: &Overrides,
    ) -> Result<(), SettingError> {
        let [current, next] = [current, next].map(|it| self.topic_defaults.with(it));
        if !current.boolean(TIERED) || next.boolean(TIERED) || next.boolean(DELETE_ON_DISABLE) {
            return Ok(());
        }
        let reason = format!(
            "That deletes the records in the object store. To do so, also set {DELETE_ON_DISABLE}. \
             To keep them and only stop uploading, set {COPY_DISABLE} instead"
        );
        Err(SettingError::invalid(TIERED, "false", &reason))
    }
}
