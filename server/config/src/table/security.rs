//! Rows for TLS, SASL, ACLs and the audit log.

use skidway_security::Protocol;

use super::Setting;
use crate::kind::{Form, INT, KIB, Kind, LONG, MIB};

const WORD: Kind = Kind::Form(Form { looks_like: "one word", accepts: crate::address::is_name });
const STORE_TYPE: Kind = Kind::Choice(&["JKS", "PKCS12", "PEM"]);
pub(crate) const PROTOCOL: Kind = Kind::Choice(&Protocol::NAMES);
pub(crate) const MECHANISM: Kind =
    Kind::Choice(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"]);

const BUILT_IN: &str = "Only Kafka's own class, whose work is built in, or none.";

pub(super) fn general() -> Vec<Setting> {
    vec![
        Setting::new("listener.name.*", Kind::Secret).about(
            "A listener's name and a TLS or SASL setting follow, for that listener alone. A mechanism's name may stand between them.",
        ),
        Setting::new("skidway.login.timeout.ms", INT.milliseconds().at_least(1))
            .default("10000")
            .about("How long a new connection has for its TLS handshake and its login."),
        Setting::new("skidway.http.security.protocol", PROTOCOL).default("PLAINTEXT").about(
            "Secures HTTP as a listener named HTTP. SASL means Basic logins by the users of PLAIN.",
        ),
        Setting::new("authorizer.class.name", Kind::Text).default("").about(
            "The class org.apache.kafka.metadata.authorizer.StandardAuthorizer switches [ACLs](acls.md) on.",
        ),
        Setting::new("super.users", Kind::Text)
            .unlisted()
            .about("Those who may do everything, nodes among them, as in `User:admin;User:CN=node`."),
        Setting::new("allow.everyone.if.no.acl.found", Kind::Boolean)
            .default("false")
            .unlisted()
            .about("Whether a resource that no ACL names is open to all."),
        Setting::new("skidway.audit.log", Kind::Path).about(
            "The audit log's file. By default it goes to standard error, if there are logins or ACLs.",
        ),
        Setting::new("skidway.audit.log.bytes", LONG.bytes().at_least(MIB))
            .default("1073741824")
            .about("At this size the file is renamed to end in .1, in place of the last such."),
    ]
}

pub(super) fn tls() -> Vec<Setting> {
    vec![
        Setting::new("ssl.keystore.location", Kind::Path)
            .about("The file with the node's key and certificates. It is read again when it changes."),
        Setting::new("ssl.keystore.type", STORE_TYPE).default("JKS").about("JKS and PKCS12 each read the other."),
        Setting::new("ssl.keystore.password", Kind::Secret).about("Of that file."),
        Setting::new("ssl.key.password", Kind::Secret).about("Of the key in a JKS or PEM keystore."),
        Setting::new("ssl.keystore.key", Kind::Secret).about("The key as PEM, in place of a file."),
        Setting::new("ssl.keystore.certificate.chain", Kind::Secret).about("Its certificates as PEM."),
        Setting::new("ssl.truststore.location", Kind::Path)
            .about("The file with the certificates to trust. It is read again when it changes."),
        Setting::new("ssl.truststore.type", STORE_TYPE).default("JKS").about("As for the keystore."),
        Setting::new("ssl.truststore.password", Kind::Secret).about("Of that file."),
        Setting::new("ssl.truststore.certificates", Kind::Secret).about("Those certificates as PEM, in place of a file."),
        Setting::new("ssl.client.auth", Kind::Choice(&["none", "requested", "required"]))
            .default("none")
            .about("Whether clients show certificates. SASL_SSL heeds it only under the listener's prefix."),
        Setting::new("ssl.principal.mapping.rules", Kind::Text)
            .default("DEFAULT")
            .about("How a certificate's subject becomes a user's name."),
        Setting::new("ssl.endpoint.identification.algorithm", Kind::Text)
            .default("https")
            .about("If empty, a node does not check that another's certificate is for its host."),
        Setting::new("ssl.enabled.protocols", Kind::List(&WORD))
            .default("TLSv1.2,TLSv1.3")
            .about("Older versions are never spoken."),
        Setting::new("ssl.cipher.suites", Kind::List(&WORD))
            .default("")
            .about("By default all that are spoken: AES-GCM and ChaCha20, with forward secrecy."),
        Setting::new("ssl.engine.factory.class", Kind::Class).about(BUILT_IN),
        Setting::new("principal.builder.class", Kind::Class)
            .default("org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder")
            .about(BUILT_IN),
    ]
}

pub(super) fn sasl() -> Vec<Setting> {
    vec![
        Setting::new("sasl.enabled.mechanisms", Kind::List(&MECHANISM))
            .default("GSSAPI")
            .about("What a SASL listener offers."),
        Setting::new("sasl.jaas.config", Kind::Secret)
            .about("PLAIN's users, GSSAPI's keytab, and what this node logs in to others with."),
        Setting::new("sasl.mechanism.inter.broker.protocol", MECHANISM)
            .default("GSSAPI")
            .about("How this node logs in to other brokers."),
        Setting::new("sasl.mechanism.controller.protocol", MECHANISM)
            .default("GSSAPI")
            .about("How it logs in to controllers."),
        Setting::new("connections.max.reauth.ms", LONG.milliseconds().at_least(0))
            .default("0")
            .about("How long a client's login lasts before it must be renewed; 0 means for ever."),
        Setting::new("connection.failed.authentication.delay.ms", INT.milliseconds().at_least(0))
            .default("100")
            .about("How long the refusal of a login is held back."),
        Setting::new("sasl.server.max.receive.size", INT.bytes().at_least(KIB))
            .default("65536")
            .about("The largest request before a login."),
        Setting::new("sasl.kerberos.service.name", Kind::Text)
            .about("The first part of the other nodes' principals."),
        Setting::new("sasl.kerberos.principal.to.local.rules", Kind::List(&Kind::Text))
            .default("DEFAULT")
            .about("How a Kerberos principal becomes a user's name."),
        Setting::new("sasl.oauthbearer.jwks.endpoint.url", Kind::Secret)
            .about("Where the issuer's keys are: https, http or file."),
        Setting::new("sasl.oauthbearer.jwks.endpoint.refresh.ms", LONG.milliseconds().at_least(1))
            .default("3600000")
            .about(
                "How often they are fetched. A token of an unknown key has them fetched sooner.",
            ),
        Setting::new("sasl.oauthbearer.expected.issuer", Kind::Text)
            .about("What a token's `iss` must be."),
        Setting::new("sasl.oauthbearer.expected.audience", Kind::List(&Kind::Text))
            .default("")
            .about("A token's `aud` must hold one of these."),
        Setting::new("sasl.oauthbearer.allow.unverified.issuer", Kind::Boolean)
            .default("false")
            .about("Whether the expected issuer may be left unset."),
        Setting::new("sasl.oauthbearer.allow.unverified.audience", Kind::Boolean)
            .default("false")
            .about("Whether the expected audience may be left unset."),
        Setting::new("sasl.oauthbearer.sub.claim.name", Kind::Text)
            .default("sub")
            .about("The claim that names the user."),
        Setting::new("sasl.oauthbearer.clock.skew.seconds", INT.between(0, 86_400))
            .default("30")
            .about("How far the issuer's clock may be off."),
        Setting::new("sasl.oauthbearer.token.endpoint.url", Kind::Secret)
            .about("Where this node gets its own tokens: https, http or file."),
        Setting::new("sasl.oauthbearer.client.credentials.client.id", Kind::Text)
            .about("Who it asks as."),
        Setting::new("sasl.oauthbearer.client.credentials.client.secret", Kind::Secret)
            .about("The secret of that id."),
        Setting::new("sasl.oauthbearer.scope", Kind::Text).about("The scope that it asks for."),
        Setting::new("sasl.oauthbearer.jwt.retriever.class", Kind::Class)
            .default("org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever")
            .about(BUILT_IN),
        Setting::new("sasl.oauthbearer.jwt.validator.class", Kind::Class)
            .default("org.apache.kafka.common.security.oauthbearer.DefaultJwtValidator")
            .about(BUILT_IN),
        Setting::new("sasl.server.callback.handler.class", Kind::Class).about(BUILT_IN),
        Setting::new("sasl.client.callback.handler.class", Kind::Class).about(BUILT_IN),
        Setting::new("sasl.login.callback.handler.class", Kind::Class).about(BUILT_IN),
        Setting::new("sasl.login.class", Kind::Class).about(BUILT_IN),
    ]
}

/// The setting of this name, if a listener or a client may have its own value of it.
pub(crate) fn of_a_connection(name: &str) -> Option<&'static Setting> {
    let mut sections =
        super::SECTIONS.iter().filter(|section| matches!(section.title, "TLS" | "SASL"));
    sections.find_map(|section| section.settings.iter().find(|setting| setting.name == name))
}
