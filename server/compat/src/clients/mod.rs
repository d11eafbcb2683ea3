//! Real clients write, read, share a topic in a group and administer it.
//!
//! Each client has a small [`program`] with the same verbs, so all of them meet the same checks.

mod admin;
mod codecs;
mod groups;
mod kcat;
mod line;
mod program;
mod team;

use anyhow::Result;
use skidway_bench::Broker;
use skidway_client::Connection;
use skidway_storage::batch::Codec;

pub(crate) use self::groups::expect_protocol;
use self::program::Program;
pub(crate) use self::team::Team;
use crate::Test;
use crate::rig::{Rig, with_log};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Client {
    Java,
    ConfluentKafka,
    Kcat,
    KafkaPython,
    FranzGo,
    Sarama,
    KafkaGo,
    KafkaJs,
}

/// How a member takes part in its group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    /// The classic protocol, where a rebalance takes every partition away.
    Eager,
    /// The classic protocol, where it takes only those that move.
    Cooperative,
    /// KIP-848, where the broker assigns.
    Consumer,
}

impl Client {
    const ALL: [(&str, Self); 8] = [
        ("java", Self::Java),
        ("confluent_kafka", Self::ConfluentKafka),
        ("kcat", Self::Kcat),
        ("kafka_python", Self::KafkaPython),
        ("franz_go", Self::FranzGo),
        ("sarama", Self::Sarama),
        ("kafka_go", Self::KafkaGo),
        ("kafkajs", Self::KafkaJs),
    ];

    /// Every one that it has, with its default first.
    fn protocols(self) -> &'static [Protocol] {
        use Protocol::{Consumer, Cooperative, Eager};
        match self {
            Self::Java | Self::ConfluentKafka => &[Eager, Cooperative, Consumer],
            Self::FranzGo => &[Cooperative, Eager, Consumer],
            Self::Kcat | Self::KafkaPython | Self::Sarama => &[Eager, Cooperative],
            Self::KafkaGo | Self::KafkaJs => &[Eager],
        }
    }

    fn codecs(self) -> &'static [Codec] {
        match self {
            // The others are plug-ins by other authors.
            Self::KafkaJs => &[Codec::None, Codec::Gzip],
            _ => &Codec::ALL,
        }
    }
}

impl Protocol {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Eager => "eager",
            Self::Cooperative => "cooperative",
            Self::Consumer => "consumer",
        }
    }
}

/// One client, pointed at one broker.
struct Session<'a> {
    rig: &'a Rig,
    broker: &'a Broker,
    client: Client,
    /// The test's name, which is also that of its topic and its group.
    name: String,
}

impl Session<'_> {
    fn connect(&self) -> Result<Connection> {
        Ok(Connection::connect(self.broker.address())?)
    }

    fn program(&self) -> Program<'_> {
        let (rig, client, broker) = (self.rig, self.client, self.broker.address());
        Program { rig, client, broker, topic: &self.name }
    }
}

type Check = Box<dyn FnOnce(&Session<'_>) -> Result<()> + Send>;

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let of_each_client = Client::ALL.into_iter().flat_map(|(client_name, client)| {
        checks(client).into_iter().map(move |(check_name, check)| -> Test {
            let test_name = format!("clients::{client_name}::{check_name}");
            let name = test_name.replace("::", ".");
            let test = move |rig: &Rig| {
                let broker = rig.subject()?;
                with_log(broker, check(&Session { rig, broker, client, name }))
            };
            (test_name, Box::new(test))
        })
    });
    let crash: Test = ("clients::groups_outlive_a_crash".into(), Box::new(groups::outlive_a_crash));
    of_each_client.chain([crash])
}

fn checks(client: Client) -> Vec<(String, Check)> {
    let mut checks = Vec::new();
    let mut add = |name: &str, check: Check| checks.push((name.to_owned(), check));
    for &codec in client.codecs() {
        add(&format!("round_trips::{codec}"), Box::new(move |s| codecs::round_trips(s, codec)));
    }
    for &codec in &client.codecs()[1..] {
        let name = format!("reads_what_the_broker_compressed::{codec}");
        add(&name, Box::new(move |s| codecs::reads_what_the_broker_compressed(s, codec)));
    }
    add("creates_a_topic_by_writing", Box::new(codecs::creates_a_topic_by_writing));
    for &protocol in client.protocols() {
        let name = format!("rebalances_and_resumes::{}", protocol.name());
        add(&name, Box::new(move |s| groups::rebalances_and_resumes(s, protocol)));
    }
    if let Client::Java | Client::ConfluentKafka = client {
        add("subscribes_by_pattern", Box::new(groups::subscribes_by_pattern));
    }
    if client == Client::Java {
        add("migrates_between_protocols", Box::new(groups::migrates_between_protocols));
    }
    match client {
        Client::Kcat => add("inspects_a_topic", Box::new(kcat::inspects_a_topic)),
        _ => add("administers_a_topic", Box::new(admin::administers_a_topic)),
    }
    checks
}
