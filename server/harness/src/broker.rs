//! A broker that is serving.

use std::fs;
use std::net::SocketAddr;

use rustix::process::Signal;

use crate::Setup;
use crate::process::Process;

#[derive(Debug)]
pub struct Broker {
    // Dropped first, so that nothing writes to the directory while it is being removed.
    process: Process,
    setup: Setup,
    kafka: SocketAddr,
    http: SocketAddr,
}

impl Broker {
    pub(crate) fn once_ready(mut process: Process, setup: Setup) -> Self {
        let line = process.next_line().expect("the broker exited before it was ready");
        let (kafka, http) =
            addresses(&line).unwrap_or_else(|| panic!("expected a ready line, got {line:?}"));
        Self { process, setup, kafka, http }
    }

    /// Where Kafka clients connect, or other nodes if it is only a controller.
    pub fn address(&self) -> SocketAddr {
        self.kafka
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Everything logged since this start.
    pub fn stderr(&self) -> String {
        self.process.stderr()
    }

    pub fn rss_bytes(&self) -> u64 {
        self.memory_bytes("VmRSS:")
    }

    pub fn peak_rss_bytes(&self) -> u64 {
        self.memory_bytes("VmHWM:")
    }

    /// Sends SIGSTOP, and waits until every thread has stopped.
    pub fn pause(&self) {
        self.process.signal(Signal::STOP);
        self.process.wait_until_stopped();
    }

    /// Sends SIGCONT.
    pub fn resume(&self) {
        self.process.signal(Signal::CONT);
    }

    /// Sends SIGKILL, and checks that the broker had not already died of something else.
    pub fn kill(mut self) -> Setup {
        self.process.kill();
        self.setup.after(self.process)
    }

    /// Sends SIGTERM, and checks that the broker stops cleanly.
    pub fn terminate(mut self) -> Setup {
        self.process.signal(Signal::TERM);
        let status = self.process.wait();
        assert!(status.success(), "SIGTERM ended the broker with {status}");
        self.setup.after(self.process)
    }

    /// Waits for the broker to give up by itself, and returns what it wrote to standard error.
    pub fn failure(mut self) -> String {
        assert_eq!(self.process.wait().code(), Some(1), "a failure exits with status 1");
        self.process.stderr()
    }

    fn memory_bytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()))
            .expect("read the broker's status");
        let kibibytes = status.lines().find_map(|line| {
            line.strip_prefix(field)?.strip_suffix("kB")?.trim().parse::<u64>().ok()
        });
        kibibytes.expect("the broker has exited") * 1024
    }
}

fn addresses(line: &str) -> Option<(SocketAddr, SocketAddr)> {
    let rest = line.strip_prefix("ready kafka=").or(line.strip_prefix("ready controller="))?;
    let (kafka, http) = rest.split_once(" http=")?;
    Some((kafka.parse().ok()?, http.parse().ok()?))
}
