//! The real tool against a real broker. Nothing here asserts how fast either is.

mod advise;
mod measure;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use skidway_harness::Setup;
use tempfile::TempDir;

const TOOL: &str = env!("CARGO_BIN_EXE_skidway-tune");

fn skidway() -> PathBuf {
    let skidway = Path::new(TOOL).with_file_name("skidway");
    assert!(skidway.exists(), "run `cargo test --workspace`, which builds the broker too");
    skidway
}

fn setup() -> Setup {
    Setup::new(skidway(), env!("CARGO_TARGET_TMPDIR"))
}

fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// All that it printed, once it has exited with this status.
#[track_caller]
fn finish(command: &mut Command, status: i32) -> String {
    printed(&command.output().unwrap(), status)
}

#[track_caller]
fn printed(output: &Output, status: i32) -> String {
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

/// Wherever its lines are broken.
#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    phrases.iter().for_each(|phrase| assert!(line.contains(phrase), "no {phrase:?} in:\n{text}"));
}
