//! A child process whose output is captured, and which never outlives its handle.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::NamedTempFile;

/// Only a hung broker takes this long to start or stop, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    /// The lock only lets a test's threads share the broker.
    stdout: Mutex<Receiver<String>>,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(mut command: Command) -> Self {
        let stderr = NamedTempFile::new().expect("create a file for the broker's log");
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(stderr.reopen().expect("reopen the broker's log"))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));

        let lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        let (sender, stdout) = mpsc::channel();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, stdout: Mutex::new(stdout), stderr }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// The next line of standard output, or `None` once the process has exited.
    pub(crate) fn next_line(&mut self) -> Option<String> {
        match self.stdout.get_mut().expect("never locked").recv_timeout(PATIENCE) {
            Ok(line) => Some(line),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("the broker hung for {PATIENCE:?}"),
        }
    }

    pub(crate) fn stderr(&self) -> String {
        let log = fs::read(self.stderr.path()).expect("read the broker's log");
        String::from_utf8_lossy(&log).into_owned()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("signal the broker");
    }

    pub(crate) fn wait_until_stopped(&self) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), options).expect("wait for the broker");
    }

    /// Sends SIGKILL, and checks that the process had not already died of something else.
    pub(crate) fn kill(&mut self) {
        self.signal(Signal::KILL);
        let status = self.child.wait().expect("wait for the broker");
        assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "the broker was already dead");
    }

    /// Waits for the process to exit without printing anything more.
    pub(crate) fn wait(&mut self) -> ExitStatus {
        assert_eq!(self.next_line(), None, "expected the broker to exit, but it printed a line");
        self.child.wait().expect("wait for the broker")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let status = self.child.kill().and_then(|()| self.child.wait());
        if thread::panicking() {
            eprintln!("Broker {} ended with {status:?}. Its log:\n{}", self.id(), self.stderr());
        }
    }
}
