//! Rows for the node itself: who it is, where it listens and what it may use.

use super::security::PROTOCOL;
use super::{Setting, Support};
use crate::address::{self, Address, Endpoint};
use crate::kind::{Form, GIB, INT, KIB, Kind, LONG, MIB};

pub(super) const ADDRESS: Kind =
    Kind::Form(Form { looks_like: "`host:port`", accepts: |text| Address::parse(text).is_some() });
const ENDPOINT: Kind = Kind::Form(Form {
    looks_like: "`NAME://host:port`",
    accepts: |text| Endpoint::parse(text).is_some(),
});
const MAPPING: Kind = Kind::Form(Form {
    looks_like: "`NAME:PROTOCOL`, with PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
    accepts: |text| address::protocol_mapping(text).is_some(),
});
pub(super) const LISTENER_NAME: Kind = Kind::Form(Form {
    looks_like: "a name of ASCII letters, digits and `._-`",
    accepts: address::is_name,
});

pub(super) fn identity() -> Vec<Setting> {
    vec![
        Setting::new("node.id", INT.at_least(0)).default("1").about("This node's id."),
        Setting::new("broker.id", INT.at_least(0))
            .stands_in_for("node.id", 1)
            .about("If both are set they must agree."),
        Setting::new("broker.rack", Kind::Text).about("The rack that clients are told of."),
        Setting::new("log.dirs", Kind::List(&Kind::Path))
            .default("data")
            .about("Where the data goes. A relative path starts at the working directory."),
        Setting::new("log.dir", Kind::List(&Kind::Path)).stands_in_for("log.dirs", 1),
        Setting::new(
            "skidway.log.level",
            Kind::Choice(&["error", "warn", "info", "debug", "trace"]),
        )
        .default("info")
        .about("The least severe messages that are logged. The logger `root` changes it until the next start."),
        Setting::new("skidway.log.format", Kind::Choice(&["text", "json"]))
            .default("text")
            .about("With `json`, each line of the log is one object."),
        Setting::new("skidway.slow.request.ms", LONG.milliseconds().at_least(0).or(-1))
            .default("500")
            .about("A request that takes this long is logged, with its longest stage; -1 means never."),
    ]
}

pub(super) fn network() -> Vec<Setting> {
    vec![
        Setting::new("listeners", Kind::List(&ENDPOINT))
            .default("PLAINTEXT://127.0.0.1:9092")
            .about("Where to listen. No host means every IPv4 interface, and port 0 a free port."),
        Setting::new("advertised.listeners", Kind::List(&ENDPOINT)).about(
            "What clients are told to connect to; by default what each listener is bound to. \
             No host means this machine's name, and port 0 the bound port.",
        ),
        Setting::new("listener.security.protocol.map", Kind::List(&MAPPING)).about("The protocol of each listener that is not named after one."),
        Setting::new("security.inter.broker.protocol", PROTOCOL)
            .default("PLAINTEXT")
            .about("Chooses the listener that brokers use among themselves, if `inter.broker.listener.name` does not."),
        Setting::new("skidway.http.listener", ADDRESS)
            .default("127.0.0.1:9404")
            .about("Where HTTP, and so `/metrics`, is served. Port 0 means a free port."),
        Setting::new("socket.send.buffer.bytes", INT.bytes().at_least(1).or(-1))
            .default("-1")
            .about("Each connection's SO_SNDBUF; -1 leaves it to the kernel."),
        Setting::new("socket.receive.buffer.bytes", INT.bytes().at_least(1).or(-1))
            .default("-1")
            .about("Each connection's SO_RCVBUF; -1 leaves it to the kernel."),
        Setting::new("socket.request.max.bytes", INT.bytes().at_least(1))
            .default("104857600")
            .about("The largest request. A larger one closes its connection."),
        Setting::new("socket.listen.backlog.size", INT.at_least(1))
            .default("50")
            .about("How many connections may wait to be accepted."),
        Setting::new("max.connections", INT.at_least(1))
            .default("2147483647")
            .about("How many clients' connections may be open at once."),
        Setting::new("max.connections.per.ip", INT.at_least(1))
            .default("2147483647")
            .about("How many of them may come from one address."),
        Setting::new("connections.max.idle.ms", LONG.milliseconds().at_least(1).or(-1))
            .default("600000")
            .about("A connection that is idle for this long is closed; -1 means never."),
        Setting::new("fetch.max.bytes", INT.bytes().at_least(KIB))
            .default("57671680")
            .about("The most that one fetch returns, unless its first batch is larger."),
        Setting::new("max.incremental.fetch.session.cache.slots", INT.at_least(0))
            .default("1000")
            .about("How many fetch sessions are kept."),
        Setting::new("max.request.partition.size.limit", INT.at_least(1))
            .default("2000")
            .about("The most partitions in one page of DescribeTopicPartitions."),
    ]
}

pub(super) fn resources() -> Vec<Setting> {
    vec![
        Setting::new("skidway.cores", INT.between(1, 1024)).about(
            "How many cores to run on; by default all that the process may use. \
             A larger count shares the CPUs.",
        ),
        Setting::new("skidway.memory.bytes", LONG.bytes().at_least(32 * MIB))
            .about("Memory for caches and buffers, over all cores; by default 512 MiB a core."),
        Setting::new("skidway.journal.bytes", LONG.bytes().between(4 * MIB, 64 * GIB))
            .default("268435456")
            .about("The size of each journal. There is one per core and log directory."),
        Setting::new("skidway.journal.bypass.bytes", INT.bytes().between(0, MIB))
            .default("65536")
            .about("A partition with this much waiting skips the journal and writes its segment."),
        Setting::new("skidway.sync.bytes", LONG.bytes().at_least(0))
            .default("524288")
            .about("A timed sync starts early once this much is written for journalled batches, since a large sync can hold up writes."),
        Setting::new("skidway.min.free.bytes", LONG.bytes().at_least(0))
            .default("134217728")
            .about("Writes are refused while a log directory's disk has less than this left, so that deletion still has room to work."),
        Setting::new("skidway.scrub.bytes.per.second", LONG.bytes().at_least(0))
            .default("4194304")
            .about("How fast each log directory's sealed segments are read, once a week, to find damage. 0 turns that off."),
        Setting::new("skidway.scrub.delay.ms", LONG.milliseconds().at_least(0))
            .default("3600000")
            .about("How long after a start the first scrub begins."),
        Setting::new(
            "skidway.write.bytes",
            INT.bytes().between(4 * KIB, 16 * MIB).multiple_of(4 * KIB),
        )
        .default("524288")
        .about("The largest single write to the disk."),
        Setting::new("skidway.write.depth", INT.between(1, 256))
            .default("16")
            .about("How many direct writes may be in flight at once."),
    ]
}

/// Ignoring these would start a broker that is not the one the operator asked for.
pub(super) fn refused() -> Vec<Setting> {
    vec![Setting::new("zookeeper.connect", Kind::Text).unlisted().support(Support::Refused(
        "Skidway does not use ZooKeeper, and would start a new, empty cluster. \
             Set `controller.quorum.voters` instead, or remove the line for a single node.",
    ))]
}
