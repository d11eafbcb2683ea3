//! Three clients move money between accounts, which are partitions, while three others watch.
//!
//! | Verb and arguments | What the client's program does until its input ends |
//! |---|---|
//! | `transfer BROKERS TOPIC RUN` | Posts `NAME -N` to one account and `NAME N` to the next, in a transaction. It aborts every fifth, whose name ends in `-doomed`, and prints the names of those that it commits. |
//! | `audit BROKERS TOPIC` | Prints each posting that it reads with read_committed. |

use std::collections::BTreeMap;
use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use skidway_bench::Process;

use super::read_committed;
use super::trio::Trio;
use crate::rig::{PATIENCE, Rig, SOURCES, eventually};

const TOPIC: &str = "accounts";
const CLIENTS: [&str; 3] = ["java", "confluent-kafka", "franz-go"];

/// How many more transfers each writer must commit after each fault.
const PROGRESS: usize = 8;

struct Program {
    process: Process,
    input: PipeWriter,
}

pub(super) fn keep_their_total_while_brokers_and_writers_are_killed(rig: &Rig) -> Result<()> {
    Trio::with(rig, &[(TOPIC, 6)], |trio| {
        let brokers = &trio.brokers();
        let start = |verb, run: &str| -> Result<Vec<_>> {
            CLIENTS.iter().map(|client| Program::start(rig, client, verb, brokers, run)).collect()
        };
        let (readers, mut committed) = (start("audit", "")?, Vec::new());
        for node in 0..3 {
            // These fence the last round's, and so end the transactions that those left open.
            let mut writers = start("transfer", &node.to_string())?;
            advance(&mut writers)?;
            trio.without(node, || advance(&mut writers))?;
            advance(&mut writers)?;
            for writer in writers {
                committed.extend(if node < 2 { writer.kill()? } else { writer.finish()? });
            }
        }

        let read = || read_committed(brokers, TOPIC, "%s");
        let mut postings =
            eventually("the last markers", read, |all| balance(all, &committed).is_ok())?;
        postings.sort();
        for (mut reader, client) in readers.into_iter().zip(CLIENTS) {
            let count = || Ok(reader.lines()?.len());
            eventually(&format!("{client} to read it all"), count, |&count| {
                count >= postings.len()
            })?;
            let mut seen = reader.finish()?;
            balance(&seen, &committed).with_context(|| format!("as {client} read it"))?;
            seen.sort();
            ensure!(seen == postings, "{client} read other postings than kcat");
        }
        Ok(())
    })
}

fn advance(writers: &mut [Program]) -> Result<()> {
    let mut counts =
        || writers.iter_mut().map(|writer| Ok(writer.lines()?.len())).collect::<Result<Vec<_>>>();
    let before = counts()?;
    let have_advanced =
        |now: &Vec<usize>| now.iter().zip(&before).all(|(&now, then)| now >= then + PROGRESS);
    let outcome = eventually("more transfers", counts, have_advanced).map(drop);
    writers.iter().fold(outcome, |outcome, it| outcome.with_context(|| it.process.last_words()))
}

/// Each transfer must be whole, once, and not aborted. So the accounts' total is what it was.
fn balance(postings: &[String], committed: &[String]) -> Result<()> {
    let mut transfers = BTreeMap::<&str, Vec<i64>>::new();
    for posting in postings {
        let (name, amount) = posting.split_once(' ').context("a posting has no amount")?;
        transfers.entry(name).or_default().push(amount.parse()?);
    }
    for (name, amounts) in &transfers {
        ensure!(!name.ends_with("-doomed"), "{name} was aborted, and is visible");
        ensure!(matches!(amounts[..], [one, other] if one == -other), "{name} has {amounts:?}");
    }
    let lost = committed.iter().find(|name| !transfers.contains_key(name.as_str()));
    ensure!(lost.is_none(), "{lost:?} was committed, and is missing");
    Ok(())
}

impl Program {
    fn start(rig: &Rig, client: &str, verb: &str, brokers: &str, run: &str) -> Result<Self> {
        let mut command = match client {
            "java" => rig.java("Transfers"),
            "franz-go" => Command::new(rig.built.join("go-clients")),
            _ => Command::new(rig.built.join("venv/bin/python")),
        };
        command.args((client == "franz-go").then_some(client));
        command.args(
            (client == "confluent-kafka").then(|| Path::new(SOURCES).join("python/transfers.py")),
        );
        command
            .args([verb, brokers, TOPIC])
            .args((!run.is_empty()).then(|| format!("{client}{run}")));
        let (stdin, input) = io::pipe()?;
        Ok(Self { process: Process::spawn(client, command.stdin(stdin), None)?, input })
    }

    fn lines(&mut self) -> Result<Vec<String>> {
        self.process.ensure_running()?;
        whole_lines(&self.process)
    }

    fn kill(mut self) -> Result<Vec<String>> {
        self.process.ensure_running()?;
        self.process.kill()?;
        whole_lines(&self.process)
    }

    fn finish(mut self) -> Result<Vec<String>> {
        drop(self.input);
        self.process.wait(PATIENCE)?;
        whole_lines(&self.process)
    }
}

fn whole_lines(process: &Process) -> Result<Vec<String>> {
    let output = process.stdout()?;
    Ok(output
        .split_inclusive('\n')
        .filter_map(|line| Some(line.strip_suffix('\n')?.into()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_doubled_aborted_or_lost_transfer_is_found() {
        let check = |postings: &str| {
            balance(&Vec::from_iter(postings.split(',').map(str::to_owned)), &["a".into()]).is_ok()
        };
        assert!(check("a -1,b 2,a 1,b -2"));
        for wrong in ["a -1", "a -1,a 1,a -1,a 1", "a -1,a 1,b-doomed 2,b-doomed -2", "b 1,b -1"] {
            assert!(!check(wrong), "{wrong}");
        }
    }
}
