//! A Kerberos realm of the test's own, served on loopback by Debian's MIT KDC.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use skidway_bench::Process;

use crate::rig::{eventually, free_address, run};

pub(super) const REALM: &str = "EXAMPLE.TEST";

/// Writes `krb5.conf` into `dir`, and a keytab for each principal, named after its first part.
pub(super) fn start(dir: &Path, principals: &[&str]) -> Result<Process> {
    let (address, home) = (free_address()?, dir.display());
    let settings = format!(
        "[libdefaults]\n default_realm = {REALM}\n dns_lookup_kdc = false\n dns_lookup_realm = false\n \
         dns_canonicalize_hostname = false\n rdns = false\n qualify_shortname = \"\"\n udp_preference_limit = 1\n \
         default_ccache_name = FILE:{home}/tickets\n default_rcache_name = file2:{home}/replays\n\
         [realms]\n {REALM} = {{\n  kdc = {address}\n  kdc_listen = \"\"\n  kdc_tcp_listen = {address}\n  \
         database_name = {home}/principals\n  key_stash_file = {home}/stash\n }}\n"
    );
    let file = dir.join("krb5.conf");
    fs::write(&file, settings)?;
    let program = |path: &str| {
        let mut command = Command::new(path);
        command.env("KRB5_CONFIG", &file).env("KRB5_KDC_PROFILE", &file).current_dir(dir);
        command
    };
    run("kdb5_util", program("/usr/sbin/kdb5_util").args(["create", "-s", "-P", "master"]), "")?;
    let script = principals.iter().map(|principal| {
        let name = principal.split('/').next().unwrap_or_default();
        format!("addprinc -randkey {principal}\nktadd -k {name}.keytab {principal}\n")
    });
    run("kadmin", &mut program("/usr/sbin/kadmin.local"), &String::from_iter(script))?;

    let mut process = Process::spawn("the KDC", program("/usr/sbin/krb5kdc").arg("-n"), None)?;
    let ask = || process.ensure_running().map(|()| std::net::TcpStream::connect(address).is_ok());
    eventually("the KDC to serve", ask, |&serves| serves)?;
    Ok(process)
}
