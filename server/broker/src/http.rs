//! `/metrics` and `/ready`, served from the main thread.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use skidway_storage::Runtime;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::core::Core;
use crate::metrics::Metrics;
use crate::node::{Node, Phase};

/// Any more wait, so that they cannot take the descriptors that logs need.
const MAX_CONNECTIONS: usize = 8;

/// A connection carries one request, and gets this long for all of it.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) async fn serve(node: Arc<Node>, listener: TcpListener) {
    let routes = Router::new().route("/metrics", get(metrics)).route("/ready", get(ready));
    serve_routes(routes.with_state(node), listener).await;
}

pub(crate) async fn serve_routes(routes: Router, mut listener: TcpListener) {
    let service = TowerToHyperService::new(routes);
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (stream, _) = Listener::accept(&mut listener).await;
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service.clone());
        tokio::spawn(async move { drop((tokio::time::timeout(PATIENCE, connection).await, slot)) });
    }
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
