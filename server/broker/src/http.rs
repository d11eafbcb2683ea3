//! `/metrics`, `/ready` and the console, on a thread of their own, so that they neither hold up
//! the accepting of clients nor wait for a start.

use std::sync::Arc;
use std::time::Duration;
use std::{future, thread};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::Listener;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustix::process::setpriority_process;
use rustix::thread::gettid;
use skidway_cluster::NodeId;
use skidway_quorum::Quorum;
use skidway_security::audit::Event;
use skidway_security::sasl::Refusal;
use skidway_security::{Peer, Principal};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};

use crate::Error;
use crate::metrics::survey::{self, Readiness};
use crate::metrics::{scrape_broker, scrape_other};
use crate::node::Node;
use crate::security::Security;

/// Any more wait, so that they cannot take the descriptors that logs need.
const MAX_CONNECTIONS: usize = 8;

/// A connection carries one request, and gets this long for all of it.
const PATIENCE: Duration = Duration::from_secs(5);

const SILENCE: Duration = Duration::from_millis(250);

/// Probes have no password, and learn little from it.
const OPEN_PATH: &str = "/ready";

/// The thread that formats a scrape gives way to a core, and still gets a tenth of a busy CPU.
const HELPER_NICENESS: i32 = 10;

/// Serves from the start of a node's life until it is dropped.
pub(crate) struct Http {
    routes: watch::Sender<Router>,
    security: Arc<Security>,
    runtime: Handle,
}

impl Http {
    pub(crate) fn start(listener: TcpListener, security: Arc<Security>) -> Result<Self, Error> {
        let failed = |cause| Error::System("start HTTP's thread", cause);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_name("http-helper")
            .on_thread_start(|| setpriority_process(Some(gettid()), HELPER_NICENESS).unwrap_or(()))
            .build()
            .map_err(failed)?;
        let listener = {
            let _within = runtime.enter();
            listener.into_std().and_then(TcpListener::from_std).map_err(failed)?
        };
        let joining = without_broker(security.clone(), Readiness::Joining, None);
        let (routes, current) = watch::channel(joining);
        let http = Self { routes, security: security.clone(), runtime: runtime.handle().clone() };
        let serve = move || {
            let mut until_dropped = current.clone();
            let dropped = async { while until_dropped.changed().await.is_ok() {} };
            runtime
                .block_on(futures_lite::future::or(dropped, accept(listener, current, security)));
            runtime.shutdown_background();
        };
        thread::Builder::new().name("http".into()).spawn(serve).map_err(failed)?;
        Ok(http)
    }

    pub(crate) fn show_broker(&self, node: Arc<Node>) {
        let routes = Router::new().route("/metrics", get(metrics)).route(OPEN_PATH, get(ready));
        drop(
            self.routes
                .send_replace(routes.merge(crate::console::routes()).with_state(node.clone())),
        );
        self.runtime.spawn(async move {
            survey::await_catching_up(&node).await;
            // The first measurement, from which the first scrape has a rate.
            survey::log_dirs(&node).await;
        });
    }

    pub(crate) fn show_controller(&self, id: NodeId, quorum: &Quorum, readiness: Readiness) {
        let member = Some((id, quorum.clone()));
        drop(self.routes.send_replace(without_broker(self.security.clone(), readiness, member)));
    }
}

fn without_broker(
    security: Arc<Security>,
    readiness: Readiness,
    member: Option<(NodeId, Quorum)>,
) -> Router {
    let has_joined = member.is_some();
    let metrics = move || future::ready(page(scrape_other(&security, readiness, member.as_ref())));
    let ready = async move || verdict(readiness);
    let routes = Router::new().route("/metrics", get(metrics)).route(OPEN_PATH, get(ready));
    // A broker's other pages are to come.
    if has_joined { routes } else { routes.fallback(ready) }
}

async fn accept(
    mut listener: TcpListener,
    routes: watch::Receiver<Router>,
    security: Arc<Security>,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let is_crowded = watch::Sender::new(false);
    loop {
        let (socket, _) = Listener::accept(&mut listener).await;
        is_crowded.send_replace(slots.available_permits() == 0);
        let slot = slots.clone().acquire_owned().await;
        is_crowded.send_replace(false);
        let (routes, security, is_crowded) =
            (routes.clone(), security.clone(), is_crowded.subscribe());
        let connection = async move {
            if speaks(&socket, is_crowded).await {
                let routes = routes.borrow().clone();
                converse(routes, security, socket).await;
            }
        };
        tokio::spawn(async move { drop((tokio::time::timeout(PATIENCE, connection).await, slot)) });
    }
}

/// Browsers open connections ahead of need. One that stays silent gives way to one that waits.
async fn speaks(socket: &TcpStream, mut is_crowded: watch::Receiver<bool>) -> bool {
    let gives_way = async {
        tokio::time::sleep(SILENCE).await;
        drop(is_crowded.wait_for(|&it| it).await);
        false
    };
    futures_lite::future::or(async { socket.peek(&mut [0]).await.is_ok() }, gives_way).await
}

async fn converse(routes: Router, security: Arc<Security>, socket: TcpStream) {
    let Ok((stream, peer)) = security.accept(&security.settings.http, socket).await else { return };
    let routes = routes.layer(middleware::from_fn_with_state((security, peer), guard));
    let mut server = http1::Builder::new();
    drop(
        server
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
            .await,
    );
}

/// Asks for a Basic login (RFC 7617) as one of PLAIN's users, if the listener has SASL.
async fn guard(
    State((security, mut peer)): State<(Arc<Security>, Peer)>,
    request: Request,
    next: Next,
) -> Response {
    let offer = security.settings.http.incoming.sasl.as_ref();
    let Some(offer) = offer.filter(|_| request.uri().path() != OPEN_PATH) else {
        return next.run(request).await;
    };
    let login = request.headers().get(AUTHORIZATION).map(|header| {
        let (name, password) =
            basic(header.as_bytes()).ok_or_else(|| Refusal::new("no Basic login"))?;
        offer.check_password(&name, &password).map(|()| name)
    });
    match login {
        Some(Ok(name)) => {
            peer.principal = Principal::user(&name);
            security.audit.record(&peer, &Event::Login { mechanism: "Basic" });
            return next.run(request).await;
        }
        Some(Err(refusal)) => {
            security.refuse(&peer, "Basic", &refusal);
            tokio::time::sleep(offer.refusal_delay).await;
        }
        None => {}
    }
    let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="Skidway", charset="UTF-8""#)];
    (StatusCode::UNAUTHORIZED, challenge, "log in\n").into_response()
}

fn basic(header: &[u8]) -> Option<(String, String)> {
    let (scheme, encoded) = str::from_utf8(header).ok()?.split_once(' ')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (name, password) =
        decoded.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("Basic"))?;
    Some((name.to_owned(), password.to_owned()))
}

async fn metrics(State(node): State<Arc<Node>>) -> Response {
    scrape_broker(node).await.map_or_else(|| verdict(Readiness::Stopping), page)
}

async fn ready(State(node): State<Arc<Node>>) -> Response {
    verdict(survey::readiness(&node))
}

fn page(text: String) -> Response {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

fn verdict(readiness: Readiness) -> Response {
    let status =
        if readiness.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, format!("{readiness}\n")).into_response()
}
