//! This broker's log directories.

use serde::Serialize;

use super::findings::Severity;
use crate::metrics::survey::LogDirSurvey;
use crate::node::Node;
use crate::view::View;

/// As in `deploy/prometheus/alerts.yml`.
const FILLING_SHARE: f64 = 0.7;
const ALMOST_FULL_SHARE: f64 = 0.9;

#[derive(Serialize)]
pub(super) struct Disk {
    pub(super) path: String,
    pub(super) is_online: bool,
    replicas: usize,
    pub(super) space: Option<Space>,
}

#[derive(Serialize)]
pub(super) struct Space {
    total_bytes: u64,
    free_bytes: u64,
    pub(super) used_share: f64,
    days_until_full: Option<f64>,
    pub(super) refuses_writes: bool,
    pub(super) severity: Option<Severity>,
}

impl Disk {
    pub(super) fn all(node: &Node, view: &View, dirs: Vec<LogDirSurvey>) -> Vec<Self> {
        let reserved_bytes = node.settings.min_free_bytes;
        let mut disks = Vec::from_iter(dirs.into_iter().map(|dir| Self {
            path: dir.path.display().to_string(),
            is_online: dir.is_online,
            replicas: 0,
            space: dir.space.map(|it| Space {
                days_until_full: it.days_until_full,
                ..Space::of(it.total_bytes, it.free_bytes, reserved_bytes)
            }),
        }));
        for place in view.slots.values().flat_map(|it| it.iter()).filter_map(|it| it.place()) {
            disks[place.dir].replicas += 1;
        }
        disks
    }
}

impl Space {
    fn of(total_bytes: u64, free_bytes: u64, reserved_bytes: u64) -> Self {
        let used_share = total_bytes.saturating_sub(free_bytes) as f64 / total_bytes.max(1) as f64;
        let refuses_writes = free_bytes < reserved_bytes;
        let severity = match refuses_writes || used_share >= ALMOST_FULL_SHARE {
            true => Some(Severity::Critical),
            false => (used_share >= FILLING_SHARE).then_some(Severity::Warning),
        };
        Self {
            total_bytes,
            free_bytes,
            used_share,
            days_until_full: None,
            refuses_writes,
            severity,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Severity::{Critical, Warning};
    use super::*;

    #[test]
    fn a_disk_warns_at_70_percent_and_is_critical_at_90_or_below_its_reserve() {
        let severities = [31, 30, 11, 10].map(|free| Space::of(100, free, 0).severity);
        assert_eq!(severities, [None, Some(Warning), Some(Warning), Some(Critical)]);
        assert_eq!(Space::of(100, 50, 51).severity, Some(Critical));
    }
}
