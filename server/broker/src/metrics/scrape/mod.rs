//! `/metrics`. `docs/metrics.md` describes every name.

mod cluster;
mod cores;
mod groups;
mod logs;
mod tiering;

use std::sync::Arc;

use skidway_cluster::NodeId;
use skidway_config::Port;
use skidway_quorum::Quorum;

use super::page::Page;
use super::survey::{self, Readiness};
use crate::node::Node;
use crate::security::Security;

/// `None` if the node is stopping.
pub(crate) async fn scrape_broker(node: Arc<Node>) -> Option<String> {
    let turn = node.history.scraping.clone().lock_owned().await;
    // In a task of its own, so that it keeps its turn even if the scraper hangs up.
    let scrape = tokio::spawn(async move {
        let (cores, topics) = (survey::cores(&node).await, survey::topics(&node).await);
        let partitions = survey::partitions(&node, None).await;
        let (groups, dirs) = tokio::join!(survey::groups(&node), survey::log_dirs(&node));
        let write = move || {
            let (mut page, _turn) = (Page::default(), turn);
            write_node(&mut page, &node.security, survey::readiness(&node));
            cluster::write_controller(&mut page, node.id, &node.quorum);
            cluster::write_replicas(&mut page, &node);
            cores::write_topics(&mut page, &topics);
            cores::write(&mut page, &cores);
            logs::write_dirs(&mut page, &dirs);
            logs::write_partitions(&mut page, &partitions);
            tiering::write(&mut page, &node, &partitions);
            groups::write(&mut page, &groups);
            page.finish()
        };
        tokio::task::spawn_blocking(write).await.ok()
    });
    scrape.await.ok()?
}

/// For a node that is only a controller, or has yet to join its cluster.
pub(crate) fn scrape_other(
    security: &Security,
    readiness: Readiness,
    member: Option<&(NodeId, Quorum)>,
) -> String {
    let mut page = Page::default();
    write_node(&mut page, security, readiness);
    if let Some((id, quorum)) = member {
        cluster::write_controller(&mut page, *id, quorum);
    }
    page.finish()
}

fn write_node(page: &mut Page, security: &Security, readiness: Readiness) {
    page.gauge("skidway_ready", "Whether /ready answers 200.").is(u8::from(readiness.is_ready()));
    page.gauge("skidway_build_info", "Always 1.")
        .add(&[("version", &env!("CARGO_PKG_VERSION"))], 1);
    let help = "When the certificate that a listener shows expires.";
    let mut expiries = page.gauge("skidway_certificate_expiry_timestamp_seconds", help);
    let expiry = |port: &Port| port.incoming.tls.as_ref()?.expires_at();
    for port in security.settings.ports() {
        expiry(port).inspect(|at| expiries.add(&[("listener", &port.name)], at));
    }
}
