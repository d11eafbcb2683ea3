//! A broker that is not running: its binary, settings and directory.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempDir;

use crate::process::Process;
use crate::{Broker, Starting};

#[derive(Debug)]
pub struct Setup {
    binary: PathBuf,
    scratch: TempDir,
    file: Option<PathBuf>,
    overrides: BTreeMap<String, String>,
    adjust: Option<Adjust>,
    /// The last broker to have stopped, kept so that a later panic prints its log too.
    _previous: Option<Process>,
}

struct Adjust(Box<dyn Fn(&mut Command) + Send + Sync>);

impl fmt::Debug for Adjust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Adjust")
    }
}

impl Setup {
    /// A small one-core broker on loopback, with its data in a new directory under `parent`.
    /// That must be on a real file system, as `CARGO_TARGET_TMPDIR` is.
    pub fn new(binary: impl Into<PathBuf>, parent: impl AsRef<Path>) -> Self {
        fs::create_dir_all(&parent).expect("create the parent directory");
        let scratch = TempDir::with_prefix_in("broker-", parent).expect("create a directory");
        let (binary, overrides) = (binary.into(), BTreeMap::new());
        let setup = Self { binary, scratch, file: None, overrides, adjust: None, _previous: None };
        let log_dir = setup.log_dir();
        setup
            .set("log.dirs", log_dir.display())
            .set("listeners", "PLAINTEXT://127.0.0.1:0")
            .set("skidway.http.listener", "127.0.0.1:0")
            .set("skidway.journal.bytes", 4 << 20)
            .set("skidway.memory.bytes", 128 << 20)
            .cores(1)
    }

    /// Passes `--override key=value`, in place of any earlier value.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.overrides.insert(key.to_owned(), value.to_string());
        self
    }

    /// The count may exceed the machine's CPUs, which the cores then share.
    pub fn cores(self, count: usize) -> Self {
        self.set("skidway.cores", count)
    }

    /// Writes a settings file of this name, and starts the broker with it.
    pub fn file(mut self, name: &str, contents: &str) -> Self {
        let path = self.scratch().join(name);
        fs::write(&path, contents).expect("write the settings file");
        self.file = Some(path);
        self
    }

    /// Has a say over the command at every start.
    pub fn adjust(self, adjust: impl Fn(&mut Command) + Send + Sync + 'static) -> Self {
        Self { adjust: Some(Adjust(Box::new(adjust))), ..self }
    }

    /// The broker's working directory, which lives as long as this setup.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Where the data goes, unless `log.dirs` was set to something else.
    pub fn log_dir(&self) -> PathBuf {
        self.scratch().join("data")
    }

    /// Starts the broker, and waits until it serves.
    pub fn start(self) -> Broker {
        self.start_with(|_| ())
    }

    /// Like [`Self::start`], with a last say over the command.
    pub fn start_with(self, adjust: impl FnOnce(&mut Command)) -> Broker {
        Broker::once_ready(self.spawn(adjust), self)
    }

    /// Starts the broker, and does not wait for it.
    pub fn launch(self) -> Starting {
        Starting { process: self.spawn(|_| ()), setup: self }
    }

    /// Starts the broker and sends it SIGKILL after `delay`, however far it has come.
    pub fn kill_while_starting(self, delay: Duration) -> Self {
        let mut process = self.spawn(|_| ());
        thread::sleep(delay);
        process.kill();
        self.after(process)
    }

    /// Starts a broker that must refuse to serve, and returns what it wrote to standard error.
    pub fn refusal(&self) -> String {
        self.refusal_with(|_| ())
    }

    /// Like [`Self::refusal`], with a last say over the command.
    pub fn refusal_with(&self, adjust: impl FnOnce(&mut Command)) -> String {
        let mut process = self.spawn(adjust);
        assert_eq!(process.wait().code(), Some(1), "a refusal exits with status 1");
        process.stderr()
    }

    pub(crate) fn after(self, stopped: Process) -> Self {
        Self { _previous: Some(stopped), ..self }
    }

    fn spawn(&self, adjust: impl FnOnce(&mut Command)) -> Process {
        let mut command = Command::new(&self.binary);
        command.arg("serve").args(&self.file).current_dir(self.scratch());
        for (key, value) in &self.overrides {
            command.arg("--override").arg(format!("{key}={value}"));
        }
        // The broker reads settings from these, and the test's own shell is no part of the test.
        skidway_config::withhold_variables(&mut command);
        self.adjust.iter().for_each(|always| always.0(&mut command));
        adjust(&mut command);
        Process::spawn(command)
    }
}
