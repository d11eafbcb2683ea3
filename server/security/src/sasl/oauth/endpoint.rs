//! Where keys or tokens come from: a file, or a server of the issuer's.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;

use crate::jaas::Jaas;
use crate::{Fault, Properties, tls};

const MAX_BYTES: u64 = 1 << 20;
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

pub(super) enum Endpoint {
    File(PathBuf),
    Http(Agent, Uri),
}

impl Endpoint {
    /// As in Kafka, the JAAS line may name a truststore for the issuer's server.
    pub(super) fn new(
        properties: &Properties,
        name: &str,
        jaas: Option<&Jaas>,
    ) -> Result<Option<Self>, Fault> {
        let Some(url) = properties.get(name) else { return Ok(None) };
        if let Some(path) = url.strip_prefix("file:") {
            return Ok(Some(Self::File(path.strip_prefix("//").unwrap_or(path).into())));
        }
        let uri =
            url.parse::<Uri>().ok().filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
        let uri =
            uri.ok_or_else(|| properties.fault(name, "Expected a URL of https, http or file."))?;
        let none = Default::default();
        let agent = tls::http_agent(&uri, jaas.map_or(&none, |jaas| &jaas.options), PATIENCE);
        let agent =
            agent.map_err(|fault| properties.fault(name, format!("In the JAAS line, {fault}")))?;
        Ok(Some(Self::Http(agent, uri)))
    }

    pub(super) fn get(&self) -> Result<String, String> {
        match self {
            Self::File(path) => {
                (File::open(path).and_then(read)).map_err(|error| format!("{path:?}: {error}"))
            }
            Self::Http(agent, uri) => body(agent.get(uri).call()),
        }
    }
}

pub(super) fn body(
    response: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Result<String, String> {
    let response = response.map_err(|error| match error {
        // These quote the URL, which may hold a password.
        ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => "a bad or unsafe URL".into(),
        error => error.to_string(),
    });
    read(response?.into_body().into_reader()).map_err(|error| error.to_string())
}

fn read(source: impl Read) -> std::io::Result<String> {
    let text = std::io::read_to_string(source.take(MAX_BYTES + 1))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {MAX_BYTES} bytes")));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
