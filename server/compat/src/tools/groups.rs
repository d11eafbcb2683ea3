//! `kafka-consumer-groups`.

use anyhow::{Result, ensure};
use skidway_bench::Process;

use super::Tools;
use crate::batches::now_ms;
use crate::group::{Group, Offsets};
use crate::rig::PATIENCE;

const GROUPS: &str = "consumer.group.ConsumerGroupCommand";

fn group(tools: &Tools<'_>) -> Group {
    Group::new(tools.broker.address(), tools.name)
}

fn offsets(tools: &Tools<'_>, offsets: &[i64]) -> Offsets {
    offsets.iter().zip(0..).map(|(&offset, index)| ((tools.name.into(), index), offset)).collect()
}

fn expect_commits(tools: &Tools<'_>, expected: &[i64]) -> Result<()> {
    let committed = group(tools).committed()?;
    ensure!(committed == offsets(tools, expected), "expected {expected:?} in {committed:?}");
    Ok(())
}

/// A group of this type, with a live member and then without.
pub(super) fn describes(tools: &Tools<'_>, kind: &str, assignor: &str) -> Result<()> {
    let topic = tools.topic_of(&[10, 4])?;
    let arguments = format!(
        "--topic NAME --group NAME --from-beginning --command-property client.id=reader \
         --command-property auto.commit.interval.ms=100 --command-property group.protocol={kind}"
    );
    let mut console = tools.command("consumer.ConsoleConsumer", &arguments);
    let mut reader = Process::spawn("the reader", &mut console, None)?;
    group(tools).wait_for_commits(&offsets(tools, &[10, 4]), || reader.ensure_running())?;
    let member = format!("{} /127.0.0.1 reader", group(tools).describe()?.members["reader"].id);

    let describe = |how: &str, rows: &[&str]| {
        tools.prints(GROUPS, &format!("--describe --group NAME {how}"), rows)
    };
    tools.prints(
        GROUPS,
        &format!("--list --state stable --type {kind}"),
        &[&format!("NAME {kind} Stable")],
    )?;
    describe(
        "",
        &[&format!("NAME NAME 0 10 10 0 {member}"), &format!("NAME NAME 1 4 4 0 {member}")],
    )?;
    describe("--members", &[&format!("NAME {member} 2")])?;
    describe("--members --verbose", &[&member, "NAME:0,1"])?;
    describe("--state", &[&format!("NAME {} (1) {assignor} Stable 1", tools.broker.address())])?;
    let reset = "--reset-offsets --group NAME --topic NAME --to-earliest --execute";
    tools.prints(
        GROUPS,
        reset,
        &["if the group 'NAME' is inactive, but the current state is Stable."],
    )?;
    tools.prints(GROUPS, "--delete --group NAME", &["The group is not empty."])?;

    reader.terminate(PATIENCE)?;
    tools.append(&topic, 1, &[now_ms(); 7])?;
    tools.soon_prints(GROUPS, "--list --state --type", &format!("NAME {kind} Empty"))?;
    describe("", &["NAME NAME 0 10 10 0 - - -", "NAME NAME 1 4 11 7 - - -"])
}

pub(super) fn resets_offsets(tools: &Tools<'_>) -> Result<()> {
    let topic = tools.topic_of(&[10, 4])?;
    group(tools).commit(&topic, &[5, 3])?;
    let reset = |how: &str, [first, second]: [i64; 2]| {
        let rows = [&*format!("NAME NAME 0 {first}"), &format!("NAME NAME 1 {second}")];
        tools.prints(GROUPS, &format!("--reset-offsets --group NAME {how}"), &rows)
    };
    reset("--topic NAME --to-latest --dry-run", [10, 4])?;
    expect_commits(tools, &[5, 3])?;

    let resets = [
        ("--all-topics --shift-by -2", [3, 1]),
        ("--topic NAME --to-offset 7", [7, 4]),
        ("--topic NAME --to-earliest", [0, 0]),
        ("--topic NAME --to-datetime 2100-01-01T00:00:00.000", [10, 4]),
    ];
    for (how, offsets) in resets {
        reset(&format!("{how} --execute"), offsets)?;
        expect_commits(tools, &offsets)?;
    }
    Ok(())
}

pub(super) fn deletes_offsets_and_groups(tools: &Tools<'_>) -> Result<()> {
    group(tools).commit(&tools.topic_of(&[10, 4])?, &[5, 3])?;
    tools.prints(GROUPS, "--list", &["NAME"])?;
    tools.prints(GROUPS, "--delete-offsets --group NAME --topic NAME:1", &["NAME 1 Successful"])?;
    expect_commits(tools, &[5])?;

    tools.prints(GROUPS, "--delete --group NAME", &["('NAME') was successful."])?;
    expect_commits(tools, &[])?;
    tools.prints(GROUPS, "--delete --group NAME", &["The group id does not exist."])
}
