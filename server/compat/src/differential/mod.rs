//! Sends the same requests to Kafka and to Skidway, and compares the answers.
//!
//! A [`scenarios::Scenario`] drives a [`Probe`], which writes each answer into a transcript by way
//! of [`show`]. [`compare`] then allows two transcripts only the [`differences`] that are listed.

mod compare;
mod differences;
mod probe;
mod scenarios;
mod show;
mod transcript;

use anyhow::{Result, ensure};

use self::probe::Probe;
use self::scenarios::Scenario;
use crate::Test;
use crate::rig::{Rig, with_log};

pub(crate) fn tests(print_answers: bool) -> impl Iterator<Item = Test> {
    scenarios::all().map(move |scenario| -> Test {
        let name = format!("differential::{}", scenario.name);
        (name, Box::new(move |rig| run(rig, scenario, print_answers)))
    })
}

fn run(rig: &Rig, scenario: &Scenario, print_answers: bool) -> Result<()> {
    let transcript = |broker| with_log(broker, Probe::run(scenario, broker.address()));
    let kafka = transcript(rig.reference()?)?;
    if print_answers {
        println!("\n{}\n{kafka}", scenario.name);
    }
    let subject = transcript(rig.subject()?)?;
    let allowed: Vec<_> = differences::all().filter(|_| !rig.control).collect();
    let complaints = compare::complaints(scenario.name, &kafka, &subject, &allowed);
    ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
    Ok(())
}
