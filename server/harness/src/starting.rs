//! A broker that has been started, and may be waiting for other nodes.

use rustix::process::Signal;

use crate::process::Process;
use crate::{Broker, Setup};

#[derive(Debug)]
pub struct Starting {
    // Dropped first, so that nothing writes to the directory while it is being removed.
    pub(crate) process: Process,
    pub(crate) setup: Setup,
}

impl Starting {
    /// Waits until it serves.
    pub fn once_ready(self) -> Broker {
        Broker::once_ready(self.process, self.setup)
    }

    /// Everything logged so far.
    pub fn stderr(&self) -> String {
        self.process.stderr()
    }

    /// Sends SIGKILL, and checks that the broker had not already died of something else.
    pub fn kill(mut self) -> Setup {
        self.process.kill();
        self.setup.after(self.process)
    }

    /// Sends SIGTERM, and checks that the broker stops cleanly without ever having served.
    pub fn terminate(mut self) -> Setup {
        self.process.signal(Signal::TERM);
        let status = self.process.wait();
        assert!(status.success(), "SIGTERM ended the broker with {status}");
        self.setup.after(self.process)
    }
}
