//! `skidway group`.

use serde_json::{Value, json};
use skidway_storage::batch::Codec;

use super::consume::delete_before;
use super::run::{Cli, rows};
use super::{numbers, start};
use crate::rig::{batches, wait_until};

/// Of group `g`, by partition.
fn offsets(cli: &Cli) -> Value {
    let group = &cli.json("group describe --group g")[0];
    group["offsets"].as_array().unwrap().iter().map(|it| it["current_offset"].clone()).collect()
}

#[test]
fn lag_is_shown_for_each_partition_and_in_total() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 2, &[]);
    client.fill(&topic, 0, 5, 10);
    client.fill(&topic, 1, 9, 10);
    cli.run("group reset --group g --topic t --to-offset 2 --execute").success();

    let expected = [
        "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID",
        "g t 0 2 5 3 - - -",
        "g t 1 2 9 7 - - -",
    ];
    assert_eq!(rows(&cli.run("group describe --group g").success()), expected);
    let states = cli.run("group describe --group missing --group g --state");
    assert_eq!(
        rows(&states.failure(&["\"missing\"", "no such group"]))[1],
        "g Empty classic - 0 10"
    );
    assert_eq!(cli.json("group describe --all-groups")[0]["offsets"][1]["lag"], 7);
    assert_eq!(cli.json("topic list"), json!(["__consumer_offsets", "t"]));
    assert_eq!(cli.json("topic list --exclude-internal"), json!(["t"]));
}

#[test]
fn a_group_with_a_member_shows_it_and_is_neither_reset_nor_deleted() {
    let (_broker, _client, cli) = start();
    cli.feed("produce --topic t", numbers(0..3)).success();
    cli.run("group reset --group idle --topic t --to-latest --execute").success();
    let member = cli.spawn("consume --topic t --group g --from-beginning");
    wait_until("it has read all", || member.printed() == numbers(0..3));
    wait_until("it has committed", || offsets(&cli) == json!([3]));

    let listed = rows(&cli.run("group list").success());
    assert_eq!(listed[1..], ["g Stable classic consumer", "idle Empty classic -"]);
    let stable = json!([{ "group": "g", "state": "Stable", "type": "classic", "protocol_type": "consumer" }]);
    assert_eq!(cli.json("group list --state Stable"), stable);
    assert_eq!(cli.json("group list --type consumer"), json!([]));

    let group = &cli.json("group describe --group g")[0];
    let id = group["offsets"][0]["consumer_id"].as_str().unwrap();
    let members = rows(&cli.run("group describe --group g --members").success());
    assert_eq!(members[1..], [format!("g {id} - /127.0.0.1 skidway t:0")]);
    assert_eq!(group["assignor"], "range");

    cli.run("group reset --group g --all-topics --to-earliest --execute").failure(&["has members"]);
    let deleted = cli.run("group delete --group g --group idle").failure(&["\"g\"", "has members"]);
    assert_eq!(deleted, "Deleted group idle.\n");
    assert_eq!(offsets(&cli), json!([3]));

    member.interrupt().success();
    assert_eq!(cli.json("group delete --group g"), json!({ "deleted": ["g"] }));
    assert_eq!(cli.json("group list"), json!([]));
}

#[test]
fn each_way_to_reset_lands_within_the_log() {
    const HOUR: i64 = 3_600_000;
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 1, &[("retention.ms", "-1")]);
    let (new_year_2020, now) = (1_577_836_800_000, batches::now_ms());
    let times = [0, 1, 2, 3].map(|hours| new_year_2020 + hours * HOUR);
    client.produce(&topic, 0, &batches::timed(Codec::None, &times)).unwrap();
    client
        .produce(&topic, 0, &batches::timed(Codec::None, &[now - 30 * HOUR, now - HOUR]))
        .unwrap();
    delete_before(&mut client, &topic, 1);

    for (goal, expected, is_outside) in [
        ("--to-current", 6, false),
        ("--to-earliest", 1, false),
        ("--shift-by 3", 4, false),
        ("--to-current", 4, false),
        ("--shift-by -1", 3, false),
        ("--shift-by -3", 1, true),
        ("--shift-by 9223372036854775807", 6, true),
        ("--to-offset 2", 2, false),
        ("--to-latest", 6, false),
        ("--to-offset 0", 1, true),
        ("--to-datetime 2020-01-01T01:30:00.000", 2, false),
        ("--to-datetime 2020-01-01T01:30:00.000-01:00", 3, false),
        ("--to-datetime 2999-01-01", 6, false),
        ("--by-duration P1D", 5, false),
        ("--by-duration P1DT12H", 4, false),
    ] {
        let ended = cli.run(&format!("group reset --group g --topic t {goal} --execute"));
        assert_eq!((ended.code, ended.stderr.contains("outside")), (Some(0), is_outside), "{goal}");
        assert_eq!(offsets(&cli), json!([expected]), "{goal}");
    }
}

#[test]
fn a_reset_moves_only_what_it_names_and_only_when_executed_whole() {
    let (_broker, mut client, cli) = start();
    let topic = client.create("t", 3, &[]);
    (0..3).for_each(|partition| _ = client.fill(&topic, partition, 2, 10));
    let reset = |flags| cli.run(&format!("group reset --group g {flags}"));
    reset("--all-topics --to-latest --execute").failure(&["no offsets"]);
    reset("--topic t:0,2 --to-offset 1 --execute").success();

    let plan = reset("--all-topics --to-latest").warning(&["--execute"]);
    assert_eq!(rows(&plan)[1..], ["g t 0 1 2", "g t 2 1 2"]);
    let moves = json!([{ "topic": "t", "partition": 1, "current_offset": null, "new_offset": 0 }]);
    let plan = cli.json("group reset --group g --topic t:1 --to-earliest --dry-run");
    assert_eq!(plan, json!({ "group": "g", "executed": false, "offsets": moves }));

    reset("--topic t --shift-by 1 --execute").failure(&["no offset in t-1"]);
    reset("--topic t:0,3 --to-latest --execute").failure(&["t-3"]);
    reset("--topic t --topic typo --to-latest --execute").failure(&["\"typo\""]);
    assert_eq!(offsets(&cli), json!([1, 1]));
}

#[test]
fn a_groups_name_cannot_drive_the_terminal_or_forge_a_row() {
    let (_broker, mut client, cli) = start();
    client.create("t", 1, &[]);
    let name = "a\x1b]0;x\x07\u{9b}\u{202e}\nb";
    let shown = r"a\u{1b}]0;x\u{7}\u{9b}\u{202e}\nb";
    let reset = format!("group reset --group {name} --topic t --to-latest --execute");
    for command in [&reset, "group list", "group describe --all-groups"] {
        let table = rows(&cli.run(command).success());
        assert!(table.len() == 2 && table[1].starts_with(shown), "{table:?}");
    }
    assert_eq!(cli.json("group list")[0]["group"], name);
    let deleted = cli.run(&format!("group delete --group {name}")).success();
    assert_eq!(deleted, format!("Deleted group {shown}.\n"));
}
