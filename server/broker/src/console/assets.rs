//! The files of the page, which are compiled in as they are written.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        (concat!("/console/", $name), $media_type, include_str!(concat!("page/", $name)))
    };
}

/// A path, its media type and its text.
const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("api.js", SCRIPT),
    asset!("chart.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("groups.js", SCRIPT),
    asset!("health.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("overview.js", SCRIPT),
    asset!("parts.js", SCRIPT),
    asset!("readings.js", SCRIPT),
    asset!("route.js", SCRIPT),
    asset!("topics.js", SCRIPT),
];

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    ASSETS.iter().fold(Router::new(), |routes, &(path, media_type, text)| {
        routes.route(path, get(([(CONTENT_TYPE, media_type)], text)))
    })
}
