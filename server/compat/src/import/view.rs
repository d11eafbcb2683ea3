//! All that clients can see of a broker and that an import must keep.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeUserScramCredentialsRequest};
use skidway_bench::Broker;
use skidway_client::cluster::Isolation;
use skidway_client::{Cluster, Connection, Topic, request};
use skidway_security::acl::Filter;

use super::history::{GROUP, TRANSACTIONAL_GROUP};
use crate::group::Group;
use crate::rig::{PATIENCE, eventually, run};

/// By what each is about.
pub(super) struct View(BTreeMap<String, String>);

impl View {
    pub(super) fn of(broker: &Broker) -> Result<Self> {
        let mut seen = BTreeMap::new();
        let mut see = |what: &str, value: String| drop(seen.insert(what.to_owned(), value));
        let mut cluster = Cluster::connect(&[broker.address().to_string()], PATIENCE)?;
        let mut connection = Connection::connect(broker.address())?;
        see("the cluster id", cluster.members()?.cluster_id);

        for topic in cluster.topics()? {
            let (name, settings) = (&topic.name, cluster.topic_settings(&topic.name)?);
            let own = Vec::from_iter(settings.iter().filter(|(_, setting)| setting.is_override));
            see(name, format!("{} {} {own:?}", topic.id, topic.partitions.len()));
            // Coordinators write to their topics as they load.
            for partition in topic.each_partition().filter(|_| !topic.is_internal) {
                let index = partition.index;
                for (time, isolation) in [
                    (request::EARLIEST, Isolation::ReadUncommitted),
                    (request::LATEST, Isolation::ReadUncommitted),
                    (request::LATEST, Isolation::ReadCommitted),
                ] {
                    let offsets = cluster.list_offsets([&partition], time, isolation);
                    see(
                        &format!("{name}-{index} at {time}, {isolation:?}"),
                        format!("{offsets:?}"),
                    );
                }
                for isolation in ["read_uncommitted", "read_committed"] {
                    see(
                        &format!("{name}-{index}, {isolation}"),
                        read(broker, name, index, isolation)?,
                    );
                }
            }
        }
        let asked = request::offset_for_leader_epoch(&Topic::named("plain"), 0, 0);
        let ended = connection.call(4, &asked)?.topics.remove(0).partitions.remove(0);
        see("the first epoch", format!("{ended:?}"));

        for group in [GROUP, TRANSACTIONAL_GROUP] {
            let committed = || Group::new(broker.address(), group).committed();
            see(group, format!("{:?}", eventually("offsets", committed, |it| !it.is_empty())?));
        }
        see("a broker's setting", format!("{:?}", cluster.broker_setting(1, "message.max.bytes")?));
        see("ACLs", format!("{:?}", cluster.acls(&Filter::default())?));
        let users = DescribeUserScramCredentialsRequest::default().with_users(None);
        let users = connection.call(0, &users)?.results.into_iter();
        see(
            "users",
            format!("{:?}", Vec::from_iter(users.map(|it| (it.user, it.credential_infos)))),
        );
        let quotas = connection.call(1, &DescribeClientQuotasRequest::default())?.entries;
        let quotas = quotas.into_iter().flatten().map(|mut entry| {
            entry.values.retain(|rate| rate.key.as_str() != "controller_mutation_rate");
            entry
        });
        see("quotas", format!("{:?}", Vec::from_iter(quotas)));
        Ok(Self(seen))
    }

    pub(super) fn compare(&self, skidway: &Broker) -> Result<()> {
        let (Self(kafkas), Self(ours)) = (self, Self::of(skidway)?);
        for what in kafkas.keys().chain(ours.keys()) {
            let (kafka, skidway) = (kafkas.get(what), ours.get(what));
            ensure!(kafka == skidway, "{what}:\nKafka had {kafka:?}\nSkidway has {skidway:?}");
        }
        Ok(())
    }
}

/// A line for each record, with its value last.
pub(super) fn read(broker: &Broker, topic: &str, index: i32, isolation: &str) -> Result<String> {
    let what = format!("--topic {topic} --partition {index} --isolation-level {isolation}");
    consume(broker, &format!("{what} --from-beginning --timeout-ms 0"))
}

pub(super) fn consume(broker: &Broker, arguments: &str) -> Result<String> {
    let mut command = super::binary()?;
    command.args(["consume", "--bootstrap-server", &broker.address().to_string()]);
    for field in ["timestamp", "offset", "epoch", "headers", "key"] {
        command.args(["--formatter-property", &format!("print.{field}=true")]);
    }
    run("consume", command.args(arguments.split(' ')), "")
}
