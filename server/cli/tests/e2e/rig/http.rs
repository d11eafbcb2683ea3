//! A broker's HTTP listener.

use skidway_harness::Broker;
use ureq::Agent;

/// The status and the body.
pub(crate) fn get(broker: &Broker, path: &str) -> (u16, String) {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).build();
    let url = format!("http://{}{path}", broker.http_address());
    let mut response = Agent::new_with_config(config).get(url).call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

/// The value of one series, named with its labels.
#[track_caller]
pub(crate) fn metric(broker: &Broker, series: &str) -> f64 {
    let (status, page) = get(broker, "/metrics");
    assert_eq!(status, 200);
    let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in:\n{page}")).parse().unwrap()
}

/// How many times `produce`, `fetch` or `sync` has been timed.
#[track_caller]
pub(crate) fn count(broker: &Broker, operation: &str) -> usize {
    metric(broker, &format!("skidway_{operation}_latency_microseconds_count")) as usize
}
