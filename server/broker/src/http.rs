//! `/metrics` and `/ready`, served from the main thread.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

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
use skidway_security::audit::Event;
use skidway_security::sasl::Refusal;
use skidway_security::{Peer, Principal};
use skidway_storage::Runtime;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::core::Core;
use crate::metrics::Metrics;
use crate::node::{Node, Phase};
use crate::security::Security;

/// Any more wait, so that they cannot take the descriptors that logs need.
const MAX_CONNECTIONS: usize = 8;

/// A connection carries one request, and gets this long for all of it.
const PATIENCE: Duration = Duration::from_secs(5);

/// Probes have no password, and learn nothing from it but one word.
const OPEN_PATH: &str = "/ready";

pub(crate) async fn serve(node: Arc<Node>, listener: TcpListener) {
    let routes = Router::new().route("/metrics", get(metrics)).route(OPEN_PATH, get(ready));
    serve_routes(routes.with_state(node.clone()), node.security.clone(), listener).await;
}

pub(crate) async fn serve_routes(
    routes: Router,
    security: Arc<Security>,
    mut listener: TcpListener,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (socket, _) = Listener::accept(&mut listener).await;
        let connection = converse(routes.clone(), security.clone(), socket);
        tokio::spawn(async move { drop((tokio::time::timeout(PATIENCE, connection).await, slot)) });
    }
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

async fn metrics(State(node): State<Arc<Node>>) -> impl IntoResponse {
    let mut merged = Metrics::default();
    for core in &node.cores {
        let measure = async |core: Rc<Core>| {
            let age_ms = core.open_since_ms().map_or(0, |it| core.executor.wall_clock_ms() - it);
            (core.latencies.borrow().clone(), age_ms)
        };
        if let Ok((latencies, age_ms)) = core.ask(measure).await {
            merged.latencies.merge(&latencies);
            merged.oldest_transaction_ms = merged.oldest_transaction_ms.max(age_ms);
        }
    }
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], merged.to_string())
}

async fn ready(State(node): State<Arc<Node>>) -> (StatusCode, &'static str) {
    match *node.phase.borrow() {
        Phase::Recovering => (StatusCode::SERVICE_UNAVAILABLE, "recovering\n"),
        Phase::Serving => (StatusCode::OK, "ready\n"),
        Phase::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    }
}
