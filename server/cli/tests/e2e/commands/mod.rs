//! The commands that are clients: `topic`, `group`, `produce` and `consume`.

mod consume;
mod group;
mod members;
mod produce;
mod relay;
pub(crate) mod run;
mod topic;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::Command;

use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
use skidway_harness::{Broker, Setup};

use self::run::Cli;
use crate::rig::{self, Client, Finished, assert_mentions, skidway};

fn setup() -> Setup {
    rig::setup().set("group.initial.rebalance.delay.ms", 0).set("offsets.topic.num.partitions", 2)
}

fn start() -> (Broker, Client, Cli) {
    start_with(setup())
}

fn start_with(setup: Setup) -> (Broker, Client, Cli) {
    let (broker, client) = rig::start(setup);
    let cli = Cli::at(broker.address());
    (broker, client, cli)
}

/// A line for each number.
fn numbers(range: impl IntoIterator<Item = usize>) -> String {
    range.into_iter().map(|number| format!("{number}\n")).collect()
}

#[test]
fn every_command_fails_and_names_the_address_when_no_broker_is_there() {
    // Bound but not listening, so the port refuses connections and nobody else can take it.
    let closed = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&closed, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let closed_at = SocketAddr::try_from(getsockname(&closed).unwrap()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();

    for address in [closed_at, silent.local_addr().unwrap()] {
        for command in [
            "topic list",
            "topic delete --topic a --if-exists",
            "group list",
            "produce --topic a",
            "consume --topic a --timeout-ms 0",
        ] {
            let ended = Cli::at(address).run(&format!("{command} --api-timeout-ms 50"));
            assert_eq!(ended.failure(&["cannot reach", &address.to_string()]), "");
        }
    }

    let (broker, ..) = start();
    assert_eq!(
        Cli::at(format!("{closed_at},{}", broker.address())).run("topic list").success(),
        ""
    );
}

#[test]
fn wrong_arguments_exit_with_2_and_say_what_is_wrong() {
    let (_broker, mut client, cli) = start();
    for (command, words) in [
        ("topic create --topic a --partitions 0", "--partitions"),
        ("topic create --topic a --config retention.ms", "KEY=VALUE"),
        ("topic alter --topic a", "--add-config"),
        ("topic list --bootstrap-server nowhere", "a host and a port"),
        ("group list --state asleep", "stable"),
        ("group reset --group g --all-topics", "--to-earliest"),
        ("group reset --group g --all-topics --to-latest --shift-by 1", "cannot be used with"),
        ("group reset --group g --all-topics --to-latest --dry-run --execute", "cannot be used"),
        ("group reset --group g --all-topics --to-datetime 01/02/2026", "expected a time"),
        ("produce --topic a --property parse.keys=true", "no such property"),
        ("produce --topic a --property parse.key=yes", "true or false"),
        ("produce --topic a --property key.separator=", "cannot be empty"),
        ("consume --topic a --offset 3", "--partition"),
        ("consume --topic a --group g --offset 3", "cannot be used with"),
    ] {
        let ended = cli.run(command);
        assert_eq!(ended.code, Some(2), "{command}");
        assert_mentions(&ended.stderr, &[words]);
    }
    assert_eq!(client.topic_names(), [""; 0]);
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = Finished::running(skidway().args(["completions", "bash"])).stdout;
    let complete = |words: &str| {
        let ask = format!(
            r#"COMP_WORDS=(skidway {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _skidway skidway "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
        Finished::running(Command::new("bash").arg(file.path())).stdout
    };
    assert_eq!(complete("topic de"), "describe delete\n");
    assert_eq!(complete("group reset --to-e"), "--to-earliest\n");

    for shell in ["zsh", "fish"] {
        let finished = Finished::running(skidway().args(["completions", shell]));
        assert_eq!(finished.code, Some(0));
        assert_mentions(&finished.stdout, &["from-beginning"]);
    }
}
