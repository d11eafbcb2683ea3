//! `/metrics` and `/ready`, served from the main thread.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::metrics::Latencies;
use crate::node::{Node, Phase};

pub(crate) async fn serve(node: Arc<Node>, listener: TcpListener) {
    let routes = Router::new().route("/metrics", get(metrics)).route("/ready", get(ready));
    if let Err(error) = axum::serve(listener, routes.with_state(node)).await {
        tracing::error!(%error, "the HTTP listener has stopped");
    }
}

async fn metrics(State(node): State<Arc<Node>>) -> impl IntoResponse {
    let mut merged = Latencies::default();
    for core in &node.cores {
        if let Ok(latencies) = core.ask(async |core| core.latencies.borrow().clone()).await {
            merged.merge(&latencies);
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
