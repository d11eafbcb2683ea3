//! `skidway consume --group`.

use std::io::Read;

use serde_json::{Value, json};

use super::consume::delete_before;
use super::relay::Relay;
use super::run::{Cli, Running, drain};
use super::{numbers, setup, start, start_with};
use crate::rig::{KIB, wait_until};

const MEMBER: &str = "consume --topic t --group g --from-beginning";

/// Null until the group exists.
fn group(cli: &Cli) -> Value {
    let printed = cli.run("group describe --group g --json").stdout;
    serde_json::from_slice::<Value>(&printed).unwrap()[0].clone()
}

#[track_caller]
fn wait_for_shares(cli: &Cli, expected: Value) {
    wait_until(&format!("the members' partitions are {expected}"), || {
        let group = group(cli);
        let members = group["members"].as_array().into_iter().flatten();
        let shares = Value::from_iter(members.map(|member| member["assignment"]["t"].clone()));
        group["state"] == "Stable" && shares == expected
    });
}

/// Keys each number by itself, which spreads them over the partitions.
fn produce(cli: &Cli, numbers: std::ops::Range<usize>) {
    let lines: String = numbers.map(|number| format!("{number}\t{number}\n")).collect();
    cli.feed("produce --topic t --property parse.key=true", lines).success();
}

fn sorted(printed: &str) -> Vec<usize> {
    let mut numbers = Vec::from_iter(printed.lines().map(|line| line.parse::<usize>().unwrap()));
    numbers.sort();
    numbers
}

#[track_caller]
fn wait_for_lines(members: &[&Running], count: usize) {
    let printed = || members.iter().map(|it| it.printed().matches('\n').count()).sum::<usize>();
    wait_until(&format!("{count} lines are printed"), || printed() >= count);
}

#[test]
fn each_run_goes_on_after_the_last_record_that_was_printed() {
    let (_broker, _client, cli) = start();
    cli.feed("produce --topic t", numbers(0..10)).success();
    let run = |flags| cli.run(&format!("{MEMBER} {flags}")).success();
    assert_eq!(run("--max-messages 3"), numbers(0..3));
    assert_eq!(run("--max-messages 1"), numbers(3..4));
    assert_eq!(run("--timeout-ms 0"), numbers(4..10));
    assert_eq!((&group(&cli)["state"], &group(&cli)["lag"]), (&json!("Empty"), &json!(0)));
}

#[test]
fn a_new_group_starts_at_the_end_and_misses_nothing_from_then_on() {
    let (_broker, _client, cli) = start();
    for (input, expected) in [("old\n", ""), ("new\n", "new\n")] {
        cli.feed("produce --topic t", input).success();
        assert_eq!(cli.run("consume --topic t --group g --timeout-ms 0").success(), expected);
    }
}

#[test]
fn members_come_and_go_and_every_record_is_printed_once() {
    let (_broker, mut client, cli) = start();
    client.create("t", 3, &[]);
    let first = cli.spawn(MEMBER);
    produce(&cli, 0..100);
    wait_for_lines(&[&first], 100);

    let second = cli.spawn(MEMBER);
    produce(&cli, 100..200);
    wait_for_shares(&cli, json!([[0, 1], [2]]));
    produce(&cli, 200..300);
    wait_for_lines(&[&first, &second], 300);
    assert_ne!(second.printed(), "");

    let by_first = first.interrupt().success();
    assert_eq!(group(&cli)["members"].as_array().unwrap().len(), 1, "it left before it exited");
    cli.run("topic alter --topic t --partitions 4").success();
    produce(&cli, 300..400);
    wait_for_shares(&cli, json!([[0, 1, 2, 3]]));
    wait_for_lines(&[&second], 400 - by_first.lines().count());

    assert_eq!(sorted(&(by_first + &second.interrupt().success())), Vec::from_iter(0..400));
    assert_eq!((&group(&cli)["state"], &group(&cli)["lag"]), (&json!("Empty"), &json!(0)));
}

#[test]
fn a_member_whose_output_is_stuck_commits_only_what_it_wrote_and_still_leaves() {
    let (_broker, mut client, cli) = start();
    client.create("t", 1, &[]);
    let line = "x".repeat(KIB - 1) + "\n";
    cli.feed("produce --topic t --batch-size 4096", line.repeat(2000)).success();

    let (member, mut pipe) = cli.spawn_piped(MEMBER);
    pipe.read_exact(&mut vec![0; 200 * KIB]).unwrap();
    let committed = || group(&cli)["offsets"][0]["current_offset"].as_u64().unwrap_or(0) as usize;
    wait_until("it commits while it is stuck", || committed() > 0);
    member.interrupt().success();

    let written = 200 + drain(pipe).len() / KIB;
    assert!(committed() <= written && written < 2000, "{} of {written}", committed());
    assert_eq!(group(&cli)["state"], "Empty");
}

#[test]
fn a_member_that_could_not_print_commits_nothing() {
    let (_broker, _client, cli) = start();
    cli.feed("produce --topic t", numbers(0..10)).success();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    cli.spawn_to(MEMBER, Some(full.into())).wait().failure(&["cannot write the output"]);
    assert_eq!(cli.run(&format!("{MEMBER} --timeout-ms 0")).success(), numbers(0..10));
}

#[test]
fn an_interrupt_ends_the_wait_to_join() {
    let (_broker, mut client, cli) =
        start_with(setup().set("group.initial.rebalance.delay.ms", 200_000));
    client.create("t", 1, &[]);
    let member = cli.spawn(MEMBER);
    wait_until("it is joining", || group(&cli)["state"] == "PreparingRebalance");
    member.interrupt().success();
    assert_eq!(group(&cli)["members"].as_array().map_or(0, Vec::len), 0);
}

#[test]
fn a_member_outlives_its_coordinators_restart() {
    let relay = Relay::new(None);
    let (broker, cli) = (relay.start(setup()), relay.cli());
    produce(&cli, 0..10);
    let member = cli.spawn(MEMBER);
    wait_until("it has committed", || group(&cli)["lag"] == 0);

    let _broker = relay.start(relay.kill(broker));
    produce(&cli, 10..20);
    wait_until("it has committed again", || group(&cli)["lag"] == 0);
    assert_eq!(member.interrupt().success(), numbers(0..20));
}

#[test]
fn a_group_behind_the_logs_start_goes_on_from_there() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[]);
    produce(&cli, 0..10);
    cli.run(&format!("{MEMBER} --max-messages 2")).success();
    delete_before(&mut client, &topic, 7);
    let ended = cli.run("consume --topic t --group g --timeout-ms 0");
    assert_eq!(ended.warning(&["offset 2 has been deleted"]), numbers(7..10));
}
