//! Starts that are refused, each with its cause and its fix.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::{env, fs, io};

use rustix::process::Resource;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;

use crate::rig::{assert_mentions, files, limit, setup, start};

#[test]
fn a_directory_that_kafka_wrote_is_left_untouched() {
    let setup = setup();
    let partition = setup.log_dir().join("events-0");
    fs::create_dir_all(&partition).unwrap();
    fs::write(partition.join("00000000000000000000.log"), "Kafka's records").unwrap();
    let identity = "version=1\nnode.id=1\ncluster.id=MkU3OEVBNTcwNTJENDM2Qg\n";
    fs::write(setup.log_dir().join("meta.properties"), identity).unwrap();
    let before = files::fingerprint(&setup.log_dir());

    assert_mentions(&setup.refusal(), &[setup.log_dir().to_str().unwrap(), "skidway import"]);
    assert_eq!(files::fingerprint(&setup.log_dir()), before);
}

#[test]
fn a_port_in_use_names_the_setting_to_change() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = holder.local_addr().unwrap().to_string();
    for (key, value) in
        [("listeners", format!("PLAINTEXT://{taken}")), ("skidway.http.listener", taken.clone())]
    {
        assert_mentions(&setup().set(key, value).refusal(), &[&taken, key]);
    }
}

#[test]
fn two_brokers_never_share_a_port() {
    let (first, mut client) = start(setup());
    let second = setup().set("listeners", format!("PLAINTEXT://{}", first.address()));
    assert_mentions(&second.refusal(), &[&first.address().to_string(), "listeners"]);
    assert!(client.is_served());
}

#[test]
fn two_brokers_never_share_a_directory() {
    let (first, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 3, 10);

    let taken = first.setup().log_dir().display().to_string();
    for log_dirs in [taken.clone(), format!("own,{taken}")] {
        assert_mentions(&setup().set("log.dirs", log_dirs).refusal(), &[&taken, "log.dirs"]);
    }
    let (_first, mut client) = start(first.kill());
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn another_nodes_directory_is_left_untouched() {
    let setup = setup().set("node.id", 7).start().terminate().set("node.id", 8);
    let before = files::fingerprint(&setup.log_dir());
    assert_mentions(&setup.refusal(), &[setup.log_dir().to_str().unwrap(), "node 7", "node.id"]);
    assert_eq!(files::fingerprint(&setup.log_dir()), before);
}

#[test]
fn the_directories_of_two_clusters_are_left_untouched() {
    let [ours, theirs] = [(); 2].map(|()| setup().start().terminate());
    let dirs = [ours.log_dir(), theirs.log_dir()];
    let fingerprints = || dirs.each_ref().map(|dir| files::fingerprint(dir));
    let before = fingerprints();

    let names = dirs.each_ref().map(|dir| dir.to_str().unwrap());
    let both = ours.set("log.dirs", names.join(","));
    assert_mentions(&both.refusal(), &[names[0], names[1], "different clusters"]);
    assert_eq!(fingerprints(), before);
}

#[test]
fn a_log_directory_that_is_a_file_is_named() {
    let setup = setup();
    fs::write(setup.log_dir(), "").unwrap();
    assert_mentions(&setup.refusal(), &[setup.log_dir().to_str().unwrap()]);
}

#[test]
fn a_low_memlock_limit_is_named() {
    let refusal = setup().refusal_with(|command| _ = limit(command, Resource::Memlock, 64 << 10));
    assert_mentions(&refusal, &["memlock"]);
    assert!(!refusal.contains("panicked"), "{refusal}");
}

#[test]
fn io_uring_blocked_by_seccomp_is_named() {
    // Container runtimes answer with one or the other.
    for errno in [libc::EPERM, libc::ENOSYS] {
        let blocked = BTreeMap::from([(libc::SYS_io_uring_setup, Vec::new())]);
        let (otherwise, answer) = (SeccompAction::Allow, SeccompAction::Errno(errno as u32));
        let architecture = env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(blocked, otherwise, answer, architecture).unwrap();
        let program = BpfProgram::try_from(filter).unwrap();
        let install =
            move || seccompiler::apply_filter(&program).map_err(|_| io::Error::last_os_error());

        let refusal = setup().refusal_with(|command| {
            // SAFETY: the closure makes two system calls, and neither allocates nor locks.
            unsafe { command.pre_exec(install) };
        });
        assert_mentions(&refusal, &["io_uring"]);
        assert!(!refusal.contains("panicked"), "{refusal}");
    }
}

#[test]
fn a_file_system_without_direct_io_is_named() {
    let tmpfs = TempDir::new_in("/dev/shm").unwrap();
    let dir = tmpfs.path().to_str().unwrap();
    assert_mentions(&setup().set("log.dirs", dir).refusal(), &[dir, "O_DIRECT"]);
}

#[test]
fn a_bad_setting_is_named_before_anything_is_written() {
    let cases = [
        ("log.segment.bytes", "lots"),
        ("compression.type", "brotli"),
        ("num.partitions", "0"),
        ("listeners", "nowhere"),
        ("skidway.cores", "0"),
        ("skidway.memory.bytes", "1048576"),
    ];
    for (key, value) in cases {
        let setup = setup().set(key, value);
        assert_mentions(&setup.refusal(), &[key, value]);
        assert!(!setup.log_dir().exists(), "{key}");
    }
}

#[test]
fn security_that_cannot_be_honoured_is_not_served_in_plaintext() {
    assert_mentions(&setup().set("listeners", "SSL://127.0.0.1:0").refusal(), &["SSL"]);
}
