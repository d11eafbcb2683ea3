//! How full each log directory's disk is, and how fast it fills.

use std::collections::VecDeque;
use std::path::{self, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use crate::node::Node;

/// A disk that hangs must not take the rest of a scrape with it.
const PATIENCE: Duration = Duration::from_secs(1);

const SAMPLE_EVERY: Duration = Duration::from_secs(60);
const WINDOW: Duration = Duration::from_secs(3600);
const DAY_SECONDS: f64 = 86_400.0;

pub(crate) struct LogDirSurvey {
    pub(crate) path: PathBuf,
    pub(crate) is_online: bool,
    /// `None` if it is offline, or could not be measured.
    pub(crate) space: Option<Space>,
}

#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub(crate) total_bytes: u64,
    pub(crate) free_bytes: u64,
    /// Until writes are refused. `None` if free space is not falling, or it is too early to say.
    pub(crate) days_until_full: Option<f64>,
}

/// A disk's free bytes at earlier surveys, oldest first.
#[derive(Default)]
pub(crate) struct Trend(VecDeque<(Instant, u64)>);

/// By place in `log.dirs`.
pub(crate) async fn log_dirs(node: &Node) -> Vec<LogDirSurvey> {
    let online = node.view.borrow().online.clone();
    let dirs = node.settings.log_dirs.iter().enumerate().map(|(dir, root)| {
        // There is no view until the directories have been opened.
        survey(node, dir, root.clone(), online.get(dir) != Some(&false))
    });
    join_all(dirs).await
}

async fn survey(node: &Node, dir: usize, root: PathBuf, is_online: bool) -> LogDirSurvey {
    let path = path::absolute(&root).unwrap_or_else(|_| root.clone());
    let (trend, reserved) = (node.history.trends[dir].clone(), node.settings.min_free_bytes);
    let measure = async move {
        // The call holds it, so a disk that hangs takes only one thread.
        let mut trend = trend.lock_owned().await;
        let call = tokio::task::spawn_blocking(move || {
            let disk = rustix::fs::statvfs(root).ok()?;
            let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
            // As in df's share, blocks that only root may take count as neither used nor free.
            let used_bytes =
                disk.f_blocks.saturating_sub(disk.f_bfree).saturating_mul(disk.f_frsize);
            Some(Space {
                total_bytes: used_bytes.saturating_add(free_bytes),
                free_bytes,
                days_until_full: trend.days_until(reserved, Instant::now(), free_bytes),
            })
        });
        call.await.ok()?
    };
    let space = match is_online {
        true => tokio::time::timeout(PATIENCE, measure).await.ok().flatten(),
        false => None,
    };
    LogDirSurvey { path, is_online, space }
}

impl Space {
    pub(crate) fn seconds_until_full(&self) -> Option<f64> {
        self.days_until_full.map(|days| days * DAY_SECONDS)
    }
}

impl Trend {
    /// Notes a measurement, and says when `free` will have fallen to `reserved`.
    fn days_until(&mut self, reserved: u64, now: Instant, free: u64) -> Option<f64> {
        if self.0.back().is_none_or(|&(at, _)| now - at >= SAMPLE_EVERY) {
            self.0.push_back((now, free));
        }
        while self.0.get(1).is_some_and(|&(at, _)| now - at >= WINDOW) {
            self.0.pop_front();
        }
        let (then, was_free) = self.0[0];
        let (span, fallen) = (now - then, was_free.saturating_sub(free));
        match free.saturating_sub(reserved) {
            0 => Some(0.0),
            _ if span < SAMPLE_EVERY || fallen == 0 => None,
            left => Some(left as f64 / fallen as f64 * span.as_secs_f64() / DAY_SECONDS),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_follows_the_last_hour_and_keeps_only_that() {
        let (mut trend, start) = (Trend::default(), Instant::now());
        let mut at =
            |minute: u32, free| trend.days_until(1000, start + SAMPLE_EVERY * minute, free);
        assert_eq!(at(0, 3881), None, "one measurement has no rate");
        assert_eq!(at(1, 3880), Some(2.0), "a byte a minute, with 2,880 to go");
        assert!(at(60, 3880).is_some());
        assert_eq!((61..200).map(|minute| at(minute, 3880)).last(), Some(None), "it has levelled");
        assert_eq!(at(200, 5000), None, "retention has freed some");
        assert_eq!(at(201, 900), Some(0.0));
        assert_eq!(trend.0.len(), 61);
    }
}
