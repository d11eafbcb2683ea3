//! Checks a peer's certificate with rustls, and adds the three things that Kafka's users rely on:
//! a truststore may hold the very certificate, the check of a server's name may be switched off,
//! and a certificate that lists no host names is for the host in its common name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::X509Version;

use super::ClientAuth;

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct ServerVerifier {
    trust: Trust,
    checks_name: bool,
}

#[derive(Debug)]
pub(super) struct ClientVerifier {
    trust: Trust,
    /// `None` if the truststore holds no authority.
    chains: Option<Arc<dyn ClientCertVerifier>>,
    hints: Vec<DistinguishedName>,
    auth: ClientAuth,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>, provider: &CryptoProvider) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().filter(|it| may_issue(it)).cloned());
        let algorithms = provider.signature_verification_algorithms;
        Self { certificates, roots: roots.into(), algorithms }
    }

    fn holds(&self, certificate: &CertificateDer) -> bool {
        self.certificates.iter().any(|it| it == certificate) && is_in_date(certificate)
    }
}

impl ServerVerifier {
    pub(super) fn new(
        trusted: Vec<CertificateDer<'static>>,
        provider: &CryptoProvider,
        checks_name: bool,
    ) -> Self {
        Self { trust: Trust::new(trusted, provider), checks_name }
    }
}

impl ClientVerifier {
    pub(super) fn new(
        trusted: Vec<CertificateDer<'static>>,
        provider: &Arc<CryptoProvider>,
        auth: ClientAuth,
    ) -> Self {
        let mut all = RootCertStore::empty();
        all.add_parsable_certificates(trusted.iter().cloned());
        let trust = Trust::new(trusted, provider);
        let chains =
            WebPkiClientVerifier::builder_with_provider(trust.roots.clone(), provider.clone());
        Self { trust, chains: chains.build().ok(), hints: all.subjects(), auth }
    }
}

/// Both traits ask for these, word for word.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, certificate, signature, &self.trust.algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &self.trust.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.trust.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (parsed, Trust { roots, algorithms, .. }) =
            (ParsedCertificate::try_from(certificate)?, &self.trust);
        if !self.trust.holds(certificate) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms.all,
            )?;
        }
        if self.checks_name && !has_only_common_name(certificate, name) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.auth == ClientAuth::Required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.trust.holds(certificate) {
            return Ok(ClientCertVerified::assertion());
        }
        let chains = self.chains.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        chains.verify_client_cert(certificate, intermediates, now)
    }

    verify_signatures!();
}

/// rustls would take any trusted certificate for an authority's, so that its holder could make
/// itself another in any name. Version 1 has no way to say, and counts if it signs itself.
fn may_issue(certificate: &[u8]) -> bool {
    parse_x509_certificate(certificate).is_ok_and(|(_, it)| {
        it.is_ca() || it.version() == X509Version::V1 && it.subject() == it.issuer()
    })
}

pub(super) fn is_in_date(certificate: &[u8]) -> bool {
    parse_x509_certificate(certificate).is_ok_and(|(_, it)| it.validity().is_valid())
}

pub(super) fn expiry(certificate: &[u8]) -> Option<i64> {
    parse_x509_certificate(certificate).ok().map(|(_, it)| it.validity().not_after.timestamp())
}

fn has_only_common_name(certificate: &[u8], name: &ServerName) -> bool {
    let (Ok((_, certificate)), ServerName::DnsName(host)) =
        (parse_x509_certificate(certificate), name)
    else {
        return false;
    };
    let is_host = |name: &GeneralName| matches!(name, GeneralName::DNSName(_));
    let lists_none = (certificate.subject_alternative_name())
        .is_ok_and(|names| !names.is_some_and(|it| it.value.general_names.iter().any(is_host)));
    let common = certificate.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
    lists_none && common.is_some_and(|common| common.eq_ignore_ascii_case(host.as_ref()))
}

/// Why a handshake failed, with the fix where the cause is a common one.
pub fn explain(error: &std::io::Error) -> String {
    let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(Error::InvalidMessage(_)) => "the peer does not seem to speak TLS",
        Some(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "the truststore lacks its authority"
        }
        Some(Error::InvalidCertificate(CertificateError::Other(cause)))
            if cause.to_string().contains("UnsupportedCertVersion") =>
        {
            "it is of X.509 version 1, so issue it again with an extension such as subjectAltName"
        }
        Some(Error::InvalidCertificate(CertificateError::Other(cause)))
            if cause.to_string().contains("CaUsedAsEndEntity") =>
        {
            "it is an authority's own, which passes only if the truststore holds that very one"
        }
        _ => return error.to_string(),
    };
    format!("{error}; {advice}")
}
