//! `skidway acl`.

mod flags;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use skidway_client::Cluster;
use skidway_security::acl::{Acl, Filter};

use self::flags::{Entries, Resources};
use super::output::{self, Problems};
use super::target::Target;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Allow or deny operations on resources
    Add {
        #[command(flatten)]
        resources: Resources,
        #[command(flatten)]
        entries: Entries,
    },
    /// Remove those ACLs, or with no principal all the resources' ACLs
    Remove {
        #[command(flatten)]
        resources: Resources,
        #[command(flatten)]
        entries: Entries,
        /// Do not ask first
        #[arg(long)]
        force: bool,
    },
    /// Show the ACLs of these resources, or of all
    List {
        #[command(flatten)]
        resources: Resources,
        /// Only those of this principal, as in User:alice; may be repeated
        #[arg(long)]
        principal: Vec<String>,
    },
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { action, json, target } = self;
        match action {
            Action::Add { resources, entries } => {
                let acls = entries.acls(&resources)?;
                add(&mut target.connect()?, acls, json)
            }
            Action::Remove { resources, entries, force } => {
                let filters = entries.filters(&resources)?;
                let cluster = &mut target.connect()?;
                if !force {
                    confirm(&find(cluster, &filters)?)?;
                }
                remove(cluster, &filters, json)
            }
            Action::List { resources, principal } => {
                let mut acls = find(&mut target.connect()?, &resources.filters())?;
                acls.retain(|acl| {
                    principal.is_empty() || principal.iter().any(|it| *it == *acl.principal)
                });
                if json { output::json(&to_json(&acls)) } else { table(&acls) }
            }
        }
    }
}

fn find(cluster: &mut Cluster, filters: &[Filter]) -> Result<BTreeSet<Acl>> {
    let mut found = BTreeSet::new();
    for filter in filters {
        found.extend(cluster.acls(filter).context("cannot list the ACLs")?);
    }
    Ok(found)
}

fn add(cluster: &mut Cluster, acls: Vec<Acl>, json: bool) -> Result<()> {
    let (mut problems, mut added) = (Problems::default(), BTreeSet::new());
    let outcomes = cluster.create_acls(&acls).context("cannot add the ACLs")?;
    for (acl, outcome) in acls.into_iter().zip(outcomes) {
        let outcome = outcome.with_context(|| format!("cannot add {}", in_words(&acl)));
        added.extend(problems.note(outcome).map(|()| acl));
    }
    report("Added", &added, json)?;
    problems.finish()
}

fn remove(cluster: &mut Cluster, filters: &[Filter], json: bool) -> Result<()> {
    let (mut problems, mut removed) = (Problems::default(), BTreeSet::new());
    for filter in filters {
        let outcome = cluster.delete_acls(filter).context("cannot remove the ACLs");
        removed.extend(problems.note(outcome).into_iter().flatten());
    }
    report("Removed", &removed, json)?;
    problems.finish()
}

/// Removing a denial, or a resource's last ACL, can let others in.
fn confirm(doomed: &BTreeSet<Acl>) -> Result<()> {
    if doomed.is_empty() {
        return Ok(());
    }
    doomed.iter().for_each(|acl| output::warn(format_args!("would remove {}", in_words(acl))));
    ensure!(io::stdin().is_terminal(), "nothing was removed; add --force to go ahead");
    output::warn("go ahead? (y/n)");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    ensure!(answer.trim().eq_ignore_ascii_case("y"), "nothing was removed");
    Ok(())
}

fn report(done: &str, acls: &BTreeSet<Acl>, json: bool) -> Result<()> {
    if json {
        return output::json(&json!({ done.to_lowercase(): to_json(acls) }));
    }
    if acls.is_empty() {
        return output::line(format!("{done} no ACLs."));
    }
    acls.iter().try_for_each(|acl| output::line(format!("{done} {}.", in_words(acl))))
}

fn in_words(acl: &Acl) -> String {
    let [principal, host, permission, operation, kind, pattern, name] = fields(acl);
    format!("{permission} {operation} on {kind} {name:?} ({pattern}) for {principal} from {host}")
}

const HEADER: [&str; 7] =
    ["PRINCIPAL", "HOST", "PERMISSION", "OPERATION", "RESOURCE-TYPE", "PATTERN-TYPE", "NAME"];

fn fields(acl: &Acl) -> [String; 7] {
    [
        &acl.principal,
        acl.host.as_str(),
        acl.permission.name(),
        acl.operation.name(),
        acl.resource_type.name(),
        acl.pattern_type.name(),
        &acl.name,
    ]
    .map(str::to_owned)
}

fn table(acls: &BTreeSet<Acl>) -> Result<()> {
    output::table(HEADER, acls.iter().map(fields))
}

fn to_json(acls: &BTreeSet<Acl>) -> Value {
    let keys = HEADER.map(|title| title.to_lowercase().replace('-', "_"));
    acls.iter().map(|acl| Value::from_iter(keys.iter().cloned().zip(fields(acl)))).collect()
}
