//! A broker's HTTP listener.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use skidway_harness::Broker;
use ureq::Agent;

use super::wait_until;

/// The status and the body.
pub(crate) fn get(broker: &Broker, path: &str) -> (u16, String) {
    get_at(broker.http_address(), path).unwrap()
}

/// For a node that may not be serving yet.
pub(crate) fn get_at(address: SocketAddr, path: &str) -> Result<(u16, String), ureq::Error> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).build();
    let url = format!("http://{address}{path}");
    let mut response = Agent::new_with_config(config).get(url).call()?;
    Ok((response.status().as_u16(), response.body_mut().with_config().read_to_string()?))
}

/// One scrape, in which every line has been checked to be a series of the family above it.
pub(crate) struct Page {
    /// By name with labels.
    series: BTreeMap<String, f64>,
    /// Each one's type, by name.
    pub(crate) families: BTreeMap<String, String>,
}

impl Page {
    #[track_caller]
    pub(crate) fn of(broker: &Broker) -> Self {
        Self::at(broker.http_address())
    }

    #[track_caller]
    pub(crate) fn at(address: SocketAddr) -> Self {
        let (status, text) = get_at(address, "/metrics").unwrap();
        assert_eq!(status, 200);
        let (mut page, mut family) = (Self { series: [].into(), families: [].into() }, "no family");
        for line in text.split_terminator('\n').filter(|line| !line.starts_with("# HELP ")) {
            let (name, value) = line.rsplit_once(' ').unwrap();
            if let Some(name) = name.strip_prefix("# TYPE ") {
                assert!(page.families.insert(name.into(), value.into()).is_none(), "two {name}");
                family = name;
            } else {
                assert!(name.starts_with(family), "{line:?} is under {family}");
                let earlier = page.series.insert(name.into(), value.parse().unwrap());
                assert!(earlier.is_none(), "two {name}");
            }
        }
        page
    }

    /// Of one series, named with its labels.
    pub(crate) fn get(&self, series: &str) -> Option<f64> {
        self.series.get(series).copied()
    }

    #[track_caller]
    pub(crate) fn value(&self, series: &str) -> f64 {
        self.get(series).unwrap_or_else(|| panic!("no {series} in {:#?}", self.series))
    }

    /// The values of the series that have `text` in their names or labels.
    pub(crate) fn matching(&self, text: &str) -> Vec<f64> {
        self.series.iter().filter(|(name, _)| name.contains(text)).map(|(_, &it)| it).collect()
    }
}

/// The value of one series, named with its labels.
#[track_caller]
pub(crate) fn metric(broker: &Broker, series: &str) -> f64 {
    Page::of(broker).value(series)
}

/// For what is counted just after a reply leaves, or follows from work in the background.
#[track_caller]
pub(crate) fn wait_for(broker: &Broker, series: &str, value: usize) {
    wait_until(&format!("{series} is {value}"), || {
        Page::of(broker).get(series) == Some(value as f64)
    });
}

/// How many times `produce`, `fetch` or `sync` has been timed.
#[track_caller]
pub(crate) fn count(broker: &Broker, operation: &str) -> usize {
    metric(broker, &format!("skidway_{operation}_latency_seconds_count")) as usize
}
