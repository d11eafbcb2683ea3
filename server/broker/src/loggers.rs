//! Which messages are logged. Clients may change that while the broker runs, and as in Kafka the
//! changes end with the process.
//!
//! A logger is `root`, a crate, or a module such as `skidway_broker.connection`: Kafka's tool takes
//! no colons in a name. One without a level has that of the nearest above it, but `root` gets no
//! more than warnings from dependencies.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use skidway_config::printable;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Layer, Registry, reload};

const ROOT: &str = "root";
const OURS: &str = "skidway";
const CRATES: [&str; 4] = ["openraft", "skidway_broker", "skidway_quorum", "skidway_storage"];

const MAX_LOGGERS: usize = 256;
const MAX_NAME_BYTES: usize = 200;

/// By Kafka's names. Nothing is fatal without also ending the process with a message.
const LEVELS: [(&str, LevelFilter); 6] = [
    ("FATAL", LevelFilter::OFF),
    ("ERROR", LevelFilter::ERROR),
    ("WARN", LevelFilter::WARN),
    ("INFO", LevelFilter::INFO),
    ("DEBUG", LevelFilter::DEBUG),
    ("TRACE", LevelFilter::TRACE),
];

/// Those that have a level of their own, which `root` always has.
type Levels = BTreeMap<String, LevelFilter>;

pub struct Loggers {
    levels: Mutex<Levels>,
    filter: reload::Handle<Targets, Registry>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LoggerError {
    #[error("Logger {} does not exist. Name {ROOT}, one of {}, or a module in one.", printable(.0), CRATES.join(", "))]
    UnknownLogger(String),
    #[error("Cannot set the level of {} to {}. Use one of {}.", printable(.0), printable(.1), LEVELS.map(|(name, _)| name).join(", "))]
    UnknownLevel(String, String),
    #[error("The {ROOT} logger must have a level.")]
    RootUnset,
    #[error("At most {MAX_LOGGERS} loggers may have a level of their own.")]
    TooMany,
}

impl Loggers {
    /// Also gives the filter that they control, for the process's subscriber.
    pub fn new(root: Level) -> (Self, impl Layer<Registry>) {
        let levels = Levels::from([(ROOT.to_owned(), root.into())]);
        let (layer, filter) = reload::Layer::new(targets(&levels));
        (Self { levels: Mutex::new(levels), filter }, layer)
    }

    /// Every crate, and every logger that has a level of its own, with the level in force.
    pub(crate) fn list(&self) -> BTreeMap<String, &'static str> {
        let mut levels = self.lock().clone();
        for name in CRATES {
            let inherited = from_root(&levels, name);
            levels.entry(name.to_owned()).or_insert(inherited);
        }
        let spelt = |level| LEVELS.iter().find(|named| named.1 == level).expect("all have names").0;
        levels.into_iter().map(|(name, level)| (name, spelt(level))).collect()
    }

    /// Makes all the changes or none. A logger with no level goes back to inheriting one.
    pub(crate) fn change(
        &self,
        changes: impl IntoIterator<Item = (String, Option<String>)>,
        validate_only: bool,
    ) -> Result<(), LoggerError> {
        let mut levels = self.lock();
        let mut next = levels.clone();
        for (name, level) in changes {
            match level {
                _ if !is_logger(&name) => return Err(LoggerError::UnknownLogger(name)),
                None if name == ROOT => return Err(LoggerError::RootUnset),
                None => next.remove(&name),
                Some(level) => match LEVELS.iter().find(|named| named.0 == level) {
                    Some(&(_, level)) => next.insert(name, level),
                    None => return Err(LoggerError::UnknownLevel(name, level)),
                },
            };
            if next.len() > MAX_LOGGERS {
                return Err(LoggerError::TooMany);
            }
        }
        if !validate_only {
            // This fails only if the filter is gone, and then nothing is logged anyway.
            drop(self.filter.reload(targets(&next)));
            *levels = next;
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Levels> {
        self.levels.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_logger(name: &str) -> bool {
    let is_module = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
    };
    let mut path = name.split('.');
    let is_in_a_crate = path.next().is_some_and(|first| CRATES.contains(&first));
    name == ROOT || (name.len() <= MAX_NAME_BYTES && is_in_a_crate && path.all(is_module))
}

fn from_root(levels: &Levels, name: &str) -> LevelFilter {
    if name.starts_with(OURS) { levels[ROOT] } else { levels[ROOT].min(LevelFilter::WARN) }
}

fn targets(levels: &Levels) -> Targets {
    let named = levels.iter().filter(|(name, _)| *name != ROOT);
    Targets::new()
        .with_default(from_root(levels, ""))
        .with_target(OURS, from_root(levels, OURS))
        .with_targets(named.map(|(name, &level)| (name.replace('.', "::"), level)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_loggers_may_have_levels_and_a_refusal_changes_none() {
        let (loggers, _filter) = Loggers::new(Level::INFO);
        let modules = |count| (0..count).map(|n| (format!("openraft.m{n}"), Some("WARN".into())));
        let before = loggers.list();
        assert_eq!(loggers.change(modules(MAX_LOGGERS), false), Err(LoggerError::TooMany));
        assert_eq!(loggers.list(), before);
        assert_eq!(loggers.change(modules(MAX_LOGGERS - 1), false), Ok(()));
    }

    #[test]
    fn a_name_is_root_or_a_path_in_a_known_crate() {
        assert!(["root", "openraft", "skidway_storage.log.read"].into_iter().all(is_logger));
        let long = format!("openraft.{}", "x".repeat(MAX_NAME_BYTES));
        for name in ["", "skidway", "root.a", "openraft.", "openraft::a", "openraft.a\n", &long] {
            assert!(!is_logger(name), "{name:?}");
        }
    }
}
