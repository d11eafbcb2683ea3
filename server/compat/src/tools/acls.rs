//! `kafka-acls`, and a Java client that is held to what it sets.

use anyhow::{Result, ensure};

use super::Tools;
use crate::rig::{refusal, with_log};

const ACLS: &str = "AclCommand";

const AUTHORIZING: &[(&str, &str)] = &[
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("allow.everyone.if.no.acl.found", "true"),
];

pub(super) fn adds_lists_and_removes(tools: &Tools<'_>) -> Result<()> {
    let broker = tools.rig.start_subject(AUTHORIZING)?;
    with_log(&broker, manage(&Tools { broker: &broker, ..*tools }))
}

fn manage(tools: &Tools<'_>) -> Result<()> {
    tools.topic_of(&[3])?;
    let prefix = "--topic tools --resource-pattern-type prefixed";
    tools.run(
        ACLS,
        &format!("--add --producer --allow-principal User:a --allow-host 10.0.0.0/8 {prefix}"),
    )?;
    let entry = "(principal=User:a, host=10.0.0.0/8, operation=WRITE, permissionType=ALLOW)";
    tools.soon_prints(ACLS, "--list --topic NAME --resource-pattern-type match", entry)?;
    refusal(tools.run("TopicCommand", "--delete --topic NAME"), "does not exist")?;

    tools.run(ACLS, &format!("--remove --force {prefix}"))?;
    tools.soon_prints("GetOffsetShell", "--topic NAME", "NAME:0:3")?;
    let left = tools.run(ACLS, "--list")?;
    ensure!(!left.contains("principal="), "these are left:\n{left}");
    Ok(())
}
