//! Keystores and truststores: PEM, PKCS12 and JKS.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

use crate::{Fault, Properties};

/// Ten times the list of all public authorities.
const MAX_BYTES: u64 = 4 << 20;

const JKS_MAGIC: [u8; 4] = 0xFEED_FEED_u32.to_be_bytes();
/// Part of what a JKS file's checksum covers.
const JKS_SALT: &[u8] = b"Mighty Aphrodite";

type Chain = Vec<CertificateDer<'static>>;

pub(super) struct Store {
    /// The setting to blame.
    key: String,
    /// `keystore` or `truststore`.
    role: &'static str,
    source: Source,
    password: Option<String>,
    key_password: Option<String>,
}

enum Source {
    Inline(String),
    Pem(PathBuf),
    /// As in Java, the types JKS and PKCS12 each read the other's files.
    Java(PathBuf),
}

/// Differs once a file is written, replaced, or reached through another link.
#[derive(PartialEq, Eq)]
pub(super) struct Stamp([i64; 5]);

#[derive(Default)]
struct Contents {
    keys: Vec<(PrivateKeyDer<'static>, Chain)>,
    certificates: Chain,
}

impl Store {
    pub(super) fn of_keys(properties: &Properties) -> Result<Option<Self>, Fault> {
        Self::new(properties, "keystore", &["ssl.keystore.key", "ssl.keystore.certificate.chain"])
    }

    pub(super) fn of_trust(properties: &Properties) -> Result<Option<Self>, Fault> {
        Self::new(properties, "truststore", &["ssl.truststore.certificates"])
    }

    fn new(
        properties: &Properties,
        role: &'static str,
        inline_names: &[&str],
    ) -> Result<Option<Self>, Fault> {
        let [location, kind, password] =
            ["location", "type", "password"].map(|last| format!("ssl.{role}.{last}"));
        let inline = Vec::from_iter(inline_names.iter().filter_map(|name| properties.get(name)));
        let is_pem = properties.get(&kind).is_some_and(|kind| kind.eq_ignore_ascii_case("PEM"));
        let (name, source) = match properties.get(&location).map(PathBuf::from) {
            Some(_) if !inline.is_empty() => {
                let text = format!("Expected this or `{}`, not both.", inline_names[0]);
                return Err(properties.fault(&location, text));
            }
            Some(path) => (&*location, if is_pem { Source::Pem(path) } else { Source::Java(path) }),
            None if inline.is_empty() => return Ok(None),
            None => (inline_names[0], Source::Inline(inline.join("\n"))),
        };
        let key_password = (role == "keystore").then(|| properties.get("ssl.key.password"));
        Ok(Some(Self {
            key: properties.fault(name, "").key,
            role,
            source,
            password: properties.get(&password).map(str::to_owned),
            key_password: key_password.flatten().map(str::to_owned),
        }))
    }

    /// The first key, with its certificates.
    pub(super) fn identity(&self, provider: &CryptoProvider) -> Result<CertifiedKey, Fault> {
        let (key, mut chain) = self.read(true)?.keys.into_iter().next().ok_or_else(|| {
            self.fault("It holds no private key. A PEM keystore has the key and its certificates.")
        })?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            self.fault("Expected a key of type RSA with 2048 bits or more, ECDSA or Ed25519.")
        })?;
        let is_for_key = |certificate: &CertificateDer| {
            parse_x509_certificate(certificate)
                .is_ok_and(|(_, it)| Some(it.public_key().raw) == key.public_key().as_deref())
        };
        let own = chain.iter().position(is_for_key);
        let own = own.ok_or_else(|| self.fault("It holds no certificate for its private key."))?;
        chain[..=own].rotate_right(1);
        Ok(CertifiedKey::new(chain, key))
    }

    /// As in Java, a key's own certificate counts, but not the rest of its chain.
    pub(super) fn trusted(&self) -> Result<Chain, Fault> {
        let certificates = self.read(false)?.certificates;
        match certificates
            .iter()
            .position(|it| rustls::RootCertStore::empty().add(it.clone()).is_err())
        {
            Some(index) => Err(self.fault(format!("Certificate {} cannot be read.", index + 1))),
            None if certificates.is_empty() => Err(self.fault(
                "It holds no trusted certificate. Add one with `keytool -importcert`, or use PEM.",
            )),
            None => Ok(certificates),
        }
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        let (Source::Pem(path) | Source::Java(path)) = &self.source else { return None };
        let file = fs::metadata(path).ok()?;
        let [device, inode, size] = [file.dev(), file.ino(), file.size()].map(u64::cast_signed);
        Some(Stamp([device, inode, size, file.ctime(), file.ctime_nsec()]))
    }

    pub(super) fn fault(&self, text: impl Into<String>) -> Fault {
        Fault { key: self.key.clone(), text: text.into() }
    }

    fn read(&self, with_keys: bool) -> Result<Contents, Fault> {
        let contents = match &self.source {
            Source::Inline(text) => self.pem(text.as_bytes(), with_keys),
            Source::Pem(path) => self.pem(&self.bytes(path)?, with_keys),
            Source::Java(path) => match self.bytes(path)? {
                bytes if bytes.starts_with(&JKS_MAGIC) => self.jks(&bytes, with_keys),
                bytes => self.pkcs12(&bytes),
            },
        };
        contents.map_err(|text| self.fault(text))
    }

    fn bytes(&self, path: &PathBuf) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(count) if count as u64 <= MAX_BYTES => Ok(bytes),
            Ok(_) => Err(self.fault(format!("{path:?} is larger than {MAX_BYTES} bytes."))),
            Err(error) => Err(self.fault(format!("Cannot read {path:?}: {error}."))),
        }
    }

    fn pem(&self, text: &[u8], with_keys: bool) -> Result<Contents, String> {
        // The parser passes over a last block that has no end, as in a file that is half written.
        let begun = text.windows(10).filter(|&window| window == b"-----BEGIN").count();
        let blocks = pem::parse_many(text).ok().filter(|blocks| blocks.len() == begun && begun > 0);
        let blocks = blocks.ok_or("Expected whole PEM blocks, from -----BEGIN to -----END.")?;
        let certificates = blocks.iter().filter(|block| block.tag() == "CERTIFICATE");
        let certificates = Chain::from_iter(certificates.map(|it| it.contents().to_vec().into()));
        let key = blocks.iter().find(|block| with_keys && block.tag().ends_with("PRIVATE KEY"));
        let key = key.map(|block| self.pem_key(block)).transpose()?;
        Ok(Contents {
            keys: Vec::from_iter(key.map(|key| (key, certificates.clone()))),
            certificates,
        })
    }

    fn pem_key(&self, block: &pem::Pem) -> Result<PrivateKeyDer<'static>, String> {
        const CONVERT: &str = "Convert it with `openssl pkcs8 -topk8 -v2 aes256`.";
        let der = if block.tag() == "ENCRYPTED PRIVATE KEY" {
            let password = self.key_password.as_ref();
            let password = password.ok_or("Its key is encrypted. Set `ssl.key.password`.")?;
            let key = EncryptedPrivateKeyInfoRef::try_from(block.contents())
                .map_err(|_| format!("Its key is encrypted in an older way. {CONVERT}"))?;
            let key = key.decrypt(password).or(Err("`ssl.key.password` does not open its key."))?;
            key.as_bytes().to_vec()
        } else {
            block.contents().to_vec()
        };
        PrivateKeyDer::try_from(der).map_err(|_| format!("Its key cannot be read. {CONVERT}"))
    }

    fn pkcs12(&self, bytes: &[u8]) -> Result<Contents, String> {
        let password = self.password.as_deref().unwrap_or_default();
        let store =
            p12_keystore::KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Strict);
        let store = store.map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) => self.wrong_password(),
            _ => format!(
                "It cannot be read as JKS or PKCS12 ({error}). For PEM, set `ssl.{}.type=PEM`.",
                self.role
            ),
        })?;
        let der = |certificate: &p12_keystore::Certificate| certificate.as_der().to_vec().into();
        let mut contents = Contents::default();
        for (_, entry) in store.entries() {
            match entry {
                KeyStoreEntry::Certificate(certificate) => {
                    contents.certificates.push(der(certificate))
                }
                KeyStoreEntry::PrivateKeyChain(it) => {
                    contents.certificates.extend(it.certs().first().map(der));
                    let key = PrivateKeyDer::Pkcs8(it.key().as_der().to_vec().into());
                    contents.keys.push((key, it.certs().iter().map(der).collect()));
                }
                KeyStoreEntry::Secret(_) => {}
            }
        }
        Ok(contents)
    }

    /// The library takes passwords as Latin-1, and allocates from a file's counts before it checks
    /// the file. So it is given UTF-16, and the checksum is checked here first.
    fn jks(&self, bytes: &[u8], with_keys: bool) -> Result<Contents, String> {
        let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes));
        let (body, checksum) = bytes.split_at(bytes.len().saturating_sub(SHA1_OUTPUT_LEN));
        if let Some(password) = &self.password {
            let covered = [&utf16(password), JKS_SALT, body].concat();
            if digest(&SHA1_FOR_LEGACY_USE_ONLY, &covered).as_ref() != checksum {
                return Err(self.wrong_password());
            }
        }
        let mut store = jks::KeyStore::with_options(jks::KeyStoreOptions {
            ordered_aliases: true,
            case_exact_aliases: true,
            password_bytes: <[u8]>::to_vec,
            ..Default::default()
        });
        match store.load(bytes, b"") {
            Ok(()) | Err(jks::KeyStoreError::InvalidDigest) => {}
            Err(error) => return Err(format!("It is a damaged JKS file ({error}).")),
        }
        let password = self.key_password.as_ref().or(self.password.as_ref());
        let mut contents = Contents::default();
        for alias in store.aliases() {
            if let Ok(entry) = store.get_trusted_certificate_entry(&alias) {
                contents.certificates.push(entry.certificate.content.into());
            } else if let Ok(chain) = store.get_private_key_entry_certificate_chain(&alias) {
                let chain = Chain::from_iter(chain.into_iter().map(|it| it.content.into()));
                contents.certificates.extend(chain.first().cloned());
                if with_keys && contents.keys.is_empty() {
                    let entry =
                        store.get_private_key_entry(&alias, &utf16(password.map_or("", |it| it)));
                    let entry = entry.or(Err("`ssl.key.password` does not open its key."))?;
                    contents.keys.push((PrivateKeyDer::Pkcs8(entry.private_key.into()), chain));
                }
            }
        }
        Ok(contents)
    }

    fn wrong_password(&self) -> String {
        format!("`ssl.{}.password` does not open it, or it is damaged.", self.role)
    }
}

/// The authorities that this machine trusts, if there are any.
pub(super) fn system_roots() -> Option<Chain> {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    roots.retain(|root| rustls::RootCertStore::empty().add(root.clone()).is_ok());
    Some(roots).filter(|roots| !roots.is_empty())
}
