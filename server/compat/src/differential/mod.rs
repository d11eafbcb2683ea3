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

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, anyhow, ensure};
use kafka_protocol::messages::ApiKey;
use skidway_bench::Broker;

use self::probe::Probe;
use self::scenarios::Scenario;
use self::transcript::Transcript;
use crate::Test;
use crate::rig::{Rig, with_log};

/// Kafka checks concurrent transactions in one batch, and picks all their error codes by the first
/// request's version. So it plays the scenarios of transactions one at a time.
static TRANSACTING: Mutex<()> = Mutex::new(());

/// A scenario and Kafka's side of it. Two tests need that, and a broker can play it only once.
struct Script {
    scenario: &'static Scenario,
    kafka: OnceLock<Result<Transcript>>,
}

pub(crate) fn tests(print_answers: bool) -> impl Iterator<Item = Test> {
    let script = |scenario| Arc::new(Script { scenario, kafka: OnceLock::new() });
    let scripts: Vec<_> = scenarios::all().map(script).collect();
    let comparisons = scripts.clone().into_iter().map(move |script| -> Test {
        let name = format!("differential::{}", script.scenario.name);
        (name, Box::new(move |rig| script.compare(rig, print_answers)))
    });
    let name = "differential::every_advertised_version_is_compared".to_owned();
    let coverage: Test = (name, Box::new(move |rig| check_coverage(rig, &scripts)));
    comparisons.chain([coverage])
}

impl Script {
    fn kafka(&self, rig: &Rig) -> Result<&Transcript> {
        let transcript = self.kafka.get_or_init(|| match self.scenario.settings {
            [] => {
                let _turn =
                    self.scenario.name.starts_with("transaction").then(|| TRANSACTING.lock());
                self.play(rig.reference()?)
            }
            settings => self.play(&rig.start_reference(settings)?),
        });
        transcript.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn subject(&self, rig: &Rig) -> Result<Transcript> {
        match self.scenario.settings {
            [] => self.play(rig.subject()?),
            settings => self.play(&rig.start_subject(settings)?),
        }
    }

    fn play(&self, broker: &Broker) -> Result<Transcript> {
        with_log(broker, Probe::run(self.scenario, broker.address()))
    }

    fn compare(&self, rig: &Rig, print_answers: bool) -> Result<()> {
        let (name, kafka) = (self.scenario.name, self.kafka(rig)?);
        if print_answers {
            println!("\n{name}\n{kafka}");
        }
        let allowed: Vec<_> = differences::all().filter(|_| !rig.control).collect();
        let complaints = compare::complaints(name, kafka, &self.subject(rig)?, &allowed);
        ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
        Ok(())
    }
}

fn check_coverage(rig: &Rig, scripts: &[Arc<Script>]) -> Result<()> {
    let transcripts: Vec<_> =
        scripts.iter().map(|script| script.kafka(rig)).collect::<Result<_>>()?;
    let mut gaps = Vec::new();
    for api in skidway_protocol::advertised_apis() {
        let asked =
            |version| transcripts.iter().any(|one| one.asked.contains(&(api.api_key, version)));
        let missed: Vec<_> =
            (api.min_version..=api.max_version).filter(|&version| !asked(version)).collect();
        if !missed.is_empty() {
            gaps.push(format!("{} {missed:?}", api_name(api.api_key)));
        }
    }
    ensure!(gaps.is_empty(), "no scenario compares these versions: {}", gaps.join(", "));
    Ok(())
}

fn api_name(key: i16) -> String {
    ApiKey::try_from(key).map_or_else(|()| key.to_string(), |key| format!("{key:?}"))
}
