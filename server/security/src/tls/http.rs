//! A client for one HTTP server, which may be behind TLS.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{Fault, Properties};

/// For https it trusts the `ssl.truststore.*` among `properties`, or else what the machine trusts.
pub fn http_agent(
    uri: &Uri,
    properties: &BTreeMap<String, String>,
    patience: Duration,
) -> Result<Agent, Fault> {
    let is_secure = uri.scheme_str() == Some("https");
    let roots = is_secure.then(|| super::roots(&Properties::new(properties, &Default::default())));
    let roots = roots.transpose()?.unwrap_or_default();
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())));
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .https_only(is_secure)
        .proxy(None)
        .timeout_global(Some(patience));
    Ok(config.build().into())
}
