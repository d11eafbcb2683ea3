//! What an operator watches a cluster with: the console in Chromium, and `deploy/` in Prometheus.

mod browser;
mod console;
mod load;
mod prometheus;
mod scraping;

use std::env;

use anyhow::Result;
use skidway_harness::{Cluster, Setup};

pub(crate) use self::prometheus::agent;
use crate::Test;
use crate::rig::Rig;

type Check = fn(&Rig) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("console::an_empty_broker_is_healthy_until_it_is_gone", console::empty_then_gone),
    ("console::one_of_1000_topics_is_followed_to_its_segments", console::a_thousand_topics),
    ("console::names_from_clients_stay_text", console::names_stay_text),
    ("console::load_and_a_lost_node_show", console::load_and_a_lost_node),
    ("prometheus::the_rules_pass_their_tests", scraping::rules_pass_their_tests),
    ("prometheus::a_loaded_cluster_fills_the_dashboard_and_alerts", scraping::loaded_cluster),
];

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    CHECKS.iter().map(|&(name, check)| -> Test { (format!("monitoring::{name}"), Box::new(check)) })
}

/// Kafka has nothing to stand in with here, so these run Skidway even as a control.
fn setup(rig: &Rig) -> Result<Setup> {
    let setup = Setup::new(env::current_exe()?.with_file_name("skidway"), &rig.dir).cores(2);
    Ok(setup.set("group.initial.rebalance.delay.ms", 0).set("offsets.topic.num.partitions", 3))
}

/// Not yet started. A busy machine is not to pass for a dead node, yet a killed one must show soon.
fn three_nodes(rig: &Rig) -> Result<Cluster> {
    let mut setups = vec![setup(rig)?, setup(rig)?, setup(rig)?];
    Ok(Cluster::of(3, || setups.remove(0)).set("broker.session.timeout.ms", 6000))
}
