//! What the console's page is given. `server/compat` tests the page itself, in a browser.

mod health;
mod lists;
mod serving;

use serde_json::Value;
use skidway_harness::Broker;

use crate::rig::http;

#[track_caller]
fn api(broker: &Broker, route: &str) -> Value {
    let (status, body) = http::get(broker, &format!("/api/{route}"));
    assert_eq!(status, 200, "{route}: {body}");
    serde_json::from_str(&body).unwrap()
}

/// One field of each item.
#[track_caller]
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
