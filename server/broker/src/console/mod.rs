//! The web console: a page in `page/`, and the JSON that it draws. Nothing here changes anything.

mod assets;
mod cluster;
mod cores;
mod disks;
mod findings;
mod groups;
mod paging;
mod partitions;
mod query;
mod reply;
mod summary;
mod topics;

use std::sync::Arc;

use axum::http::HeaderValue;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};

use crate::node::Node;

/// The page runs only its own files and talks only to this broker. Trusted types make the browser
/// refuse to parse any string as markup, should a script ever try.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 4] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) fn routes() -> Router<Arc<Node>> {
    assets::routes()
        .route("/api/summary", get(summary::show))
        .route("/api/topics", get(topics::list))
        .route("/api/topic", get(topics::show))
        .route("/api/partition", get(partitions::show))
        .route("/api/groups", get(groups::list))
        .route("/api/group", get(groups::show))
        .route_layer(Extension(groups::LastSurvey::default()))
        .route_layer(map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
