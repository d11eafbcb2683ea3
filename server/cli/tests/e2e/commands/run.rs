//! Runs a command against one address, to its end or in the background.

use std::fmt::Display;
use std::io::{Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::rig::{assert_mentions, skidway, wait_until};

pub(crate) struct Cli {
    address: String,
}

/// Killed when dropped.
pub(crate) struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Cli {
    pub(crate) fn at(address: impl Display) -> Self {
        Self { address: address.to_string() }
    }

    /// Spaces divide the command into arguments.
    pub(crate) fn run(&self, command: &str) -> Ended {
        self.spawn(command).wait()
    }

    pub(crate) fn feed(&self, command: &str, input: impl AsRef<[u8]>) -> Ended {
        let mut running = self.spawn(command);
        let (mut stdin, input) = (running.child.stdin.take().unwrap(), input.as_ref().to_vec());
        // A command that fails stops reading.
        thread::spawn(move || stdin.write_all(&input));
        running.wait()
    }

    #[track_caller]
    pub(crate) fn json(&self, command: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{command} --json")).success()).unwrap()
    }

    pub(crate) fn spawn(&self, command: &str) -> Running {
        self.spawn_to(command, None)
    }

    /// Its output is a pipe, which it blocks on until the test reads.
    pub(crate) fn spawn_piped(&self, command: &str) -> (Running, ChildStdout) {
        let mut running = self.spawn_to(command, Some(Stdio::piped()));
        let pipe = running.child.stdout.take().unwrap();
        (running, pipe)
    }

    pub(crate) fn spawn_to(&self, command: &str, output: Option<Stdio>) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = skidway()
            .args(command.split(' '))
            .args(["--bootstrap-server", &self.address])
            .stdin(Stdio::piped())
            .stdout(output.unwrap_or_else(|| stdout.reopen().unwrap().into()))
            .stderr(stderr.reopen().unwrap())
            .spawn();
        Running { child: child.unwrap(), stdout, stderr }
    }
}

impl Running {
    pub(crate) fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn printed(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub(crate) fn interrupt(self) -> Ended {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.wait()
    }

    /// Ends its input, and waits for it to exit.
    pub(crate) fn wait(mut self) -> Ended {
        drop(self.child.stdin.take());
        wait_until("the command exits", || self.child.try_wait().unwrap().is_some());
        Ended {
            code: self.child.wait().unwrap().code(),
            stdout: fs::read(&self.stdout).unwrap(),
            stderr: fs::read_to_string(&self.stderr).unwrap(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ended {
    /// The output of a command that exited with 0 and had nothing to warn of.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!((self.code, &*self.stderr), (Some(0), ""));
        String::from_utf8(self.stdout).unwrap()
    }

    /// The output of a command that exited with 0 and warned with these words.
    #[track_caller]
    pub(crate) fn warning(self, words: &[&str]) -> String {
        self.with_message(0, words)
    }

    /// The output of a command that exited with 1 and said these words.
    #[track_caller]
    pub(crate) fn failure(self, words: &[&str]) -> String {
        self.with_message(1, words)
    }

    #[track_caller]
    fn with_message(self, code: i32, words: &[&str]) -> String {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_mentions(&self.stderr, words);
        String::from_utf8(self.stdout).unwrap()
    }
}

pub(crate) fn drain(mut pipe: ChildStdout) -> String {
    let mut text = String::new();
    pipe.read_to_string(&mut text).unwrap();
    text
}

/// The lines of a table, with one space between fields.
pub(crate) fn rows(table: &str) -> Vec<String> {
    table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}
