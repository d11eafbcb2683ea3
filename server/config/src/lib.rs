//! Skidway's settings, declared in one table.
//!
//! [`load`] reads entries from a file, the environment and flags (`source`), finds each in the
//! [`table`] and parses it (`resolve`), checks the settings against each other (`listeners`,
//! `quorum`, `security`, `settings`), and says what became of every entry (`report`).
//! Clients then lay their own values over those (`live`, `change`) and read them back (`describe`).
//! The crate knows nothing of storage or the wire.

mod address;
mod change;
mod describe;
mod groups;
mod kind;
mod listeners;
mod live;
mod quorum;
mod quotas;
mod reference;
mod replication;
mod report;
mod resolve;
mod security;
mod settings;
mod source;
mod store;
mod table;
mod tiering;
mod topic;
mod transactions;
mod value;

pub use crate::address::Address;
pub use crate::change::{Change, Edit, SettingError};
pub use crate::describe::{Entry, Source, Synonym};
pub use crate::groups::{GroupSettings, MigrationPolicy};
pub use crate::kind::{Form, Integer, Kind, Width};
pub use crate::listeners::Listener;
pub use crate::live::{LiveSettings, Overrides, Reach};
pub use crate::quorum::QuorumSettings;
pub use crate::quotas::QuotaSettings;
pub use crate::reference::reference;
pub use crate::replication::{ReplicationSettings, ThrottledReplicas, Throttles};
pub use crate::report::{Finding, Refusal, Report};
pub use crate::resolve::Assignment;
pub use crate::security::{Port, SecuritySettings, client_security};
pub use crate::settings::Settings;
pub use crate::source::{Origin, Sources, withhold_variables};
pub use crate::store::{Bucket, Cloud, Keys, StoreSettings};
pub use crate::table::{Scope, Setting, StandIn, Support, table};
pub use crate::tiering::{TieringRates, TieringSettings, TopicTiering};
pub use crate::topic::{CleanupPolicy, Compression, Flush, TimestampType, TopicSettings};
pub use crate::transactions::TransactionSettings;
pub use crate::value::{Secret, Value, printable};

#[derive(Debug)]
pub struct Loaded {
    pub settings: Settings,
    pub report: Report,
}

/// Reads every source to its end, so that one run finds every problem.
pub fn load(sources: Sources) -> Result<Loaded, Refusal> {
    let mut findings = report::Findings::default();
    let entries = sources.read(&mut findings);
    // A source that was read in part would make the settings seem to contradict each other.
    let read_whole = !findings.has_problems();
    let values = resolve::resolve(entries, &mut findings);
    let settings = read_whole.then(|| Settings::new(values, &mut findings));
    match settings {
        Some(settings) if !findings.has_problems() => {
            Ok(Loaded { report: findings.into_report(&settings), settings })
        }
        _ => Err(findings.into_refusal()),
    }
}
