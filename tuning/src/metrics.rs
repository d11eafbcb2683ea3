//! Reads a broker's `/metrics`.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ureq::Agent;
use ureq::http::Uri;

const PATIENCE: Duration = Duration::from_secs(60);
/// Twice a page with the most partitions and groups that a broker shows.
const MAX_PAGE_BYTES: u64 = 1 << 30;

pub(crate) struct Endpoint {
    agent: Agent,
    uri: Uri,
}

/// By name, each series' labels as written, and its value.
#[derive(Default)]
pub(crate) struct Page(HashMap<String, Vec<(String, f64)>>);

impl Endpoint {
    /// `truststore` is a PEM file, for https.
    pub(crate) fn new(url: &str, truststore: Option<&Path>) -> Result<Self> {
        let uri = url.trim().parse::<Uri>().ok();
        let uri = uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri =
            uri.context("expected a URL for the metrics, as in http://127.0.0.1:9404/metrics")?;
        let trust = truststore.iter().flat_map(|file| {
            [("location", file.display().to_string()), ("type", "PEM".to_owned())]
        });
        let trust =
            BTreeMap::from_iter(trust.map(|(key, it)| (format!("ssl.truststore.{key}"), it)));
        let agent = skidway_security::tls::http_agent(&uri, &trust, PATIENCE);
        Ok(Self { agent: agent.map_err(|fault| anyhow!("{fault}"))?, uri })
    }

    pub(crate) fn read(&self) -> Result<Page> {
        // Never the whole URL, which may hold a password.
        let (host, port) = (self.uri.host().unwrap_or_default(), self.uri.port());
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        self.fetch()
            .with_context(|| format!("cannot read metrics from {host}{port}{}", self.uri.path()))
    }

    fn fetch(&self) -> Result<Page> {
        let response = self.agent.get(&self.uri).call().map_err(|error| match error {
            ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
                anyhow!("a bad or unsafe URL")
            }
            ureq::Error::StatusCode(401) => {
                anyhow!("it wants a login, as in https://USER:PASSWORD@HOST")
            }
            error => error.into(),
        })?;
        let body = response.into_body().into_with_config().limit(MAX_PAGE_BYTES).reader();
        let mut page = Page::default();
        for line in BufReader::new(body).lines() {
            page.add(&line?);
        }
        ensure!(page.0.contains_key("skidway_build_info"), "that is not Skidway's /metrics");
        ensure!(
            page.0.contains_key("skidway_appended_bytes_total"),
            "that node is not a serving broker"
        );
        Ok(page)
    }
}

impl Page {
    /// Groups' series are passed over: they are most of a large page, and never needed.
    pub(crate) fn add(&mut self, line: &str) {
        let is_wanted = !line.starts_with('#') && !line.starts_with("kafka_consumergroup_");
        let Some((series, value)) = line.rsplit_once(' ').filter(|_| is_wanted) else { return };
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        if let Ok(value) = value.parse() {
            self.0.entry(name.to_owned()).or_default().push((labels.to_owned(), value));
        }
    }

    pub(crate) fn series<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (Labels<'a>, f64)> + use<'a> {
        self.0.get(name).into_iter().flatten().map(|(labels, value)| (Labels(labels), *value))
    }

    pub(crate) fn sum(&self, name: &str) -> f64 {
        self.series(name).map(|(_, value)| value).sum()
    }

    /// The series with that label. A summary of nothing counts as 0.
    pub(crate) fn value(&self, name: &str, label: &str, wanted: &str) -> Result<f64> {
        let found = self.series(name).find(|(labels, _)| labels.get(label) == Some(wanted));
        let (_, value) =
            found.with_context(|| format!("the broker has no {name}; is it older?"))?;
        Ok(if value.is_nan() { 0.0 } else { value })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Labels<'a>(&'a str);

impl<'a> Labels<'a> {
    /// Only for values that need no escapes, as topics' names and numbers never do.
    pub(crate) fn get(self, name: &str) -> Option<&'a str> {
        let pairs = self.0.trim_end_matches('}').split(',').filter_map(|it| it.split_once('='));
        pairs.filter(|(found, _)| *found == name).map(|(_, value)| value.trim_matches('"')).next()
    }
}
