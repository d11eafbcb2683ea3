//! A cluster of two nodes with a listener of each kind, and the KDC and the issuer that it trusts.
//! The nodes log in to each other by Kerberos at the controller, and by tokens as followers.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use skidway_bench::Process;
use skidway_security::Issuer;
use tempfile::TempDir;

use super::kdc::{self, REALM};
use super::stores::{self, KEY_PASSWORD, PASSWORD};
use crate::rig::{Rig, eventually, free_address, run};

/// Each listener and its protocol. MUTUAL asks for certificates, and BRIEF ends sessions soon.
const LISTENERS: [(&str, &str); 7] = [
    ("PLAINTEXT", "PLAINTEXT"),
    ("SSL", "SSL"),
    ("MUTUAL", "SSL"),
    ("SASL_PLAINTEXT", "SASL_PLAINTEXT"),
    ("SASL_SSL", "SASL_SSL"),
    ("BRIEF", "SASL_SSL"),
    ("CONTROLLER", "SASL_SSL"),
];

pub(super) const MECHANISMS: [&str; 5] =
    ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"];
pub(super) const TOPIC: &str = "logins";
pub(super) const ANNS_PASSWORD: &str = "änn's secret";

pub(super) struct Site {
    nodes: Vec<Process>,
    _kdc: Process,
    pub(super) issuer: Issuer,
    /// Of the first node, by listener.
    ports: BTreeMap<&'static str, u16>,
    pub(super) dir: TempDir,
}

pub(super) fn jaas(mechanism: &str, options: &str) -> String {
    let module = match mechanism {
        "PLAIN" => "org.apache.kafka.common.security.plain.PlainLoginModule",
        "OAUTHBEARER" => "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule",
        "GSSAPI" => "com.sun.security.auth.module.Krb5LoginModule",
        _ => "org.apache.kafka.common.security.scram.ScramLoginModule",
    };
    format!("{module} required {options};")
}

impl Site {
    pub(super) fn start(rig: &Rig) -> Result<Self> {
        fs::create_dir_all(&rig.dir)?;
        let dir = TempDir::new_in(&rig.dir)?;
        stores::make(dir.path())?;
        let kdc = kdc::start(dir.path(), &["kafka/localhost", "ann", "mallory/a/b"])?;
        let ports = || {
            LISTENERS
                .iter()
                .map(|&(name, _)| Ok((name, free_address()?.port())))
                .collect::<Result<BTreeMap<_, _>>>()
        };
        let mut site =
            Self { nodes: Vec::new(), _kdc: kdc, issuer: Issuer::start()?, ports: ports()?, dir };
        for (id, ports) in [(1, site.ports.clone()), (2, ports()?)] {
            let file = format!("server-{id}.properties");
            fs::write(site.dir.path().join(&file), site.settings(id, &ports))?;
            let mut serve = Command::new(std::env::current_exe()?.with_file_name("skidway"));
            site.nodes.push(Process::spawn("Skidway", site.at_home(&mut serve).arg(file), None)?);
        }
        for node in &mut site.nodes {
            let ready = || node.ensure_running().and_then(|()| node.stdout());
            eventually("a node to serve", ready, |line| line.starts_with("ready"))?;
        }
        site.populate(rig).map(|()| site)
    }

    pub(super) fn address(&self, listener: &str) -> String {
        format!("localhost:{}", self.ports[listener])
    }

    pub(super) fn protocol(listener: &str) -> &'static str {
        LISTENERS.iter().find(|(name, _)| *name == listener).map_or("", |(_, protocol)| protocol)
    }

    /// Has a program run among the stores and keytabs, in the realm.
    pub(super) fn at_home<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.dir).env("KRB5_CONFIG", self.dir.path().join("krb5.conf"))
    }

    /// Those at the first node, which leads the topic.
    pub(super) fn logins(&self) -> Result<Vec<Value>> {
        let log = fs::read_to_string(self.dir.path().join("audit-1.log"))?;
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(lines.filter(|line| line["event"] == "login").collect())
    }

    pub(super) fn last_words(&self) -> String {
        self.nodes.iter().map(Process::last_words).collect()
    }

    /// A write is acknowledged only once the second node has logged in and copied it.
    fn populate(&self, rig: &Rig) -> Result<()> {
        let address = self.address("PLAINTEXT");
        let tool = |name, arguments: &[&str]| {
            run(
                name,
                rig.kafka.tool(name).args(["--bootstrap-server", &address]).args(arguments),
                "",
            )
        };
        tool(
            "TopicCommand",
            &[
                "--create",
                "--topic",
                TOPIC,
                "--replica-assignment",
                "1:2",
                "--config",
                "min.insync.replicas=2",
            ],
        )?;
        for hash in ["256", "512"] {
            let credential = format!("SCRAM-SHA-{hash}=[iterations=8192,password={ANNS_PASSWORD}]");
            tool("ConfigCommand", &["--alter", "--user", "ann", "--add-config", &credential])?;
        }
        Ok(())
    }

    fn settings(&self, id: u8, ports: &BTreeMap<&str, u16>) -> String {
        let own = ports.iter().filter(|&(&name, _)| id == 1 || name != "CONTROLLER");
        let listeners =
            Vec::from_iter(own.map(|(name, port)| format!("{name}://localhost:{port}"))).join(",");
        let map = LISTENERS.map(|(name, protocol)| format!("{name}:{protocol}")).join(",");
        let roles = if id == 1 { "broker,controller" } else { "broker" };
        let mut settings = format!(
            "node.id={id}\nprocess.roles={roles}\nlog.dirs=data-{id}\nlisteners={listeners}\n\
             listener.security.protocol.map={map}\ncontroller.listener.names=CONTROLLER\n\
             controller.quorum.voters=1@{controller}\nbroker.session.timeout.ms=60000\n\
             skidway.cores=2\nskidway.journal.bytes=4MiB\nskidway.http.listener=127.0.0.1:0\n\
             skidway.audit.log=audit-{id}.log\nskidway.login.timeout.ms=60000\n\
             ssl.keystore.location=broker.jks\nssl.keystore.password={PASSWORD}\nssl.key.password={KEY_PASSWORD}\n\
             ssl.truststore.location=trust.pkcs12\nssl.truststore.password={PASSWORD}\n\
             listener.name.ssl.ssl.keystore.location=broker.p12\nlistener.name.ssl.ssl.keystore.type=PKCS12\n\
             listener.name.sasl_ssl.ssl.keystore.location=broker-locked.pem\n\
             listener.name.sasl_ssl.ssl.keystore.type=PEM\n\
             listener.name.mutual.ssl.client.auth=required\nlistener.name.mutual.ssl.truststore.location=trust.jks\n\
             listener.name.brief.connections.max.reauth.ms=2000\n\
             sasl.enabled.mechanisms={mechanisms}\nsasl.kerberos.service.name=kafka\n\
             sasl.mechanism.controller.protocol=GSSAPI\nsecurity.inter.broker.protocol=SASL_SSL\n\
             sasl.mechanism.inter.broker.protocol=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={tokens}\n",
            controller = self.address("CONTROLLER"),
            mechanisms = MECHANISMS.join(","),
            tokens = self.issuer.url("/token"),
        );
        settings.extend(self.issuer.settings().map(|(key, value)| format!("{key}={value}\n")));
        let lines = [
            ("PLAIN", format!("user_ann=\"{ANNS_PASSWORD}\"")),
            ("OAUTHBEARER", format!("clientId=kafka clientSecret={}", Issuer::SECRET)),
            (
                "GSSAPI",
                format!(
                    "useKeyTab=true storeKey=true keyTab=kafka.keytab principal=\"kafka/localhost@{REALM}\""
                ),
            ),
        ];
        for (listener, _) in LISTENERS.iter().filter(|(_, protocol)| protocol.starts_with("SASL")) {
            for (mechanism, options) in &lines {
                let prefix = format!("listener.name.{listener}.{mechanism}").to_lowercase();
                settings += &format!("{prefix}.sasl.jaas.config={}\n", jaas(mechanism, options));
            }
        }
        settings
    }
}
