//! Rows for transactions.

use super::Setting;
use crate::kind::{INT, MIB, SHORT};

pub(super) fn settings() -> Vec<Setting> {
    vec![
        Setting::new("transaction.max.timeout.ms", INT.milliseconds().at_least(1)).default("900000").about("The longest timeout that a producer may ask for its transactions."),
        Setting::new("transactional.id.expiration.ms", INT.milliseconds().at_least(1)).default("604800000").about("How long a transactional id is remembered after its last transaction."),
        Setting::new("transaction.state.log.num.partitions", INT.between(1, 10_000)).default("50").about("The partitions that `__transaction_state` is created with."),
        Setting::new("transaction.state.log.replication.factor", SHORT.at_least(1)).default("3").about("Its replicas, or as many as there are brokers."),
        Setting::new("transaction.state.log.min.isr", INT.at_least(1)).default("2").about("Its `min.insync.replicas`, or as many as it has replicas."),
        Setting::new("transaction.state.log.segment.bytes", INT.bytes().at_least(MIB)).default("1048576").about("Its segment size. A new coordinator reads what is not yet compacted, so this is far below Kafka's 100 MiB."),
    ]
}
