//! A throwaway certificate authority, for tests and benchmarks.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::self_signed(name, IsCa::Ca(BasicConstraints::Unconstrained))
    }

    /// One whose own certificate says that it is no authority.
    pub fn pretender(name: &str) -> Self {
        Self::self_signed(name, IsCa::ExplicitNoCa)
    }

    fn self_signed(name: &str, is_ca: IsCa) -> Self {
        let mut params = named(name);
        params.is_ca = is_ca;
        Self(CertifiedIssuer::self_signed(params, key()).expect("the parameters are valid"))
    }

    /// The text of a PEM truststore.
    pub fn truststore(&self) -> String {
        self.0.pem()
    }

    /// The text of a PEM keystore for `CN=name`, good for a client and for a server on loopback.
    pub fn keystore(&self, name: &str) -> String {
        self.keystore_with(name, |_| {})
    }

    pub fn expired_keystore(&self, name: &str) -> String {
        self.keystore_with(name, |params| params.not_after = rcgen::date_time_ymd(2000, 1, 1))
    }

    /// One that is not valid before `start`.
    pub fn postdated_keystore(&self, name: &str, start: std::time::SystemTime) -> String {
        self.keystore_with(name, |params| params.not_before = start.into())
    }

    /// For a server that is not on loopback, or with `[]` for one that lists no names.
    pub fn keystore_for_hosts(&self, name: &str, hosts: &[&str]) -> String {
        self.keystore_with(name, |params| {
            params.subject_alt_names = for_hosts(hosts).subject_alt_names
        })
    }

    fn keystore_with(&self, name: &str, change: impl FnOnce(&mut CertificateParams)) -> String {
        let (mut params, key) = (named(name), key());
        params.is_ca = IsCa::ExplicitNoCa;
        change(&mut params);
        let certificate = params.signed_by(&key, &self.0).expect("the parameters are valid");
        key.serialize_pem() + &certificate.pem()
    }
}

fn named(name: &str) -> CertificateParams {
    let mut params = for_hosts(&["localhost", "127.0.0.1"]);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn for_hosts(hosts: &[&str]) -> CertificateParams {
    CertificateParams::new(Vec::from_iter(hosts.iter().map(|&host| host.to_owned())))
        .expect("the names are ASCII")
}

fn key() -> KeyPair {
    KeyPair::generate().expect("the system gives random bytes")
}
