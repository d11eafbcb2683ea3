//! Keys and certificates, made by OpenSSL and keytool as their manuals teach.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::rig::run;

/// Of every store.
pub(super) const PASSWORD: &str = "store-secret";
pub(super) const KEY_PASSWORD: &str = "key-secret";

/// It has an attribute without a keyword, two in one name, and characters that need escapes.
const SUBJECT: &str =
    r#"/DC=test/O=Ünï+L=a\+b/OU=x=y, "z" <#1>; /emailAddress=ann@example.test/CN=ann"#;

/// For `broker`, `ann` and `stranger`: NAME.pem with a key, and NAME.crt. Also `ca.crt`, `broker.jks`,
/// `broker.p12`, `broker-locked.pem`, `ann.p12`, `trust.jks` and `trust.pkcs12`.
pub(super) fn make(dir: &Path) -> Result<()> {
    let script = format!(
        "ec='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1'
        signed='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
        issue() {{
            name=$1; shift
            openssl req -x509 -utf8 -nodes -keyout $name.key -out $name.crt \"$@\"
            cat $name.key $name.crt > $name.pem
            openssl pkcs12 -export -in $name.pem -name $name -out $name.p12 -passout pass:{PASSWORD}
        }}
        issue ca $ec -subj /CN=authority
        issue broker -newkey rsa:2048 -subj /CN=broker $signed -addext subjectAltName=DNS:localhost
        issue ann $ec -multivalue-rdn -subj \"$SUBJECT\" $signed
        issue stranger $ec -subj /CN=authority
        openssl pkcs8 -topk8 -in broker.key -passout pass:{KEY_PASSWORD} | cat broker.crt ca.crt - > broker-locked.pem
        keytool -importkeystore -srckeystore broker.p12 -srcstorepass {PASSWORD} -srcalias broker \
            -destkeystore broker.jks -deststoretype JKS -deststorepass {PASSWORD} -destkeypass {KEY_PASSWORD}
        for type in jks pkcs12; do
            keytool -importcert -noprompt -file ca.crt -keystore trust.$type -storetype $type -storepass {PASSWORD}
        done"
    );
    let mut shell = Command::new("sh");
    run(
        "the script",
        shell.args(["-e", "-c", &script]).env("SUBJECT", SUBJECT).current_dir(dir),
        "",
    )
    .map(drop)
}
