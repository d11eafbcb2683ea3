//! `skidway-tune advise`: watches a running broker, and says what to change. It changes nothing.

mod disk;
mod facts;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use skidway_bench::report::{Table, wrap};
use skidway_client::Cluster;

use self::disk::Forecast;
use self::facts::{Limits, Topic};
use self::rules::{Advice, Remedy, size, span};
use crate::metrics::Endpoint;

const LOCAL_METRICS: &str = "http://127.0.0.1:9404/metrics";
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_WATCH: Duration = Duration::from_secs(24 * 3600);

#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Options {
    /// Brokers to ask for the topics' settings
    #[arg(long, short, default_value = "127.0.0.1:9092", value_name = "HOST:PORT,...")]
    #[arg(requires = "metrics")]
    bootstrap_server: String,
    /// Kafka's client properties, for TLS and the login
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// The metrics of the broker to advise on. The URL may hold a user and a password
    /// [default: http://127.0.0.1:9404/metrics]
    #[arg(long, value_name = "URL")]
    #[arg(env = "SKIDWAY_METRICS_URL", hide_env_values = true)]
    metrics: Option<String>,
    /// The authority to trust for https, in PEM
    #[arg(long, value_name = "FILE")]
    metrics_truststore: Option<PathBuf>,
    /// How long to measure the rates. They should be usual ones
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    watch: Duration,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let watch = options.watch;
    ensure!(
        (Duration::from_secs(1)..=MAX_WATCH).contains(&watch),
        "--watch must be from 1s to 24h"
    );
    let url = options.metrics.as_deref().unwrap_or(LOCAL_METRICS);
    let endpoint = Endpoint::new(url, options.metrics_truststore.as_deref())?;
    let security = options.command_config.as_deref().map(skidway_config::client_security);
    let security = security.transpose()?.unwrap_or_default();
    let servers =
        Vec::from_iter(options.bootstrap_server.split(',').map(|it| it.trim().to_owned()));
    let mut cluster = Cluster::open(&servers, security.into(), PATIENCE)?;

    let (began, before) = (Instant::now(), endpoint.read()?);
    eprintln!("Watching for {}.", humantime::format_duration(watch));
    thread::sleep(watch);
    let (elapsed, after) = (began.elapsed(), endpoint.read()?);

    let known = cluster.topics()?;
    let known = HashMap::<_, _>::from_iter(known.iter().map(|it| (&*it.name, it)));
    let (mut topics, mut unknown) = (Vec::new(), 0);
    for (name, traffic) in facts::traffic(&before, &after, elapsed)? {
        let Some(info) = known.get(name) else {
            unknown += 1;
            continue;
        };
        let settings = cluster.topic_settings(name).map_err(anyhow::Error::from);
        let limits = settings.and_then(|it| Limits::of(|key| it.get(key)?.value.as_deref()));
        let limits = limits.with_context(|| format!("cannot read the settings of {name:?}"))?;
        topics.push(Topic {
            name: name.to_owned(),
            is_internal: info.is_internal,
            limits,
            traffic,
        });
    }
    ensure!(
        unknown == 0 || !topics.is_empty(),
        "--bootstrap-server lists none of the topics that are in --metrics"
    );
    print!("{}", options.report(&topics, facts::free_bytes(&after)));
    if unknown > 0 {
        println!(
            "Left out: {unknown} of the broker's topics, which --bootstrap-server does not list. \
             Is it the same cluster, and may this user describe them?"
        );
    }
    Ok(())
}

impl Options {
    fn report(&self, topics: &[Topic], free_bytes: f64) -> String {
        let mut blocks = vec![overview(topics).to_string()];
        let Forecast { verdict, mut cuts } = disk::forecast(topics, free_bytes);
        blocks.push(wrap(&verdict));
        let mut is_all_well = true;
        for topic in topics.iter().filter(|it| !it.is_internal) {
            let mut advice = rules::for_topic(topic);
            advice.extend(cuts.extract_if(.., |it| it.0 == topic.name).map(|it| it.1));
            if !advice.is_empty() {
                is_all_well = false;
                let lines = advice.iter().map(|it| self.describe(&topic.name, it));
                blocks.push(format!(
                    "== {}\n{}",
                    topic.name.escape_debug(),
                    String::from_iter(lines)
                ));
            }
        }
        blocks.extend(
            is_all_well.then(|| "There is no change to suggest for any topic.\n".to_owned()),
        );
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    fn describe(&self, topic: &str, Advice { finding, remedy }: &Advice) -> String {
        let remedy = match remedy {
            Remedy::Producers(properties) => format!("In its producers' properties: {properties}"),
            Remedy::Topic(settings) => {
                let settings =
                    Vec::from_iter(settings.iter().map(|(key, it)| format!("{key}={it}")));
                let config = self
                    .command_config
                    .iter()
                    .map(|it| ("--command-config", it.display().to_string()));
                let flags = [("--bootstrap-server", self.bootstrap_server.clone())]
                    .into_iter()
                    .chain(config);
                let flags = flags
                    .chain([("--topic", topic.to_owned()), ("--add-config", settings.join(","))]);
                // With `=`, since a topic's name may start with a dash.
                let flags = flags.map(|(flag, it)| {
                    format!(" {flag}={}", shlex::try_quote(&it).unwrap_or_default())
                });
                format!("skidway topic alter{}", String::from_iter(flags))
            }
        };
        format!("{}    {remedy}\n", wrap(finding))
    }
}

fn overview(topics: &[Topic]) -> Table {
    let header = [
        "Topic",
        "Replicas",
        "Written",
        "Mean batch",
        "Rolls every",
        "Kept for",
        "Has",
        "Will need",
    ];
    let mut table = Table::new("On this broker", header);
    for topic in topics {
        let Topic { name, limits, traffic, .. } = topic;
        let rate = traffic.rate();
        let needs = match disk::needed(topic) {
            _ if rate == 0.0 => String::new(),
            Some(bytes) => size(bytes),
            None if limits.is_compacted => "depends on its keys".to_owned(),
            None => format!("{} a day", size(rate * 86_400.0)),
        };
        let row = [
            name.clone(),
            traffic.rates.len().to_string(),
            format!("{}/s", size(rate)),
            traffic.mean_batch_bytes().map(size).unwrap_or_default(),
            traffic.fastest().map(|it| span(limits.roll_seconds(it))).unwrap_or_default(),
            limits.retention_seconds.map(span).unwrap_or_default(),
            size(traffic.stored_bytes),
            needs,
        ];
        table.rows.push(row.map(Into::into).into());
    }
    table
}
