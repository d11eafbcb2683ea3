//! TLS for a listener or a client, from stores that may be replaced while it runs.

mod http;
mod store;
mod subject;
mod verify;

use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ClientConnection, ConfigBuilder, ConfigSide, ServerConfig,
    SupportedProtocolVersion, WantsVerifier, WantsVersions,
};

pub use self::http::http_agent;
use self::store::{Stamp, Store, system_roots};
pub(crate) use self::subject::subject;
pub use self::verify::explain;
use self::verify::{ClientVerifier, ServerVerifier};
use crate::{Fault, Properties};

const VERSIONS: &str = "ssl.enabled.protocols";
const SUITES: &str = "ssl.cipher.suites";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Requested,
    Required,
}

/// Open connections keep the settings that they began with.
pub struct Tls<Config> {
    recipe: Recipe,
    build: Box<Build<Config>>,
    /// Those of the files in force, and what was last wrong with newer ones.
    seen: Mutex<(Vec<Option<Stamp>>, Option<Fault>)>,
    current: RwLock<Loaded<Config>>,
}

type Build<Config> =
    dyn Fn(&Recipe, Option<Arc<CertifiedKey>>) -> Result<Config, Fault> + Send + Sync;

struct Loaded<Config> {
    config: Arc<Config>,
    identity: Option<Arc<CertifiedKey>>,
}

struct Recipe {
    keys: Option<Store>,
    trust: Option<Store>,
    provider: Arc<CryptoProvider>,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl Tls<ServerConfig> {
    pub(crate) fn server(properties: &Properties, auth: ClientAuth) -> Result<Self, Fault> {
        let recipe = Recipe::new(properties, auth != ClientAuth::None)?;
        if recipe.keys.is_none() {
            let text =
                "TLS needs a key and its certificate. Set this to a JKS, PKCS12 or PEM file.";
            return Err(properties.fault("ssl.keystore.location", text));
        }
        if auth != ClientAuth::None && recipe.trust.is_none() {
            let text = "Clients' certificates need something to be checked against. \
                        Set this to a file that holds their authority's certificate.";
            return Err(properties.fault("ssl.truststore.location", text));
        }
        Self::load(recipe, move |recipe, identity| {
            let builder = recipe.builder(ServerConfig::builder_with_provider);
            let builder = match &recipe.trust {
                None => builder.with_no_client_auth(),
                Some(trust) => {
                    let verifier = ClientVerifier::new(trust.trusted()?, &recipe.provider, auth);
                    builder.with_client_cert_verifier(Arc::new(verifier))
                }
            };
            let identity = SingleCertAndKey::from(identity.expect("there is a keystore"));
            let mut config = builder.with_cert_resolver(Arc::new(identity));
            // A resumed session would skip the check of its certificate, which may have expired.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            Ok(config)
        })
    }
}

impl Tls<ClientConfig> {
    pub(crate) fn client(properties: &Properties) -> Result<Self, Fault> {
        let checks_name = properties.given("ssl.endpoint.identification.algorithm") != Some("");
        let no_roots = no_roots(properties);
        Self::load(Recipe::new(properties, true)?, move |recipe, identity| {
            let trusted = match &recipe.trust {
                Some(trust) => trust.trusted()?,
                None => system_roots().ok_or_else(|| no_roots.clone())?,
            };
            let verifier = ServerVerifier::new(trusted, &recipe.provider, checks_name);
            let builder = (recipe.builder(ClientConfig::builder_with_provider).dangerous())
                .with_custom_certificate_verifier(Arc::new(verifier));
            let mut config = match identity.map(SingleCertAndKey::from) {
                Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
                None => builder.with_no_client_auth(),
            };
            config.resumption = Resumption::disabled();
            Ok(config)
        })
    }

    /// Begins a session with the server that is to be `host`.
    pub fn connect(&self, host: &str) -> Result<ClientConnection, rustls::Error> {
        ClientConnection::new(self.config(), server_name(host)?)
    }
}

/// The authorities of the truststore, or else the machine's.
fn roots(properties: &Properties) -> Result<Vec<CertificateDer<'static>>, Fault> {
    match Store::of_trust(properties)? {
        Some(trust) => trust.trusted(),
        None => system_roots().ok_or_else(|| no_roots(properties)),
    }
}

fn no_roots(properties: &Properties) -> Fault {
    let text = "This machine trusts no authority. Set this to a file that holds the server's.";
    properties.fault("ssl.truststore.location", text)
}

pub fn server_name(host: &str) -> Result<ServerName<'static>, rustls::Error> {
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
    name.map_err(|error| rustls::Error::General(error.to_string()))
}

impl<Config: 'static> Tls<Config> {
    pub fn config(&self) -> Arc<Config> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).config.clone()
    }

    /// Takes up the stores if their files have changed. After a fault the old ones stay in force,
    /// and each call tries again, since time alone may mend it. A fault is reported once.
    pub fn reload(&self) -> Result<bool, Fault> {
        let (in_force, reported) = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = self.recipe.stamps();
        if stamps == *in_force {
            return Ok(false);
        }
        let in_date = |it: Loaded<_>| self.recipe.check_dates(it.identity.as_deref()).map(|()| it);
        match self.recipe.load(&self.build).and_then(in_date) {
            Ok(loaded) => {
                *self.current.write().unwrap_or_else(PoisonError::into_inner) = loaded;
                (*in_force, *reported) = (stamps, None);
                Ok(true)
            }
            Err(fault) if reported.as_ref() == Some(&fault) => Ok(false),
            Err(fault) => Err(reported.insert(fault).clone()),
        }
    }

    /// Whether its own certificate is in date. One that is not still serves those who accept it.
    pub fn check_dates(&self) -> Result<(), Fault> {
        self.recipe.check_dates(self.identity().as_deref())
    }

    /// When its own certificate expires, in seconds since the Unix epoch.
    pub fn expires_at(&self) -> Option<i64> {
        verify::expiry(self.identity()?.cert.first()?)
    }

    /// Its own key and certificates.
    pub(crate) fn identity(&self) -> Option<Arc<CertifiedKey>> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).identity.clone()
    }

    fn load(
        recipe: Recipe,
        build: impl Fn(&Recipe, Option<Arc<CertifiedKey>>) -> Result<Config, Fault>
        + Send
        + Sync
        + 'static,
    ) -> Result<Self, Fault> {
        let (seen, build) = (Mutex::new((recipe.stamps(), None)), Box::new(build) as Box<Build<_>>);
        Ok(Self { current: RwLock::new(recipe.load(&build)?), recipe, build, seen })
    }
}

impl Recipe {
    fn new(properties: &Properties, needs_trust: bool) -> Result<Self, Fault> {
        properties.check_class("ssl.engine.factory.class", &["DefaultSslEngineFactory"])?;
        let (named_versions, named_suites) = (properties.list(VERSIONS), properties.list(SUITES));
        let is_among = |named: &[&str], name: &str| {
            named.is_empty() || named.iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        let versions = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
        let versions = versions.filter(|(name, _)| is_among(&named_versions, name));
        let mut versions = Vec::from_iter(versions.map(|(_, version)| version));
        if versions.is_empty() {
            return Err(properties.fault(VERSIONS, "Expected TLSv1.2, TLSv1.3 or both."));
        }

        let mut provider = aws_lc_rs::default_provider();
        provider.cipher_suites.retain(|suite| versions.contains(&suite.version()));
        let name = |suite: &rustls::SupportedCipherSuite| {
            suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
        };
        let offered = Vec::from_iter(provider.cipher_suites.iter().map(name)).join(", ");
        provider.cipher_suites.retain(|suite| is_among(&named_suites, &name(suite)));
        versions.retain(|&version| provider.cipher_suites.iter().any(|it| it.version() == version));
        if versions.is_empty() {
            return Err(properties.fault(SUITES, format!("Expected at least one of {offered}.")));
        }
        let trust = if needs_trust { Store::of_trust(properties)? } else { None };
        Ok(Self { keys: Store::of_keys(properties)?, trust, provider: provider.into(), versions })
    }

    fn load<Config: 'static>(&self, build: &Build<Config>) -> Result<Loaded<Config>, Fault> {
        let identity = self.keys.as_ref().map(|keys| keys.identity(&self.provider)).transpose()?;
        let identity = identity.map(Arc::new);
        Ok(Loaded { config: Arc::new(build(self, identity.clone())?), identity })
    }

    fn builder<Side: ConfigSide>(
        &self,
        start: fn(Arc<CryptoProvider>) -> ConfigBuilder<Side, WantsVersions>,
    ) -> ConfigBuilder<Side, WantsVerifier> {
        let builder = start(self.provider.clone()).with_protocol_versions(&self.versions);
        builder.expect("each version has a suite")
    }

    fn stamps(&self) -> Vec<Option<Stamp>> {
        self.keys.iter().chain(&self.trust).map(Store::stamp).collect()
    }

    fn check_dates(&self, identity: Option<&CertifiedKey>) -> Result<(), Fault> {
        match self.keys.as_ref().zip(identity) {
            Some((keys, identity)) if !verify::is_in_date(&identity.cert[0]) => {
                Err(keys.fault("Its certificate has expired, or is not yet valid."))
            }
            _ => Ok(()),
        }
    }
}
