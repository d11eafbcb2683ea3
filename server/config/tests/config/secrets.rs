//! Secrets are kept whole and never shown.

use skidway_config::Value;

use crate::{Given, file, flags, properties};

#[test]
fn a_remark_is_never_dropped_from_a_password_or_a_jaas_line() {
    let jaas = r#"com.example.Login required user="a" password="b #c"; # d"#;
    for (key, secret) in [
        ("ssl.keystore.password", "open # sesame"),
        ("sasl.jaas.config", jaas),
        ("listener.name.edge.plain.sasl.jaas.config", jaas),
    ] {
        let values: Vec<_> = properties(format!("{key}={secret}")).values().into_values().collect();
        assert!(matches!(&values[..], [Value::Secret(kept)] if kept.expose() == secret), "{key}");
    }
}

#[test]
fn no_output_shows_a_secret() {
    let cases = [
        properties("ssl.key.password=sesame"),
        properties("ssl.key.password=sesame\nssl.key.password=sesame2\nnode.id=x"),
        properties("ssl.key.pasword=sesame"),
        properties("SSL.KEY.PASSWORD=sesame"),
        properties("ssl.key.password=sesame\\uZ"),
        properties("ssl.keystore.key=-----BEGIN KEY-----\nsesame+A/\nBsesame==\n-----END KEY-----"),
        properties("sasl.jaas.config=com.example.Login required\n  password=\"sesame\";"),
        properties("listener.name.edge.ssl.key.password=sesame"),
        properties("sasl.oauthbearer.token.endpoint.url=https://me:sesame@example.com"),
        properties("rsm.config.secret.access.key=sesame"),
        file("a.toml", "ssl.key.password = sesame"),
        file("a.toml", "ssl.key.password = \"sesame"),
        file("a.toml", "ssl.key.password = ['sesame']"),
        flags(&["ssl.key.password:sesame"]),
        Given::default().variable("KAFKA_SSL_KEY_PASSWORD", "sesame"),
        Given::default().variable("KAFKA_OPTS", "-Dpassword=sesame"),
    ];
    for given in cases {
        let shown = format!("{}\n{:?}", given.output(), given.load());
        assert!(shown.contains("warning  ") || shown.contains("error  "), "{shown}");
        assert!(!shown.contains("sesame"), "{shown}");
    }
}
