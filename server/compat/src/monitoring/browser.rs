//! Headless Chromium, driven a step at a time through `clients/node/browser.ts`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skidway_harness::Broker;

use crate::rig::{Rig, SOURCES, eventually};

const DESKTOP_WIDTH: u32 = 1240;
const PHONE_WIDTH: u32 = 400;

pub(super) struct Browser {
    driver: Child,
    answers: BufReader<ChildStdout>,
    screenshots: PathBuf,
}

impl Browser {
    /// Opens the broker's console.
    pub(super) fn at(rig: &Rig, broker: &Broker) -> Result<Self> {
        let screenshots = rig.built.join("screenshots");
        fs::create_dir_all(&screenshots)?;
        let mut node = Command::new("node");
        node.arg(Path::new(SOURCES).join("node/dist/browser.js"));
        let mut driver = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(driver.stdout.take().context("no pipe from the browser")?);
        let mut browser = Self { driver, answers, screenshots };
        browser.open(broker, "").map(|()| browser)
    }

    /// `route` is what follows `#/`.
    pub(super) fn open(&mut self, broker: &Broker, route: &str) -> Result<()> {
        let url = format!("http://{}/#/{route}", broker.http_address());
        self.take(json!({"verb": "open", "url": url})).map(drop)
    }

    pub(super) fn click(&mut self, link: &str) -> Result<()> {
        self.take(json!({"verb": "click", "link": link})).map(drop)
    }

    pub(super) fn search(&mut self, text: &str) -> Result<()> {
        self.take(json!({"verb": "search", "text": text})).map(drop)
    }

    pub(super) fn until(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(what, || self.take(json!({"verb": "look"})), wanted)
    }

    /// Saves the page in both schemes, for a person to look at. It must fit a phone too.
    pub(super) fn photograph(&mut self, name: &str) -> Result<()> {
        let mut backgrounds = Vec::new();
        let narrow =
            self.take(json!({"verb": "dress", "scheme": "light", "width": PHONE_WIDTH}))?;
        ensure!(narrow["overflows"] == false, "{name} is wider than a phone");
        for scheme in ["dark", "light"] {
            self.take(json!({"verb": "dress", "scheme": scheme, "width": DESKTOP_WIDTH}))?;
            let path = self.screenshots.join(format!("{name}-{scheme}.png"));
            let mut seen = self.take(json!({"verb": "photograph", "path": path}))?;
            ensure!(seen["overflows"] == false, "{name} is wider than its window");
            backgrounds.push(seen["background"].take());
        }
        ensure!(backgrounds[0] != backgrounds[1], "{name} is the same in both schemes");
        Ok(())
    }

    fn take(&mut self, step: Value) -> Result<Value> {
        writeln!(self.driver.stdin.as_mut().context("no pipe to the browser")?, "{step}")?;
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "the browser ended at {step}");
        let seen: Value = serde_json::from_str(&line)?;
        ensure!(seen["faults"] == json!([]), "the page is at fault: {}", seen["faults"]);
        Ok(seen)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes the driver's input, at which it closes Chromium.
        drop(self.driver.wait());
    }
}
