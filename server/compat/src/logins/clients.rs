//! Runs clients under properties files, as `PROGRAM VERB TOPIC FILE...`.
//!
//! | Verb | What it does with each file |
//! |---|---|
//! | `try` | Writes a record and reads it back. Prints `in`, or `refused` if it cannot log in. |
//! | `stay` | Writes records until its input ends. |
//! | `subject` | Prints the subject of that certificate. Java alone has it. |

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use skidway_security::Issuer;

use super::kdc::REALM;
use super::site::{ANNS_PASSWORD, Site, TOPIC, jaas};
use super::stores::PASSWORD;
use crate::rig::{Rig, SOURCES, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    Java,
    /// The newest librdkafka, built without Kerberos.
    Confluent,
    /// Debian's librdkafka, which has Kerberos, gets no tokens, and repeats SCRAM's nonce.
    Kcat,
}

/// One way in, tried as ann or by an impostor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    pub(super) listener: &'static str,
    pub(super) mechanism: Option<&'static str>,
    pub(super) is_honest: bool,
}

impl Client {
    pub(super) fn speaks(self, attempt: &Attempt) -> bool {
        !matches!(
            (self, attempt.mechanism),
            (Self::Confluent, Some("GSSAPI")) | (Self::Kcat, Some("OAUTHBEARER"))
        )
    }

    /// Says of each attempt whether it got in.
    pub(super) fn tries(self, rig: &Rig, site: &Site, attempts: &[Attempt]) -> Result<Vec<bool>> {
        if self == Self::Kcat {
            return attempts.iter().map(|attempt| kcat(site, &self.file(site, attempt)?)).collect();
        }
        let output = run("the client", &mut self.command(rig, site, "try", attempts)?, "")?;
        ensure!(
            output.lines().all(|line| ["in", "refused"].contains(&line)),
            "it printed {output}"
        );
        Ok(output.lines().map(|line| line == "in").collect())
    }

    pub(super) fn command(
        self,
        rig: &Rig,
        site: &Site,
        verb: &str,
        attempts: &[Attempt],
    ) -> Result<Command> {
        let mut command = if self == Self::Java {
            let mut java = rig.java("Logins");
            let urls = format!(
                "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={}",
                site.issuer.url("/token")
            );
            java.env("JDK_JAVA_OPTIONS", format!("-Djava.security.krb5.conf=krb5.conf {urls}"));
            java
        } else {
            let mut python = Command::new(rig.built.join("venv/bin/python"));
            python.arg("-B").arg(format!("{SOURCES}/python/logins.py"));
            python
        };
        let files =
            attempts.iter().map(|attempt| self.file(site, attempt)).collect::<Result<Vec<_>>>()?;
        site.at_home(&mut command).args([verb, TOPIC]).args(files);
        Ok(command)
    }

    fn file(self, site: &Site, attempt: &Attempt) -> Result<String> {
        let Attempt { listener, mechanism, is_honest } = attempt;
        let mut lines = vec![
            format!("bootstrap.servers={}", site.address(listener)),
            format!("security.protocol={}", Site::protocol(listener)),
        ];
        lines.extend(mechanism.map(|name| format!("sasl.mechanism={name}")));
        lines.extend(if self == Self::Java {
            for_java(site, attempt)
        } else {
            for_librdkafka(site, attempt)
        });
        let name =
            format!("{self:?}-{listener}-{}-{is_honest}.properties", mechanism.unwrap_or_default());
        fs::write(site.dir.path().join(&name), lines.join("\n"))?;
        Ok(name)
    }
}

impl Attempt {
    fn password(&self) -> &'static str {
        if self.is_honest { ANNS_PASSWORD } else { "guess" }
    }

    fn certificate(&self) -> &'static str {
        if self.is_honest { "ann" } else { "stranger" }
    }

    /// No rule makes a user's name of the impostor's principal.
    fn keytab_and_principal(&self) -> (&'static str, &'static str) {
        if self.is_honest { ("ann.keytab", "ann") } else { ("mallory.keytab", "mallory/a/b") }
    }

    /// The impostor's token is for another audience.
    fn client_id(&self) -> &'static str {
        if self.is_honest { "ann" } else { Issuer::OUTCAST }
    }
}

fn for_java(site: &Site, attempt: &Attempt) -> Vec<String> {
    let (keytab, principal) = attempt.keytab_and_principal();
    let login = |options: String| {
        format!("sasl.jaas.config={}", jaas(attempt.mechanism.unwrap_or_default(), &options))
    };
    let mut lines =
        vec![format!("ssl.truststore.location=trust.jks\nssl.truststore.password={PASSWORD}")];
    lines.extend(match attempt.mechanism {
        None if attempt.listener != "MUTUAL" => vec![],
        None => vec![format!("ssl.keystore.location={}.p12\nssl.keystore.password={PASSWORD}", attempt.certificate())],
        Some("GSSAPI") => vec![
            login(format!("useKeyTab=true keyTab=\"{keytab}\" principal=\"{principal}@{REALM}\"")),
            "sasl.kerberos.service.name=kafka".into(),
        ],
        Some("OAUTHBEARER") => vec![
            login(format!("clientId=\"{}\" clientSecret=\"{}\"", attempt.client_id(), Issuer::SECRET)),
            format!("sasl.oauthbearer.token.endpoint.url={}", site.issuer.url("/token")),
            "sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler".into(),
        ],
        Some(_) => vec![login(format!("username=\"ann\" password=\"{}\"", attempt.password()))],
    });
    lines
}

fn for_librdkafka(site: &Site, attempt: &Attempt) -> Vec<String> {
    let (keytab, principal) = attempt.keytab_and_principal();
    let login = match attempt.mechanism {
        None if attempt.listener != "MUTUAL" => None,
        None => Some(format!(
            "ssl.key.location={0}.key\nssl.certificate.location={0}.crt",
            attempt.certificate()
        )),
        Some("GSSAPI") => {
            Some(format!("sasl.kerberos.keytab={keytab}\nsasl.kerberos.principal={principal}"))
        }
        Some("OAUTHBEARER") => Some(format!(
            "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id={}\n\
             sasl.oauthbearer.client.secret={}\nsasl.oauthbearer.token.endpoint.url={}",
            attempt.client_id(),
            Issuer::SECRET,
            site.issuer.url("/token")
        )),
        Some(_) => Some(format!("sasl.username=ann\nsasl.password={}", attempt.password())),
    };
    ["ssl.ca.location=ca.crt\nbroker.address.family=v4".into()].into_iter().chain(login).collect()
}

fn kcat(site: &Site, file: &str) -> Result<bool> {
    let kcat = |arguments: &[&str], input| {
        let mut kcat = Command::new("kcat");
        site.at_home(&mut kcat).env("KRB5CCNAME", format!("FILE:{file}.tickets"));
        run("kcat", kcat.args(["-F", file, "-t", TOPIC, "-p", "0"]).args(arguments), input)
    };
    match kcat(&["-P"], file) {
        Ok(_) => {}
        Err(error) if ["authentication", "SSL"].iter().any(|it| error.to_string().contains(it)) => {
            return Ok(false);
        }
        Err(error) => return Err(error),
    }
    let read = kcat(&["-C", "-e", "-f", r"%S\n", "-Xfetch.wait.max.ms=10"], "")?;
    ensure!(read.lines().any(|size| size == file.len().to_string()), "its record is missing");
    Ok(true)
}
