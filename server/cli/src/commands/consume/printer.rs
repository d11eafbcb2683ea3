//! Writes to standard output on a thread of its own, so that a slow reader blocks nothing else.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::commands::output;

pub(super) struct Printer {
    texts: Sender<Vec<u8>>,
    outcomes: Receiver<Result<()>>,
}

impl Printer {
    pub(super) fn start() -> Self {
        let (texts, to_print) = mpsc::channel::<Vec<u8>>();
        let (printed, outcomes) = mpsc::channel();
        thread::spawn(move || to_print.iter().try_for_each(|it| printed.send(output::bytes(&it))));
        Self { texts, outcomes }
    }

    /// The last text must be done.
    pub(super) fn begin(&self, text: Vec<u8>) {
        self.texts.send(text).expect("the thread lives as long as the printer");
    }

    pub(super) fn is_done_within(&self, patience: Duration) -> Result<bool> {
        Ok(self.outcomes.recv_timeout(patience).ok().transpose()?.is_some())
    }
}
