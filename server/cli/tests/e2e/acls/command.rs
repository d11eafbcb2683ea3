//! `skidway acl`.

use serde_json::json;
use skidway_security::acl::Operation::Read;

use super::{allow, create, setup};
use crate::commands::run::{Cli, rows};
use crate::rig::{self, assert_mentions, start};

fn listed(cli: &Cli, flags: &str) -> Vec<String> {
    rows(&cli.run(format!("acl list {flags}").trim_end()).success()).split_off(1)
}

#[test]
fn acls_are_added_listed_and_removed() {
    let broker = setup().start();
    let cli = Cli::at(broker.address());
    let denial = "--deny-principal User:b --deny-host 10.0.0.0/8 --operation describe_configs \
                  --topic ord --resource-pattern-type prefixed";
    assert_eq!(
        cli.run(&format!("acl add {denial}")).success(),
        "Added Deny DescribeConfigs on Topic \"ord\" (Prefixed) for User:b from 10.0.0.0/8.\n"
    );
    cli.run("acl add --producer --allow-principal User:a --topic orders --transactional-id x")
        .success();
    cli.run("acl add --consumer --allow-principal User:c --topic * --group g").success();
    assert_eq!(
        listed(&cli, ""),
        [
            "User:a * Allow Write Topic Literal orders",
            "User:a * Allow Create Topic Literal orders",
            "User:a * Allow Describe Topic Literal orders",
            "User:a * Allow Write TransactionalId Literal x",
            "User:a * Allow Describe TransactionalId Literal x",
            "User:b 10.0.0.0/8 Deny DescribeConfigs Topic Prefixed ord",
            "User:c * Allow Read Topic Literal *",
            "User:c * Allow Describe Topic Literal *",
            "User:c * Allow Read Group Literal g",
        ]
    );
    assert_eq!(listed(&cli, "--topic orders").len(), 3);
    assert_eq!(listed(&cli, "--topic orders --resource-pattern-type match").len(), 6);
    assert_eq!(listed(&cli, "--principal User:b --principal User:c").len(), 4);

    cli.run(&format!("acl remove {denial}")).failure(&["would remove Deny", "--force"]);
    let removed = json!({
        "principal": "User:b", "host": "10.0.0.0/8", "permission": "Deny",
        "operation": "DescribeConfigs", "resource_type": "Topic", "pattern_type": "Prefixed",
        "name": "ord",
    });
    assert_eq!(cli.json("acl list --principal User:b"), json!([removed]));
    assert_eq!(cli.json(&format!("acl remove --force {denial}")), json!({ "removed": [removed] }));
    assert_eq!(cli.run(&format!("acl remove {denial}")).success(), "Removed no ACLs.\n");

    cli.run("acl remove --force --producer --allow-principal User:a --topic orders").success();
    cli.run("acl remove --force --topic * --transactional-id x").success();
    assert_eq!(listed(&cli, ""), ["User:c * Allow Read Group Literal g"]);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let broker = setup().start();
    let cli = Cli::at(broker.address());
    for (flags, code, words) in [
        ("add --topic t", 1, "--allow-principal"),
        ("add --allow-principal User:a", 1, "name a resource"),
        ("add --allow-principal a --topic t", 1, "a type, a colon and a name"),
        ("add --allow-principal User:a --topic t --allow-host db1", 1, "match no client"),
        ("add --allow-principal User:a --group g --operation Write", 1, "no operation on a Group"),
        ("add --allow-principal User:a --topic t --resource-pattern-type any", 1, "or prefixed"),
        ("add --allow-principal User:a --topic t --operation Eat", 2, "IdempotentWrite"),
        ("add --allow-principal User:a --topic t --consumer", 2, "--group"),
        ("add --allow-principal User:a --topic t --producer --cluster", 1, "--producer takes"),
        ("remove --force", 1, "name a resource"),
        ("remove --force --topic t --operation Read", 1, "needs a principal"),
    ] {
        let ended = cli.run(&format!("acl {flags}"));
        assert_eq!(ended.code, Some(code), "{flags}: {}", ended.stderr);
        assert_mentions(&ended.stderr, &[words]);
    }
    assert_eq!(listed(&cli, ""), [""; 0]);

    cli.run("acl add --allow-principal User:a --cluster").success();
    cli.run("acl remove --force --cluster").failure(&["ClusterAuthorizationFailed"]);
    let open = rig::setup().start();
    Cli::at(open.address()).run("acl list").failure(&["no authorizer"]);
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let (broker, mut client) = start(setup());
    create(&mut client, &[allow(Read, "a\n\u{1b}[2J")]);
    let printed = listed(&Cli::at(broker.address()), "");
    assert_eq!(printed, [r"User:ANONYMOUS * Allow Read Topic Literal a\n\u{1b}[2J"]);
}
