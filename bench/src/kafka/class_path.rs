//! Resolves `pom.xml` into a class path, which is kept in the user's cache directory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::Process;

const POM: &str = include_str!("pom.xml");
const GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath";
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub(super) fn resolve() -> Result<String> {
    let cache = cache_dir().context("no home directory to keep Kafka's class path in")?;
    match cached(&cache) {
        Some(class_path) => Ok(class_path),
        None => download(&cache).context("cannot get Kafka through Maven"),
    }
}

fn cache_dir() -> Option<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    Some(base.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("skidway-bench"))
}

/// The class path, if it came from this very pom and Maven still has its jars.
fn cached(cache: &Path) -> Option<String> {
    let class_path = fs::read_to_string(cache.join("class-path")).ok()?;
    let current = fs::read_to_string(cache.join("pom.xml")).ok()? == POM;
    (current && env::split_paths(&class_path).all(|jar| jar.is_file())).then_some(class_path)
}

fn download(cache: &Path) -> Result<String> {
    eprintln!("Fetching Kafka through Maven.");
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let staging = TempDir::new_in(cache)?;
    fs::write(staging.path().join("pom.xml"), POM)?;
    let mut maven = Command::new("mvn");
    maven.current_dir(&staging).args(["--batch-mode", "-Dmdep.outputFile=class-path", GOAL]);
    Process::spawn("Maven", &mut maven, None)?.wait(DOWNLOAD_PATIENCE)?;

    // The pom vouches for the class path, so it moves last.
    for file in ["class-path", "pom.xml"] {
        fs::rename(staging.path().join(file), cache.join(file))?;
    }
    Ok(fs::read_to_string(cache.join("class-path"))?)
}
