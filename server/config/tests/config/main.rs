//! Loads real files, variables and flags through the crate's public interface.

mod cluster;
mod files;
mod listeners;
mod live;
mod precedence;
mod properties;
mod random;
mod reference;
mod replication;
mod secrets;
mod security;
mod tiering;
mod toml;
mod topics;
mod values;

use std::collections::BTreeMap;
use std::fs;

use skidway_config::{Loaded, Refusal, Sources, TopicSettings, Value, load};
use tempfile::TempDir;

#[derive(Default)]
struct Given {
    sources: Sources,
    dir: Option<TempDir>,
}

fn file(name: &str, contents: impl AsRef<[u8]>) -> Given {
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = dir.path().join(name);
    fs::write(&path, contents).unwrap();
    Given { sources: Sources { file: Some(path), ..Sources::default() }, dir: Some(dir) }
}

fn properties(contents: impl AsRef<[u8]>) -> Given {
    file("server.properties", contents)
}

fn flags(flags: &[&str]) -> Given {
    flags.iter().fold(Given::default(), |given, flag| given.flag(flag))
}

impl Given {
    fn variable(mut self, name: &str, value: &str) -> Self {
        self.sources.environment.push((name.into(), value.into()));
        self
    }

    fn flag(mut self, flag: &str) -> Self {
        self.sources.overrides.push(flag.to_owned());
        self
    }

    fn load(&self) -> Result<Loaded, Refusal> {
        load(self.sources.clone())
    }

    #[track_caller]
    fn loaded(&self) -> Loaded {
        self.load().map_err(|refusal| refusal.to_string()).unwrap()
    }

    #[track_caller]
    fn topic(&self) -> TopicSettings {
        self.loaded().settings.topic(&BTreeMap::new()).unwrap()
    }

    /// What was given, by the name of its setting.
    #[track_caller]
    fn values(&self) -> BTreeMap<&'static str, Value> {
        let settings = self.loaded().settings;
        settings.assignments().iter().map(|a| (a.setting.name, a.value.clone())).collect()
    }

    #[track_caller]
    fn warnings(&self) -> Vec<String> {
        self.loaded().report.warnings().map(|warning| self.shown(warning)).collect()
    }

    #[track_caller]
    fn problems(&self) -> Vec<String> {
        self.load().unwrap_err().problems().map(|problem| self.shown(problem)).collect()
    }

    /// All that an operator would see, less the temporary directory.
    fn output(&self) -> String {
        self.load().map_or_else(|refusal| self.shown(refusal), |loaded| self.shown(loaded.report))
    }

    fn shown(&self, text: impl ToString) -> String {
        let Some(dir) = &self.dir else { return text.to_string() };
        text.to_string().replace(&format!("{}/", dir.path().display()), "")
    }
}

/// There is exactly one line for each piece, in order, and it holds that piece.
#[track_caller]
fn assert_lines(lines: Vec<String>, pieces: &[&str]) {
    let matches = lines.iter().zip(pieces).all(|(line, piece)| line.contains(piece));
    assert!(matches && lines.len() == pieces.len(), "expected {pieces:#?}, got {lines:#?}");
}
