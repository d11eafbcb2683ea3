//! Kafka's settings for TLS and SASL that tune Java's libraries, or features that are not served.

use super::{boolean, double, group, int, long, secret, short, text};
use crate::table::Setting;
use crate::table::Support::NoEffect;

pub(super) fn settings() -> Vec<Setting> {
    [
        group(
            NoEffect("Delegation tokens are not served. Use SCRAM or OAUTHBEARER."),
            [
                long("delegation.token.expiry.check.interval.ms").default("3600000"),
                long("delegation.token.expiry.time.ms").default("86400000"),
                long("delegation.token.max.lifetime.ms").default("604800000"),
                secret("delegation.token.secret.key"),
            ],
        ),
        group(
            NoEffect("Tickets, tokens and keys are fetched when they are needed."),
            [
                text("sasl.kerberos.kinit.cmd").default("/usr/bin/kinit"),
                long("sasl.kerberos.min.time.before.relogin").default("60000"),
                double("sasl.kerberos.ticket.renew.jitter").default("0.05"),
                double("sasl.kerberos.ticket.renew.window.factor").default("0.8"),
                int("sasl.login.connect.timeout.ms"),
                int("sasl.login.read.timeout.ms"),
                short("sasl.login.refresh.buffer.seconds").default("300"),
                short("sasl.login.refresh.min.period.seconds").default("60"),
                double("sasl.login.refresh.window.factor").default("0.8"),
                double("sasl.login.refresh.window.jitter").default("0.05"),
                long("sasl.login.retry.backoff.max.ms").default("10000"),
                long("sasl.login.retry.backoff.ms").default("100"),
                long("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms").default("10000"),
                long("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms").default("100"),
            ],
        ),
        group(
            NoEffect(
                "A node asks for tokens with `sasl.oauthbearer.client.credentials.client.secret`.",
            ),
            [
                text("sasl.oauthbearer.assertion.algorithm").default("RS256"),
                text("sasl.oauthbearer.assertion.claim.aud"),
                int("sasl.oauthbearer.assertion.claim.exp.seconds").default("300"),
                text("sasl.oauthbearer.assertion.claim.iss"),
                boolean("sasl.oauthbearer.assertion.claim.jti.include").default("false"),
                int("sasl.oauthbearer.assertion.claim.nbf.seconds").default("60"),
                text("sasl.oauthbearer.assertion.claim.sub"),
                text("sasl.oauthbearer.assertion.file"),
                text("sasl.oauthbearer.assertion.private.key.file"),
                secret("sasl.oauthbearer.assertion.private.key.passphrase"),
                text("sasl.oauthbearer.assertion.template.file"),
            ],
        ),
        group(
            NoEffect("Rights come from ACLs, not from scopes."),
            [text("sasl.oauthbearer.scope.claim.name").default("scope")],
        ),
        group(
            NoEffect("A keystore that is replaced may hold any names."),
            [
                boolean("ssl.allow.dn.changes").default("false"),
                boolean("ssl.allow.san.changes").default("false"),
            ],
        ),
        group(
            NoEffect("TLS is rustls's. Use `ssl.enabled.protocols` and `ssl.cipher.suites`."),
            [
                text("security.providers"),
                text("ssl.keymanager.algorithm").default("SunX509"),
                text("ssl.protocol").default("TLSv1.3"),
                text("ssl.provider"),
                text("ssl.secure.random.implementation"),
                text("ssl.trustmanager.algorithm").default("PKIX"),
            ],
        ),
    ]
    .concat()
}
