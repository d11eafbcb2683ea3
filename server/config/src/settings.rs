//! The node's settings as typed fields, and the rules that span several of them.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use skidway_security::acl::Authorizer;

use crate::address::Address;
use crate::change::SettingError;
use crate::groups::GroupSettings;
use crate::listeners::{self, Listener};
use crate::live::{LiveSettings, Overrides};
use crate::quorum::QuorumSettings;
use crate::quotas::QuotaSettings;
use crate::replication::ReplicationSettings;
use crate::report::Findings;
use crate::resolve::{Assignment, Values};
use crate::security::{self, SecuritySettings};
use crate::tiering::TieringSettings;
use crate::topic::TopicSettings;
use crate::transactions::TransactionSettings;
use crate::value::{Lookup, Value, printable};

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Debug)]
pub struct Settings {
    pub node_id: i32,
    pub broker_rack: Option<String>,
    /// At least one.
    pub log_dirs: Vec<PathBuf>,
    /// Those for clients, of which a broker has at least one.
    pub listeners: Vec<Listener>,
    pub quorum: QuorumSettings,

    pub auto_create_topics_enable: bool,
    pub delete_topic_enable: bool,
    pub num_partitions: i32,
    pub default_replication_factor: i16,
    pub producer_id_expiration: Duration,
    pub groups: GroupSettings,
    pub transactions: TransactionSettings,
    pub replication: ReplicationSettings,
    pub quotas: QuotaSettings,
    pub tiering: TieringSettings,
    /// `None` lets everyone do everything.
    pub authorizer: Option<Authorizer>,
    pub security: SecuritySettings,

    pub log_initial_task_delay: Duration,
    pub log_retention_check_interval: Duration,
    pub log_cleaner_enable: bool,
    pub log_cleaner_backoff: Duration,
    /// Over all cores, as is the next.
    pub log_cleaner_dedupe_buffer_size: u64,
    pub log_cleaner_io_max_bytes_per_second: f64,

    /// `None` leaves the size to the kernel.
    pub socket_send_buffer_bytes: Option<usize>,
    pub socket_receive_buffer_bytes: Option<usize>,
    pub socket_request_max_bytes: usize,
    pub socket_listen_backlog_size: i32,
    pub max_connections: usize,
    pub max_connections_per_ip: usize,
    /// `None` keeps idle connections open.
    pub connections_max_idle: Option<Duration>,
    pub fetch_max_bytes: usize,
    pub max_incremental_fetch_session_cache_slots: usize,
    pub max_request_partition_size_limit: usize,

    /// `None` means every core that the process may use.
    pub cores: Option<usize>,
    /// Over all cores. `None` means 512 MiB for each.
    pub memory_bytes: Option<u64>,
    pub http_listener: Address,
    pub journal_bytes: u64,
    pub journal_bypass_bytes: usize,
    pub sync_bytes: u64,
    pub min_free_bytes: u64,
    pub scrub_bytes_per_second: u64,
    pub scrub_delay: Duration,
    pub write_bytes: usize,
    pub write_depth: usize,
    pub log_level: tracing::Level,
    /// Whether `skidway.log.format` is `json`.
    pub logs_json: bool,
    /// `None` if no request counts as slow.
    pub slow_request: Option<Duration>,

    values: Arc<Values>,
}

impl Settings {
    /// The result means nothing if this, or anything before it, found a problem.
    pub(crate) fn new(values: Values, findings: &mut Findings) -> Self {
        let listeners = listeners::resolve(&values, findings);
        let quorum = QuorumSettings::new(&values, &listeners, findings);
        check_node_id(&values, findings);
        check_log_dirs(&values, findings);
        let http_listener = Address::parse(&values.text("skidway.http.listener"))
            .expect("the table admits only addresses");
        let security =
            SecuritySettings::new(&values, &listeners.clients, &quorum, &http_listener, findings);
        check_topic_defaults(&values, findings);
        Self {
            node_id: values.integer("node.id"),
            broker_rack: Some(values.text("broker.rack")).filter(|rack| !rack.is_empty()),
            log_dirs: values.list("log.dirs").into_iter().map(PathBuf::from).collect(),
            listeners: listeners.clients,
            quorum,

            auto_create_topics_enable: values.boolean("auto.create.topics.enable"),
            delete_topic_enable: values.boolean("delete.topic.enable"),
            num_partitions: values.integer("num.partitions"),
            default_replication_factor: values.integer("default.replication.factor"),
            producer_id_expiration: values.milliseconds("producer.id.expiration.ms"),
            groups: GroupSettings::new(&values, findings),
            transactions: TransactionSettings::new(&values),
            replication: ReplicationSettings::new(&values, findings),
            quotas: QuotaSettings::new(&values, findings),
            tiering: TieringSettings::new(&values, findings),
            authorizer: security::authorizer(&values, findings),
            security,

            log_initial_task_delay: values.milliseconds("log.initial.task.delay.ms"),
            log_retention_check_interval: values.milliseconds("log.retention.check.interval.ms"),
            log_cleaner_enable: values.boolean("log.cleaner.enable"),
            log_cleaner_backoff: values.milliseconds("log.cleaner.backoff.ms"),
            log_cleaner_dedupe_buffer_size: values.integer("log.cleaner.dedupe.buffer.size"),
            log_cleaner_io_max_bytes_per_second: values
                .double("log.cleaner.io.max.bytes.per.second"),

            socket_send_buffer_bytes: values.optional("socket.send.buffer.bytes"),
            socket_receive_buffer_bytes: values.optional("socket.receive.buffer.bytes"),
            socket_request_max_bytes: values.integer("socket.request.max.bytes"),
            socket_listen_backlog_size: values.integer("socket.listen.backlog.size"),
            max_connections: values.integer("max.connections"),
            max_connections_per_ip: values.integer("max.connections.per.ip"),
            connections_max_idle: values
                .optional("connections.max.idle.ms")
                .map(Duration::from_millis),
            fetch_max_bytes: values.integer("fetch.max.bytes"),
            max_incremental_fetch_session_cache_slots: values
                .integer("max.incremental.fetch.session.cache.slots"),
            max_request_partition_size_limit: values.integer("max.request.partition.size.limit"),

            cores: values.optional("skidway.cores"),
            memory_bytes: values.optional("skidway.memory.bytes"),
            http_listener,
            journal_bytes: values.integer("skidway.journal.bytes"),
            journal_bypass_bytes: values.integer("skidway.journal.bypass.bytes"),
            sync_bytes: values.integer("skidway.sync.bytes"),
            min_free_bytes: values.integer("skidway.min.free.bytes"),
            scrub_delay: values.milliseconds("skidway.scrub.delay.ms"),
            scrub_bytes_per_second: values.integer("skidway.scrub.bytes.per.second"),
            write_bytes: values.integer("skidway.write.bytes"),
            write_depth: values.integer("skidway.write.depth"),
            log_level: (values.text("skidway.log.level").parse())
                .expect("the table admits only levels"),
            logs_json: values.text("skidway.log.format").eq_ignore_ascii_case("json"),
            slow_request: values.optional("skidway.slow.request.ms").map(Duration::from_millis),

            values: Arc::new(values),
        }
    }

    /// One of [`Self::listeners`], in upper case.
    pub fn inter_broker_listener_name(&self) -> &str {
        &self.quorum.inter_broker_listener_name
    }

    /// These, under what clients have set for this broker and for all brokers.
    pub fn live(&self, own: &Overrides, shared: &Overrides) -> LiveSettings {
        LiveSettings::new(self.values.clone(), own, shared)
    }

    /// A topic's own settings over these alone, checked as Kafka checks CreateTopics.
    pub fn topic(&self, overrides: &Overrides) -> Result<TopicSettings, SettingError> {
        let live = self.live(&Overrides::new(), &Overrides::new());
        live.check_topic(overrides).map(|()| live.topic(overrides))
    }

    /// The last value given for each key, with its origin. The rest are the table's defaults.
    pub fn assignments(&self) -> &[Assignment] {
        &self.values.assignments
    }
}

fn check_node_id(values: &Values, findings: &mut Findings) {
    let Some(winner) = values.winner("node.id") else { return };
    let ids = values.assignments.iter().filter(|given| given.setting.principal() == "node.id");
    for other in ids.filter(|other| other.value != winner.value) {
        let Assignment { key, value, .. } = winner;
        findings.refuse(other, format!("Expected {value}, the same as `{key}`."));
    }
}

fn check_log_dirs(values: &Values, findings: &mut Findings) {
    let dirs = values.list("log.dirs");
    if dirs.is_empty() {
        findings.refuse_any(values, &["log.dirs"], "Expected at least one directory.");
    }
    let mut seen = HashSet::new();
    for dir in &dirs {
        let parts = Path::new(dir).components().filter(|part| *part != Component::CurDir);
        if !seen.insert(parts.collect::<PathBuf>()) {
            let text = format!("{} is listed twice.", printable(dir));
            return findings.refuse_any(values, &["log.dirs"], text);
        }
    }
}

fn check_topic_defaults(values: &Values, findings: &mut Findings) {
    if values.integer::<i64>("log.retention.ms") == 0 {
        let text = "Expected at least 1, or -1 to keep records for ever.";
        findings.refuse_any(values, &["log.retention.ms"], text);
    }

    let lags @ [min, max] =
        ["log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"];
    if values.integer::<i64>(min) > values.integer(max) {
        findings.refuse_any(values, &lags, format!("Expected no more than `{max}`."));
    }

    if let Some(messages) = values.winner("log.flush.interval.messages")
        && !matches!(messages.value, Value::Integer(1 | i64::MAX))
        && values.integer::<u64>("log.flush.interval.ms") == 0
    {
        let text = "Every write is still synced before it is acknowledged. \
                    Set `log.flush.interval.ms` to sync less often.";
        findings.caution(messages, text);
    }
}
