//! A child process whose output is kept, and which never outlives its handle.

use std::fs;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tempfile::NamedTempFile;

use crate::proc::Proc;
use crate::wait;

const LINES_IN_AN_ERROR: usize = 20;

#[derive(Debug)]
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Starts `command`, confined to `cpu` from its first instruction if one is given.
    pub fn spawn(name: &str, command: &mut Command, cpu: Option<usize>) -> Result<Self> {
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        command.stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let child = match cpu {
            Some(cpu) => on_cpu(cpu, || command.spawn())?,
            None => command.spawn(),
        };
        let program = command.get_program().display();
        let child = child.with_context(|| format!("cannot run `{program}`; is it installed?"))?;
        Ok(Self { name: name.to_owned(), child, stdout, stderr })
    }

    /// Waits for the process to exit with success.
    pub fn wait(&mut self, patience: Duration) -> Result<()> {
        let what = format!("{} to exit", self.name);
        match wait::until(&what, patience, || Ok(self.child.try_wait()?)) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(self.failure(status)),
            Err(error) => Err(error.context(self.last_words())),
        }
    }

    /// Sends SIGTERM and waits for the process to exit.
    pub fn terminate(&mut self, patience: Duration) -> Result<()> {
        self.ensure_running()?;
        self.signal(Signal::TERM)?;
        let what = format!("{} to stop", self.name);
        wait::until(&what, patience, || Ok(self.child.try_wait()?.map(drop)))
    }

    /// Only while it is not known to have exited, since its id may then be another's.
    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub fn kill(&mut self) -> Result<()> {
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.child.try_wait()?.map_or(Ok(()), |status| Err(self.failure(status)))
    }

    pub fn stdout(&self) -> Result<String> {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> Result<String> {
        text(&self.stderr)
    }

    pub(crate) fn proc(&self) -> Proc {
        Proc::of(self.child.id())
    }

    fn failure(&self, status: ExitStatus) -> anyhow::Error {
        anyhow!("{} ended with {status}. {}", self.name, self.last_words())
    }

    pub fn last_words(&self) -> String {
        let output = [self.stdout(), self.stderr()].map(Result::unwrap_or_default).concat();
        let lines: Vec<_> = output.lines().collect();
        let last = &lines[lines.len().saturating_sub(LINES_IN_AN_ERROR)..];
        format!("The last output of {}:\n{}", self.name, last.join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This fails only if the process is already gone.
        let _ = self.kill();
    }
}

/// The CPUs that this thread may run on.
pub(crate) fn allowed_cpus() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect())
}

/// One for a broker, and one for its load.
pub fn two_cpus() -> Result<(usize, usize)> {
    let [load, .., broker] = allowed_cpus()?[..] else {
        bail!("this needs two CPUs: one for the broker and one for the load");
    };
    Ok((broker, load))
}

/// Runs `action` on one CPU. A process or thread started meanwhile inherits the restriction.
pub fn on_cpu<T>(cpu: usize, action: impl FnOnce() -> T) -> Result<T> {
    // As they were before the first call, so that calls can nest.
    static AT_FIRST: OnceLock<Vec<usize>> = OnceLock::new();
    let allowed = allowed_cpus()?;
    let allowed = AT_FIRST.get_or_init(|| allowed);
    ensure!(allowed.contains(&cpu), "CPU {cpu} is not among those available, {allowed:?}");
    let before = sched_getaffinity(None)?;
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only)?;
    let result = action();
    sched_setaffinity(None, &before)?;
    Ok(result)
}

fn text(file: &NamedTempFile) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn shell(script: &str, cpu: Option<usize>) -> Process {
        Process::spawn("the script", Command::new("sh").args(["-c", script]), cpu).unwrap()
    }

    #[test]
    fn pinning_confines_the_child_alone() {
        let allowed = allowed_cpus().unwrap();
        let cpu = *allowed.last().unwrap();
        let mut child = shell("grep Cpus_allowed_list /proc/self/status", Some(cpu));
        child.wait(PATIENCE).unwrap();
        assert_eq!(child.stdout().unwrap(), format!("Cpus_allowed_list:\t{cpu}\n"));
        assert_eq!(allowed_cpus().unwrap(), allowed);
    }

    #[test]
    fn a_failure_quotes_the_status_and_the_output() {
        let error = shell("echo no space >&2; exit 3", None).wait(PATIENCE).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the script ended with exit status: 3. The last output of the script:\nno space"
        );
    }

    #[test]
    fn a_missing_program_is_named() {
        let error = Process::spawn("it", &mut Command::new("no-such-java"), None).unwrap_err();
        assert_eq!(error.to_string(), "cannot run `no-such-java`; is it installed?");
    }

    #[test]
    fn a_busy_child_accrues_cpu_time_until_its_handle_is_dropped() {
        let child = shell("while :; do :; done", None);
        let busy = || Ok((child.proc().cpu_time()? >= Duration::from_millis(50)).then_some(()));
        wait::until("CPU time", PATIENCE, busy).unwrap();
        assert!((1 << 16..1 << 26).contains(&child.proc().rss_bytes().unwrap()));

        let entry = format!("/proc/{}", child.child.id());
        drop(child);
        assert!(!fs::exists(entry).unwrap());
    }
}
