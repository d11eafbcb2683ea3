//! Certificates, JAAS lines and clients for brokers that are secured, and their audit logs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use skidway_client::{ClientSecurity, Connection, DEFAULT_TIMEOUT, Error};
use skidway_harness::{Broker, Setup};
use skidway_security::Authority;
use tempfile::TempDir;

use super::{Client, scratch_dir, wait_until};

/// Every user's password is this and its name.
pub(crate) const PASSWORD: &str = "hunter2-";

/// An authority, and the files that it has made.
pub(crate) struct Pki {
    pub(crate) authority: Authority,
    dir: TempDir,
}

/// A client's properties.
#[derive(Clone, Default)]
pub(crate) struct Caller(BTreeMap<String, String>);

impl Pki {
    pub(crate) fn new() -> Self {
        let pki = Self { authority: Authority::new("authority"), dir: scratch_dir() };
        pki.write("trust.pem", &pki.authority.truststore());
        pki
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// In one step, as far as a reader can tell. Gives the file's path.
    pub(crate) fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
        self.path(name).display().to_string()
    }

    /// Gives a node the certificate of `CN=name`, in `name.pem`.
    pub(crate) fn equip(&self, setup: Setup, name: &str) -> Setup {
        self.caller("")
            .holding(self, name)
            .0
            .iter()
            .filter(|(key, _)| key.starts_with("ssl."))
            .fold(setup, |setup, (key, value)| setup.set(key, value))
    }

    /// One that trusts this authority.
    pub(crate) fn caller(&self, protocol: &str) -> Caller {
        (Caller::of(protocol).with("ssl.truststore.type", "PEM"))
            .with("ssl.truststore.location", self.path("trust.pem").display())
    }
}

impl Caller {
    pub(crate) fn of(protocol: &str) -> Self {
        Self::default().with("security.protocol", protocol)
    }

    pub(crate) fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.0.insert(key.to_owned(), value.to_string());
        self
    }

    pub(crate) fn holding(self, pki: &Pki, name: &str) -> Self {
        self.with_keystore(pki.write(&format!("{name}.pem"), &pki.authority.keystore(name)))
    }

    pub(crate) fn with_keystore(self, path: String) -> Self {
        self.with("ssl.keystore.type", "PEM").with("ssl.keystore.location", path)
    }

    pub(crate) fn with_user(self, mechanism: &str, name: &str) -> Self {
        self.with_password(mechanism, name, &format!("{PASSWORD}{name}"))
    }

    pub(crate) fn with_password(self, mechanism: &str, name: &str, password: &str) -> Self {
        let line =
            format!("{} required username={name:?} password={password:?};", module(mechanism));
        self.with("sasl.mechanism", mechanism).with("sasl.jaas.config", line)
    }

    pub(crate) fn security(&self) -> Arc<ClientSecurity> {
        ClientSecurity::from_properties(&self.0).unwrap().into()
    }

    /// In TLS 1.3 a client learns that its certificate was refused only when it reads, so this asks something.
    pub(crate) fn connect(&self, address: impl ToString) -> Result<Client, Error> {
        let mut connection =
            Connection::open(&address.to_string(), &self.security(), DEFAULT_TIMEOUT)?;
        connection.call(4, &skidway_client::request::metadata(&[]))?;
        Ok(Client(connection))
    }

    #[track_caller]
    pub(crate) fn refusal(&self, address: impl ToString) -> String {
        self.connect(address).err().expect("it got in").to_string()
    }

    pub(crate) fn text(&self) -> String {
        self.0.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}

/// A node's line: it logs in as the first of `users`, and under PLAIN lets them all in.
pub(crate) fn jaas(mechanism: &str, users: &[&str]) -> String {
    let listed =
        String::from_iter(users.iter().map(|name| format!(" user_{name}={PASSWORD}{name}")));
    format!("{} required username={1} password={PASSWORD}{1}{listed};", module(mechanism), users[0])
}

fn module(mechanism: &str) -> &'static str {
    match mechanism {
        "PLAIN" => "org.apache.kafka.common.security.plain.PlainLoginModule",
        _ => "org.apache.kafka.common.security.scram.ScramLoginModule",
    }
}

/// The audit lines among what a node has logged.
pub(crate) fn audit(stderr: &str) -> Vec<Value> {
    let lines =
        stderr.split_inclusive('\n').filter(|line| line.starts_with('{') && line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits for an audit line that has these fields.
#[track_caller]
pub(crate) fn audited(broker: &Broker, fields: Value) -> Value {
    let has_them =
        |line: &Value| fields.as_object().unwrap().iter().all(|(key, it)| line[key] == *it);
    let find = || audit(&broker.stderr()).into_iter().find(has_them);
    wait_until(&format!("the audit log has {fields}"), || find().is_some());
    find().unwrap()
}
