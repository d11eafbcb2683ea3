//! The real binary under filters built from deploy/seccomp.json and from the systemd unit.
//!
//! A call that is not allowed kills the process here. In use it would only fail, and a failure
//! that the broker overlooks would pass for success.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use seccompiler::BpfProgram;
use serde_json::{Value, json};
use skidway_harness::{Broker, Cluster, Port};

use super::{assert_finds, doctor};
use crate::rig::secure::Pki;
use crate::rig::store::{Store, TIERED, with_bucket};
use crate::rig::{Finished, KIB, SMALL_SEGMENTS, assert_mentions, http, scratch_dir, setup};
use crate::rig::{skidway, wait_until};

const PROFILE: &str = include_str!("../../../../../deploy/seccomp.json");
const UNIT: &str = include_str!("../../../../../deploy/debian/skidway.service");

#[derive(Clone)]
struct Filters(Vec<BpfProgram>);

impl Filters {
    /// Leaves out the calls that this architecture lacks, as container runtimes and systemd do.
    fn allowing(mut rules: Vec<Value>) -> Self {
        let kill = || json!("kill_process");
        rules.retain(|rule| compile(std::slice::from_ref(rule), json!("allow"), kill()).is_ok());
        // libc tries this first, and uses clone once it is refused.
        let clone3 = [json!({"syscall": "clone3"})];
        let mut programs = Vec::new();
        if !rules.contains(&clone3[0]) {
            programs
                .push(compile(&clone3, json!({"errno": libc::ENOSYS}), json!("allow")).unwrap());
            rules.extend(clone3);
        }
        programs.push(compile(&rules, json!("allow"), kill()).unwrap());
        Self(programs)
    }

    fn confine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let programs = self.0.clone();
        let install = move || {
            let installed = programs.iter().try_for_each(|it| seccompiler::apply_filter(it));
            installed.map_err(|_| io::Error::last_os_error())
        };
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(install) }
    }
}

fn compile(rules: &[Value], matched: Value, other: Value) -> seccompiler::Result<BpfProgram> {
    let text = json!({"it": {"filter": rules, "match_action": matched, "mismatch_action": other}});
    let architecture = env::consts::ARCH.try_into().unwrap();
    let mut programs = seccompiler::compile_from_json(text.to_string().as_bytes(), architecture)?;
    Ok(programs.remove("it").unwrap())
}

fn profile_rules() -> Vec<Value> {
    let profile: Value = serde_json::from_str(PROFILE).unwrap();
    assert_eq!(profile["defaultAction"], "SCMP_ACT_ERRNO");
    assert_eq!(profile["defaultErrnoRet"], libc::ENOSYS);
    let condition = |it: &Value| {
        let (op, value) = match it["op"].as_str().unwrap() {
            "SCMP_CMP_EQ" => (json!("eq"), &it["value"]),
            "SCMP_CMP_MASKED_EQ" => (json!({"masked_eq": it["value"]}), &it["valueTwo"]),
            other => panic!("this test does not know {other}"),
        };
        json!({"index": it["index"], "type": "dword", "op": op, "val": value})
    };
    let mut rules = Vec::new();
    for group in profile["syscalls"].as_array().unwrap() {
        assert_eq!(group["action"], "SCMP_ACT_ALLOW");
        for name in group["names"].as_array().unwrap() {
            rules.push(match group["args"].as_array() {
                Some(all) => {
                    json!({"syscall": name, "args": Vec::from_iter(all.iter().map(condition))})
                }
                None => json!({"syscall": name}),
            });
        }
    }
    rules
}

fn unit_rules() -> Vec<Value> {
    let values = |key| UNIT.lines().filter_map(move |line: &'static str| line.strip_prefix(key));
    // systemd adds this group to every list.
    let mut calls = expand("@default");
    for list in values("SystemCallFilter=") {
        let named = list.trim_start_matches('~').split(' ').flat_map(expand).collect();
        calls = if list.starts_with('~') { &calls - &named } else { &calls | &named };
    }
    assert!(calls.remove("socket"));
    let sockets = values("RestrictAddressFamilies=").flat_map(|it| it.split(' ')).map(|name| {
        let family = match name {
            "AF_INET" => libc::AF_INET,
            "AF_INET6" => libc::AF_INET6,
            "AF_NETLINK" => libc::AF_NETLINK,
            "AF_UNIX" => libc::AF_UNIX,
            other => panic!("this test does not know {other}"),
        };
        json!({"syscall": "socket", "args": [{"index": 0, "type": "dword", "op": "eq", "val": family}]})
    });
    calls.iter().map(|name| json!({"syscall": name})).chain(sockets).collect()
}

fn expand(name: &str) -> BTreeSet<String> {
    if !name.starts_with('@') {
        return [name.to_owned()].into();
    }
    let listed = Finished::running(Command::new("systemd-analyze").args(["syscall-filter", name]));
    assert_eq!(listed.code, Some(0));
    let members = listed.stdout.lines().skip(1).map(str::trim);
    members.filter(|it| !it.is_empty() && !it.starts_with('#')).flat_map(expand).collect()
}

/// Two nodes over TLS: a lookup, replication, a roll, an upload, cold reads, a recovery, HTTP, a
/// clean stop.
fn a_cluster_works_under(filters: &Filters) {
    let (pki, store) = (Pki::new(), Store::new());
    let node = || {
        let filters = filters.clone();
        (pki.equip(store.equip(setup()), "node")
            .adjust(move |command| _ = filters.confine(command)))
        .set("listener.security.protocol.map", "PLAINTEXT:SSL,CONTROLLER:SSL")
        .set("advertised.listeners", "PLAINTEXT://localhost:0")
        .set("default.replication.factor", 2)
        .set("offsets.topic.num.partitions", 1)
        .set("group.initial.rebalance.delay.ms", 0)
        .set("skidway.audit.log", "audit.log")
    };
    let mut cluster = Cluster::of(2, node).start();
    let (bootstrap, caller) = (cluster.bootstrap(), pki.write("client", &pki.caller("SSL").text()));
    let records = format!("{}\n", "x".repeat(100 * KIB)).repeat(25);
    let input = pki.write("input", &records);
    let run = |words: &str| {
        let mut command = skidway();
        command.args(words.split(' ')).args(["-b", &bootstrap, "--command-config", &caller]);
        command.stdin(std::fs::File::open(&input).unwrap());
        let finished = Finished::running(filters.confine(&mut command));
        assert_eq!(finished.code, Some(0), "{words}: {}", finished.everything_printed());
        finished.stdout
    };
    let settings = [SMALL_SEGMENTS, TIERED, ("local.retention.bytes", "1048576")];
    let settings = settings.map(|(name, value)| format!("--config {name}={value}")).join(" ");
    run(&format!("topic create --topic t {settings}"));
    run("produce --topic t --compression-codec none");
    let oldest = |id| cluster.log_dir(id).join(format!("t-0/{:020}.log", 0));
    wait_until("a segment is released", || {
        !store.objects(".log").is_empty() && !oldest(1).exists() && !oldest(2).exists()
    });
    cluster.ids().into_iter().for_each(|id| cluster.kill(id));
    cluster.restart(&cluster.ids());
    assert!(run("consume --topic t --group g --from-beginning --max-messages 25") == records);
    assert_serves_metrics(cluster.node(1));

    run("topic delete --topic t");
    wait_until("the files are gone", || !cluster.log_dir(1).join("t-0").exists());
    wait_until("the objects are gone", || store.objects("").is_empty());
    let finished = Finished::running(filters.confine(&mut doctor(&cluster.log_dir(1), &[])));
    assert_eq!(finished.code, Some(0), "{}", finished.stdout);
    cluster.ids().into_iter().for_each(|id| cluster.terminate(id));
    a_bucket_is_tried_under(filters);
}

/// A bucket over TLS: the system's certificates, a lookup and a connection, which is refused.
fn a_bucket_is_tried_under(filters: &Filters) {
    let port = Port::reserve();
    let endpoint = format!("https://localhost:{}", port.address().port());
    let setup = with_bucket(setup().cores(1), "s3://logs", &endpoint, ["access", "secret"]);
    let broker = setup.start_with(|command| _ = filters.confine(command));
    wait_until("the store is tried", || broker.stderr().contains("the object store is down"));
    broker.terminate();
}

fn assert_serves_metrics(broker: &Broker) {
    assert_mentions(&http::get(broker, "/metrics").1, &["# TYPE"]);
}

#[test]
fn the_seccomp_profile_allows_all_that_a_broker_does() {
    a_cluster_works_under(&Filters::allowing(profile_rules()));
}

#[test]
fn the_systemd_unit_allows_all_that_a_broker_does() {
    if Command::new("systemd-analyze").arg("--version").output().is_err() {
        return eprintln!("Not run: only systemd-analyze knows the unit's groups of calls.");
    }
    a_cluster_works_under(&Filters::allowing(unit_rules()));
}

#[test]
fn the_filter_kills_for_a_call_that_it_lacks() {
    let mut rules = profile_rules();
    rules.retain(|rule| rule["syscall"] != "io_uring_enter");
    let dir = scratch_dir();
    let mut command = doctor(dir.path(), &[]);
    let finished = Finished::running(Filters::allowing(rules).confine(&mut command));
    assert_mentions(&finished.stdout, &["ok    settings"]);
    assert_eq!(finished.code, None);
}

#[test]
fn the_doctor_names_the_profile_where_io_uring_is_blocked() {
    let blocked = [json!({"syscall": "io_uring_setup"})];
    let filter = compile(&blocked, json!({"errno": libc::EPERM}), json!("allow")).unwrap();
    let dir = scratch_dir();
    let mut command = doctor(dir.path(), &[]);
    Filters(vec![filter]).confine(&mut command);
    assert_finds(&mut command, "FAIL", "io_uring", &["deploy/seccomp.json"]);
}
