//! Security settings as operators write them: what is honoured, and what stops the start.

use skidway_config::client_security;
use skidway_security::sasl::Mechanism;
use skidway_security::{Authority, Protocol};

use crate::{Given, assert_lines, file, properties};

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const SASL: &str = "listeners=SASL_PLAINTEXT://127.0.0.1:9092\nsasl.enabled.mechanisms=PLAIN\n";
const IN_A_CLUSTER: &str = "process.roles=broker\ncontroller.quorum.voters=2@127.0.0.1:9093\n";

fn accepts(given: &Given, name: &str, password: &str) -> bool {
    let settings = given.loaded().settings;
    let offer = settings.security.listeners["SASL_PLAINTEXT"].incoming.sasl.as_ref().unwrap();
    offer.check_password(name, password).is_ok()
}

/// With the key and its certificate on one line each, as a properties file's continuations leave them.
fn with_keys(lines: &str) -> Given {
    let authority = Authority::new("authority");
    let continued = |pem: &str| pem.trim().replace('\n', " \\\n  ");
    let keystore = authority.keystore("node");
    let (key, chain) = keystore.split_at(keystore.find("-----BEGIN CERT").unwrap());
    let [key, chain, trust] = [key, chain, &authority.truststore()].map(continued);
    properties(format!(
        "{lines}\nssl.keystore.type=PEM\nssl.keystore.key={key}\n\
         ssl.keystore.certificate.chain={chain}\nssl.truststore.certificates={trust}"
    ))
}

#[test]
fn a_jaas_line_that_defines_no_user_is_refused_with_the_line_to_write() {
    let given = properties(format!(
        "{SASL}sasl.jaas.config={PLAIN} username=\"ann\" password=\"hunter2\";"
    ));
    let output = given.output();
    assert!(output.contains("server.properties:3: sasl.jaas.config=[hidden]"), "{output}");
    assert!(!output.contains("hunter2"), "{output}");

    let corrected = output.lines().last().unwrap().replace("PASSWORD", "hunter2");
    assert!(corrected.contains("listener.name.sasl_plaintext.plain.sasl.jaas.config="), "{output}");
    assert!(accepts(&properties(format!("{SASL}{corrected}")), "ann", "hunter2"));
}

#[test]
fn users_are_the_same_however_the_line_is_given() {
    let line = format!("{PLAIN} user_ann=\"p#ss word\";");
    let key = "listener.name.sasl_plaintext.plain.sasl.jaas.config";
    let toml =
        "listeners = ['SASL_PLAINTEXT://127.0.0.1:9092']\nsasl.enabled.mechanisms = ['plain']";
    for given in [
        properties(format!("{SASL}{key}={line}")),
        properties(format!("{SASL}sasl.jaas.config={line}")),
        properties(format!("{SASL}{}={line}", key.replace("sasl_plaintext", "SASL_PLAINTEXT"))),
        properties(
            format!("\u{feff}{SASL}{key} = {}  \n", line.replace(" user", " \\\n\tuser"))
                .replace('\n', "\r\n"),
        ),
        properties(SASL).variable(
            "KAFKA_LISTENER_NAME_SASL__PLAINTEXT_PLAIN_SASL_JAAS_CONFIG",
            &line.replace(" user", "\n user"),
        ),
        file(
            "server.toml",
            format!("{toml}\n[listener.name.sasl_plaintext.plain]\nsasl.jaas.config = '{line}'"),
        ),
    ] {
        assert!(accepts(&given, "ann", "p#ss word"), "{}", given.output());
        assert!(!accepts(&given, "ann", "p") && !accepts(&given, "bob", "p#ss word"));
    }
}

#[test]
fn what_cannot_be_honoured_stops_the_start() {
    let users = format!("{SASL}sasl.jaas.config={PLAIN} user_a=\"hunter2\"");
    let oauth = format!("{SASL}sasl.enabled.mechanisms=OAUTHBEARER\n");
    let jwks = format!("{oauth}sasl.oauthbearer.jwks.endpoint.url=http://127.0.0.1:1/keys\n");
    let peers = format!("{IN_A_CLUSTER}sasl.mechanism.inter.broker.protocol=");
    for (lines, cause) in [
        (SASL.to_owned(), "user_NAME"),
        (users.clone(), "`;` at the end"),
        (format!("{SASL}sasl.jaas.config=com.example.Ldap required;"), "runs no other class"),
        (format!("{SASL}sasl.jaas.config={PLAIN} user_a=\"${{env:PASSWORD}}\";"), "Placeholders"),
        (
            format!(
                "{users};\nlistener.name.sasl_plaintext.plain.sasl.server.callback.handler.class=a.B"
            ),
            "Java class",
        ),
        (format!("{users};\nprincipal.builder.class=a.B"), "Java class"),
        (
            format!("{users};\nlistener.name.sasl_plaintext.connections.max.reauth.ms=soon"),
            "Expected a time",
        ),
        ("listeners=SASL_PLAINTEXT://:9092".into(), "Name the mechanisms"),
        (oauth, "no unsigned token"),
        (jwks.clone(), "sasl.oauthbearer.allow.unverified.audience=true"),
        (
            format!("{jwks}sasl.oauthbearer.expected.audience=kafka"),
            "sasl.oauthbearer.expected.issuer",
        ),
        (format!("{users};\n{peers}PLAIN"), "a name and a password to log in with"),
        (format!("{users} username=a password=b;\n{peers}PLAIN"), "user_a with the same password"),
        (format!("{users};\n{IN_A_CLUSTER}"), "Name the mechanism to log in with"),
        ("listeners=SSL://:9092\nssl.keystore.location=missing.jks".into(), "No such file"),
        ("skidway.http.security.protocol=SASL_PLAINTEXT".into(), "listener.name.http.plain."),
        ("super.users=admin".into(), "`User:` before admin"),
        ("super.users=User:a,User:b".into(), "`;` between"),
        (
            "controller.listener.names=C\nlisteners=SSL://:1,C://:2\nssl.keystore.location=x"
                .into(),
            "Listener C has no protocol",
        ),
    ] {
        let given = properties(&lines);
        assert!(
            given.problems().iter().any(|it| it.contains(cause)),
            "{lines}\n{}",
            given.output()
        );
        assert!(!given.output().contains("hunter2"), "{}", given.output());
    }
    for (line, cause) in [
        ("ssl.enabled.protocols=TLSv1.1", "TLSv1.2, TLSv1.3"),
        ("ssl.cipher.suites=TLS_RSA_WITH_RC4_128_MD5", "TLS_AES_256_GCM_SHA384"),
        ("ssl.client.auth=required\nssl.principal.mapping.rules=RULE:a", "Rule 1"),
        (
            "ssl.client.auth=required\nlistener.name.ssl.ssl.truststore.certificates=",
            "checked against",
        ),
        ("ssl.keystore.location=x", "not both"),
    ] {
        assert_lines(with_keys(&format!("listeners=SSL://:9092\n{line}")).problems(), &[cause]);
    }
}

#[test]
fn a_listener_has_its_own_settings_and_those_that_reach_none_are_named() {
    let given = with_keys(
        "listeners=IN://127.0.0.1:1,OUT://127.0.0.1:2\nlistener.security.protocol.map=IN:SSL,OUT:SSL\n\
         listener.name.in.ssl.client.auth=Required # nodes\nlistener.name.otu.ssl.client.auth=required\n\
         listener.name.out.ssl.client.auht=required\nsasl.enabled.mechanisms=PLAIN",
    );
    let listeners = given.loaded().settings.security.listeners;
    assert_eq!(["IN", "OUT"].map(|name| listeners[name].incoming.authenticates()), [true, false]);
    assert_lines(
        given.warnings(),
        &["No listener has a use", "end in `ssl.client.auth`?", "No listener has a use"],
    );
}

#[test]
fn each_port_that_is_open_beyond_loopback_is_named() {
    let given = with_keys(&format!(
        "listeners=PLAINTEXT://:1,SSL://:2,SASL_PLAINTEXT://:3,SASL_SSL://:4,LOCAL://127.0.0.1:5\n\
         listener.security.protocol.map=LOCAL:PLAINTEXT\nskidway.http.listener=:6\n\
         sasl.enabled.mechanisms=PLAIN\nsasl.jaas.config={PLAIN} user_a=b;"
    ));
    let open = |port, lack| format!("0.0.0.0:{port} is open beyond this machine, with no {lack}.");
    let both = "login and no encryption";
    let expected = [open(1, both), open(2, "login"), open(3, "encryption"), open(6, both)];
    assert_lines(
        given.loaded().settings.security.exposures,
        &expected.each_ref().map(String::as_str),
    );
}

#[test]
fn a_clients_properties_are_read_as_kafkas_tools_read_them() {
    let read = |lines: &str| {
        let given = file("client.properties", lines);
        client_security(given.sources.file.as_ref().unwrap())
            .map_err(|refusal| given.shown(refusal))
    };
    let login = format!(
        "sasl.mechanism=plain\r\nsasl.jaas.config={PLAIN} \\\r\n username=a password=hunter2;\r\n"
    );
    let client =
        read(&format!("\u{feff}acks=all\r\nsecurity.protocol = sasl_plaintext # lab\r\n{login}"))
            .unwrap();
    assert_eq!(
        (client.protocol, client.sasl.unwrap().mechanism()),
        (Protocol::SaslPlaintext, Mechanism::Plain)
    );
    assert_eq!(read("acks=all").unwrap().protocol, Protocol::Plaintext);

    for (lines, cause) in [
        (&*login, "security.protocol: It is not set"),
        ("security.protocol=TLS", "client.properties:1: security.protocol: Expected one of"),
        ("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN", "\n    sasl.jaas.config=org."),
    ] {
        let refusal = read(lines).unwrap_err();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
    }
}
