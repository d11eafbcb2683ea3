//! The transaction coordinator's settings as typed fields.

use crate::resolve::Values;
use crate::value::Lookup;

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Debug)]
pub struct TransactionSettings {
    pub max_timeout_ms: i32,
    pub id_expiration_ms: i64,
    pub state_log_num_partitions: i32,
    pub state_log_replication_factor: i16,
    pub state_log_min_isr: i32,
    pub state_log_segment_bytes: i32,
}

impl Default for TransactionSettings {
    fn default() -> Self {
        Self::new(&Values::default())
    }
}

impl TransactionSettings {
    pub(crate) fn new(values: &Values) -> Self {
        Self {
            max_timeout_ms: values.integer("transaction.max.timeout.ms"),
            id_expiration_ms: values.integer("transactional.id.expiration.ms"),
            state_log_num_partitions: values.integer("transaction.state.log.num.partitions"),
            state_log_replication_factor: values
                .integer("transaction.state.log.replication.factor"),
            state_log_min_isr: values.integer("transaction.state.log.min.isr"),
            state_log_segment_bytes: values.integer("transaction.state.log.segment.bytes"),
        }
    }
}
