//! DescribeConfigs, AlterConfigs, IncrementalAlterConfigs and ListConfigResources.

use anyhow::Result;
use kafka_protocol::messages::{
    AlterConfigsRequest, DescribeConfigsRequest, IncrementalAlterConfigsRequest,
    ListConfigResourcesRequest,
};
use skidway_client::configs::Edit::{self, Append, Delete, Set, Subtract};
use skidway_client::configs::Resource;
use uuid::Uuid;

use super::text;
use crate::differential::probe::{Probe, versions};

scenarios!(configs:
    every_version, topic_defaults, broker_defaults, resources, topic_edits, malformed_edits, loggers,
    listing, broker_edits { "log.segment.bytes" = "2000000", "log.retention.hours" = "2" },
);

const SET_ON_THE_TOPIC: i8 = 1;
const DEFAULT: i8 = 5;

/// What a lone Kafka has to be told, so that it does not report its defaults for them.
const SET_FOR_KAFKA: [&str; 10] = [
    "broker.id",
    "controller.quorum.voters",
    "min.insync.replicas",
    "node.id",
    "offsets.topic.replication.factor",
    "process.roles",
    "share.coordinator.state.topic.min.isr",
    "share.coordinator.state.topic.replication.factor",
    "transaction.state.log.min.isr",
    "transaction.state.log.replication.factor",
];

/// Kafka replies to a change before its broker has it. The broker takes the metadata in order, so
/// it has finished with the change once it serves a topic that was made after it served another.
fn settle(probe: &mut Probe) -> Result<()> {
    (0..2).try_for_each(|_| probe.topic(&Uuid::new_v4().to_string(), 1, &[]).map(drop))
}

fn new_topic(probe: &mut Probe, settings: &[(&str, &str)]) -> Result<Resource> {
    Ok(Resource::topic(&probe.topic("t", 1, settings)?.name))
}

/// Notes what is set on the topic itself.
fn read_back(probe: &mut Probe, label: &str, topic: &Resource) -> Result<()> {
    settle(probe)?;
    probe.ask_about(&format!("after {label}"), 4, &topic.describe(&[]), |mut response| {
        response.results[0].configs.retain(|config| config.config_source == SET_ON_THE_TOPIC);
        response.results[0].configs.iter_mut().for_each(|config| config.synonyms.truncate(1));
        response
    })
}

fn label(edits: &[Edit<'_>]) -> String {
    let labels = edits.iter().map(|edit| match edit {
        Set(name, value) => format!("{name}={value}"),
        Delete(name) => format!("delete {name}"),
        Append(name, items) => format!("{name}+={items}"),
        Subtract(name, items) => format!("{name}-={items}"),
    });
    labels.collect::<Vec<_>>().join(" ")
}

fn every_version(probe: &mut Probe) -> Result<()> {
    let topic =
        new_topic(probe, &[("segment.bytes", " 2000000"), ("cleanup.policy", "compact, delete")])?;
    let some = topic.describe(&["segment.bytes", "cleanup.policy", "max.message.bytes", "unknown"]);
    probe.ask_all("with synonyms", &some)?;
    probe.ask_all("without", &some.clone().with_include_synonyms(false))?;
    probe.ask_at("with documentation", 3..=4, &some.with_include_documentation(true))?;

    for version in versions::<IncrementalAlterConfigsRequest>() {
        let value = (version + 7).to_string();
        probe.ask_at("an edit", [version], &topic.edit(&[Set("retention.bytes", &value)]))?;
        read_back(probe, "an edit", &topic)?;
    }
    for version in versions::<AlterConfigsRequest>() {
        let value = (version + 7).to_string();
        probe.ask_at("a replacement", [version], &topic.replace(&[("retention.ms", &value)]))?;
        read_back(probe, "a replacement", &topic)?;
    }
    probe
        .ask("a bad replacement", &topic.replace(&[("segment.ms", "1"), ("retention.ms", "x")]))?;
    probe.ask("validating one", &topic.replace(&[]).with_validate_only(true))?;
    probe.ask(
        "validating an edit",
        &topic.edit(&[Set("segment.ms", "1")]).with_validate_only(true),
    )?;
    probe.ask(
        "validating a bad one",
        &topic.edit(&[Set("segment.ms", "0")]).with_validate_only(true),
    )?;
    read_back(probe, "those", &topic)?;
    probe.ask("an empty replacement", &topic.replace(&[]))?;
    read_back(probe, "an empty replacement", &topic)
}

fn topic_defaults(probe: &mut Probe) -> Result<()> {
    let topic = new_topic(probe, &[])?;
    let mut configs = probe.unnoted(&topic.describe(&[]))?.results.remove(0).configs;
    configs.sort_by(|a, b| a.name.cmp(&b.name));
    for config in configs {
        probe.note(&config.name.clone(), 4, &config.with_name(text("")));
    }
    Ok(())
}

/// Every name that Kafka has, with its type and its default.
fn broker_defaults(probe: &mut Probe) -> Result<()> {
    let response = probe.unnoted(&Resource::broker(1).describe(&[]))?;
    let mut configs =
        response.results.into_iter().flat_map(|result| result.configs).collect::<Vec<_>>();
    configs.retain(|config| !config.name.starts_with("skidway."));
    configs.sort_by(|a, b| a.name.cmp(&b.name));
    for config in configs {
        let value = config
            .value
            .filter(|_| config.config_source == DEFAULT && !SET_FOR_KAFKA.contains(&&*config.name));
        probe.note(&config.name, 4, &(config.config_type, (config.is_sensitive, value)));
    }
    Ok(())
}

fn resources(probe: &mut Probe) -> Result<()> {
    let topic = new_topic(probe, &[])?;
    let of = |kind, name: &str| Resource { kind, name: text(name) };
    let cases = [
        ("a missing topic", Resource::topic(&probe.name("missing"))),
        ("an illegal topic", Resource::topic("a/b")),
        ("a topic with no name", Resource::topic("")),
        ("another broker", Resource::broker(2)),
        ("a broker that is no number", of(4, "one")),
        ("another broker's loggers", Resource::loggers(2)),
        ("nobody's loggers", of(8, "")),
        ("a group", of(32, &probe.name("group"))),
        ("an unknown type", of(3, "x")),
    ];
    for (label, resource) in cases {
        probe.ask(&format!("describing {label}"), &resource.describe(&["unknown"]))?;
        probe.ask(&format!("editing {label}"), &resource.edit(&[]))?;
        probe.ask(&format!("replacing {label}"), &resource.replace(&[]))?;
    }
    probe.ask("describing nothing", &DescribeConfigsRequest::default())?;
    probe.ask("editing nothing", &IncrementalAlterConfigsRequest::default())?;

    let mut twice = topic.describe(&["segment.bytes"]);
    twice.resources.extend(twice.resources.clone());
    probe.ask_about("a topic twice", 4, &twice, |response| response.results.len())?;
    let mut no_keys = topic.describe(&[]);
    no_keys.resources[0].configuration_keys = Some(Vec::new());
    probe.ask_about("an empty list of keys", 4, &no_keys, |response| {
        response.results[0].configs.len()
    })
}

fn topic_edits(probe: &mut Probe) -> Result<()> {
    const THROTTLED: &str = "leader.replication.throttled.replicas";
    let topic = new_topic(probe, &[("retention.ms", "5000")])?;
    let accepted: [&[Edit<'_>]; _] = [
        &[Set("flush.ms", "10"), Set("preallocate", "TRUE"), Set("min.cleanable.dirty.ratio", "1")],
        &[Delete("flush.ms"), Delete("segment.ms"), Delete("preallocate"), Delete("unknown")],
        &[Append("cleanup.policy", "compact"), Append(THROTTLED, "0:1,1:1,0:1")],
        &[Subtract("cleanup.policy", "delete"), Append(THROTTLED, "2:1,0:1")],
        &[Subtract("cleanup.policy", "compact,other"), Subtract(THROTTLED, "1:1")],
        &[Set("max.compaction.lag.ms", "5"), Set("internal.segment.bytes", "5000")],
    ];
    for edits in accepted {
        probe.ask(&label(edits), &topic.edit(edits))?;
        read_back(probe, &label(edits), &topic)?;
    }
    let refused: [&[Edit<'_>]; _] = [
        &[Set("segment.ms", "5"), Set("retention.ms", "soon")],
        &[Set("retention.ms", "")],
        &[Set("segment.bytes", "1")],
        &[Set("unknown", "1")],
        &[Set("log.retention.ms", "1")],
        &[Set("min.compaction.lag.ms", "6")],
        &[Set("remote.storage.enable", "true")],
        &[Append("cleanup.policy", "shred")],
        &[Append(THROTTLED, "*")],
        &[Append("retention.ms", "1")],
        &[Subtract("retention.ms", "1")],
        &[Append("unknown", "1")],
    ];
    for edits in refused {
        probe.ask(&label(edits), &topic.edit(edits))?;
    }
    read_back(probe, "the refusals", &topic)
}

fn malformed_edits(probe: &mut Probe) -> Result<()> {
    let topic = new_topic(probe, &[])?;
    let sound = topic.edit(&[Set("retention.ms", "5")]);
    let (mut twice, mut null) = (sound.clone(), sound);
    twice.resources.extend(twice.resources.clone());
    null.resources[0].configs[0].value = None;
    probe.ask("a topic twice", &twice)?;
    probe.ask("a null value", &null)?;
    probe
        .ask("a setting twice", &topic.edit(&[Set("retention.ms", "5"), Delete("retention.ms")]))?;

    let mut null = topic.replace(&[("retention.ms", "5")]);
    null.resources[0].configs[0].value = None;
    probe.ask("replacing with null", &null)?;
    probe.ask("replacing with a setting twice", &topic.replace(&[("retention.ms", "5"); 2]))?;
    read_back(probe, "all those", &topic)
}

fn broker_edits(probe: &mut Probe) -> Result<()> {
    const SIZE: &str = "log.segment.bytes";
    let topic = new_topic(probe, &[])?;
    let (broker, all) = (Resource::broker(1), Resource::all_brokers());
    let read = |probe: &mut Probe, label: &str| {
        settle(probe)?;
        probe.ask(&format!("the topic {label}"), &topic.describe(&["segment.bytes"]))?;
        probe.ask(&format!("the broker {label}"), &broker.describe(&[SIZE]))?;
        probe.ask(&format!("all brokers {label}"), &all.describe(&[SIZE]))
    };
    read(probe, "at the start")?;
    probe.ask("hours", &broker.describe(&["log.retention.hours"]))?;
    probe.ask("a topic under hours", &topic.describe(&["retention.ms"]))?;
    probe.ask_all("setting it for all", &all.edit(&[Set(SIZE, "3000000")]))?;
    read(probe, "after that")?;
    probe.ask_all("replacing the broker's", &broker.replace(&[(SIZE, "4000000")]))?;
    read(probe, "with both")?;
    probe.ask("deleting it for all", &all.edit(&[Delete(SIZE)]))?;
    read(probe, "with one")?;

    probe
        .ask("appending on the broker", &broker.edit(&[Append("log.cleanup.policy", "compact")]))?;
    settle(probe)?;
    probe.ask("the list", &broker.describe(&["log.cleanup.policy"]))?;
    probe.ask("appending on the topic", &topic.edit(&[Append("cleanup.policy", "delete")]))?;
    settle(probe)?;
    probe.ask("an inherited list", &topic.describe(&["cleanup.policy"]))?;

    let cases: [&[Edit<'_>]; _] = [
        &[Set(SIZE, "large")],
        &[Set(SIZE, "1")],
        &[Set("log.retention.ms", "0")],
        &[Set("log.cleanup.policy", "shred")],
        &[
            Set("log.cleaner.min.compaction.lag.ms", "2"),
            Set("log.cleaner.max.compaction.lag.ms", "1"),
        ],
        &[Set("log.retention.hours", "1")],
        &[Set("num.partitions", "2")],
        &[Delete("num.partitions")],
        &[Append(SIZE, "1")],
        &[Set("leader.replication.throttled.rate", "1000")],
        &[Set("max.connections", "1000")],
        &[Set("num.io.threads", "9")],
        &[Set("unknown", "1")],
    ];
    for edits in cases {
        probe.ask(&label(edits), &broker.edit(edits))?;
    }
    read(probe, "at the end")?;
    probe.ask("the throttle", &broker.describe(&["leader.replication.throttled.rate"]))
}

fn loggers(probe: &mut Probe) -> Result<()> {
    let loggers = Resource::loggers(1);
    let cases = [
        Set("root", "WARN"),
        Set("root", "warn"),
        Set("root", "LOUD"),
        Set("no.such.logger", "WARN"),
        Delete("no.such.logger"),
        Delete("root"),
        Append("root", "WARN"),
    ];
    for edit in cases {
        probe.ask_all(&label(&[edit]), &loggers.edit(&[edit]).with_validate_only(true))?;
    }
    probe.ask("replacing", &loggers.replace(&[("root", "WARN")]).with_validate_only(true))?;
    for version in versions::<DescribeConfigsRequest>() {
        probe.ask_about(
            "root, but for its level",
            version,
            &loggers.describe(&["root"]),
            |mut response| {
                response.results[0]
                    .configs
                    .iter_mut()
                    .for_each(|config| config.value = Some(text("")));
                response
            },
        )?;
    }
    Ok(())
}

fn listing(probe: &mut Probe) -> Result<()> {
    let topic = new_topic(probe, &[])?;
    probe.ask_at("clients' metrics", [0], &ListConfigResourcesRequest::default())?;
    for kinds in [&[][..], &[2], &[4, 8, 4], &[16], &[2, 3]] {
        let request = ListConfigResourcesRequest::default().with_resource_types(kinds.into());
        probe.ask_about(&format!("the types {kinds:?}"), 1, &request, |mut response| {
            // The rest are other scenarios' topics and groups.
            response
                .config_resources
                .retain(|found| [&*topic.name, "1"].contains(&&*found.resource_name));
            response
        })?;
    }
    Ok(())
}
