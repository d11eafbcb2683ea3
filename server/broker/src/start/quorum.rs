//! Joining the cluster and registering with it, and the whole life of a node that is no broker.

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::FutureExt;
use skidway_cluster::{Image, Maintain, NodeId, RegisterBroker};
use skidway_config::{Address, Settings};
use skidway_quorum::{Options, Quorum, Role, Timing};

use super::log_dirs::LogDirs;
use super::{address_of, stop_signal};
use crate::http::Http;
use crate::metrics::survey::Readiness;
use crate::security::Security;
use crate::{Error, listener};

/// Where a node that is only a controller listens.
#[derive(Clone, Copy, Debug)]
pub struct ControllerAddresses {
    pub controller: SocketAddr,
    pub http: SocketAddr,
}

/// Waits for the cluster, or for `stop`, then marks the directories as that cluster's.
pub(super) async fn join(
    settings: &Settings,
    security: &Arc<Security>,
    dirs: &mut LogDirs,
    stop: impl Future<Output = ()>,
) -> Result<Quorum, Error> {
    join_as(role(settings)?.0, settings, security, dirs, stop).await
}

/// Registers the broker, or gives up at `stop`, and keeps it alive from then on.
pub(super) async fn register(
    quorum: &Quorum,
    settings: &Settings,
    registration: RegisterBroker,
    stop: impl Future<Output = ()>,
) -> Result<(Arc<Image>, i64), Error> {
    let registered = unless_stopped(settings, stop, quorum.register_broker(registration)).await??;
    quorum.keep_alive(registered.reply);
    Ok((registered.image, registered.reply))
}

/// Votes until SIGTERM or SIGINT, or until the quorum fails.
pub fn run_controller(
    settings: &Settings,
    on_ready: impl FnOnce(ControllerAddresses),
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|cause| Error::System("start the main thread's runtime", cause))?;
    let security = Security::start(settings)?;
    let served = runtime.block_on(async {
        let stop = stop_signal()?.shared();
        let (role, controller) = role(settings)?;
        let controller = controller.expect("the settings give a controller its listener");
        let socket = listener::bind("skidway.http.listener", &settings.http_listener, settings)?;
        let http = address_of(&socket)?;
        let (id, pages) = (NodeId(settings.node_id), Http::start(socket, security.clone())?);

        let mut dirs = LogDirs::open(&settings.log_dirs, id)?;
        let quorum = join_as(role, settings, &security, &mut dirs, stop.clone()).await?;
        pages.show_controller(id, &quorum, Readiness::Ready);
        tracing::info!(%controller, %http, "serving as a controller");
        on_ready(ControllerAddresses { controller, http });

        let mut images = quorum.watch();
        futures_lite::future::or(stop, async { while images.changed().await.is_ok() {} }).await;
        pages.show_controller(id, &quorum, Readiness::Stopping);
        quorum.hand_over().await;
        Ok(quorum.shutdown()?)
    });
    security.audit.flush();
    stopped(served)
}

/// A stop that was asked for is no failure, however early it came.
pub(super) fn stopped(outcome: Result<(), Error>) -> Result<(), Error> {
    match outcome {
        Ok(()) | Err(Error::Interrupted) => {
            tracing::info!("stopped");
            Ok(())
        }
        failure => failure,
    }
}

async fn join_as(
    role: Role,
    settings: &Settings,
    security: &Arc<Security>,
    dirs: &mut LogDirs,
    stop: impl Future<Output = ()>,
) -> Result<Quorum, Error> {
    let (node_id, cluster) = (NodeId(settings.node_id), &settings.quorum);
    let starting = Quorum::launch(Options {
        dir: dirs.metadata_dir()?,
        node_id,
        cluster_id: dirs.cluster_id(),
        role,
        voters: cluster.voters.iter().map(|(&id, at)| (NodeId(id), at.to_string())).collect(),
        bootstrap_servers: cluster.bootstrap_servers.iter().map(Address::to_string).collect(),
        transport: security.clone(),
        timing: Timing {
            heartbeat: cluster.heartbeat_interval,
            election: cluster.election_timeout,
            session: cluster.session_timeout,
            ..Timing::default()
        },
        maintain: Maintain {
            returns_leaders: settings.replication.auto_leader_rebalance_enable,
            settled: Vec::new(),
            elects_unclean: settings.replication.unclean_leader_election_enable,
            offsets_replication_factor: settings.groups.offsets_topic_replication_factor as usize,
            transactions_replication_factor: settings.transactions.state_log_replication_factor
                as usize,
        },
    })?;
    let quorum = unless_stopped(settings, stop, starting.joined()).await??;
    dirs.mark(quorum.cluster_id(), node_id)?;
    Ok(quorum)
}

/// Opens the controller listener, if the node has one.
fn role(settings: &Settings) -> Result<(Role, Option<SocketAddr>), Error> {
    let Some(own) = &settings.quorum.listener else {
        return Ok((if settings.quorum.is_alone() { Role::Alone } else { Role::Observer }, None));
    };
    let socket = listener::bind("listeners", &own.bind, settings)?;
    let bound = address_of(&socket)?;
    let listed = settings.quorum.voters.get(&settings.node_id).filter(|it| !it.is_wildcard());
    let mut address = listed.unwrap_or(&own.advertised).clone();
    if address.port == 0 {
        address.port = bound.port();
    }
    let listener = socket.into_std().map_err(|cause| Error::System("open a listener", cause))?;
    Ok((Role::Voter { listener, address: address.to_string() }, Some(bound)))
}

/// A lone node waits for nobody, so it finishes its start and then stops cleanly.
async fn unless_stopped<T>(
    settings: &Settings,
    stop: impl Future<Output = ()>,
    wait: impl Future<Output = T>,
) -> Result<T, Error> {
    tokio::select! {
        biased;
        outcome = wait => Ok(outcome),
        () = stop, if !settings.quorum.is_alone() => Err(Error::Interrupted),
    }
}
