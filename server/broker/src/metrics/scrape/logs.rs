//! The metrics of log directories, and of the replicas in them.

use std::fmt::Display;

use crate::metrics::page::Page;
use crate::metrics::survey::{LogDirSurvey, PartitionSurvey, Space};

pub(super) fn write_dirs(page: &mut Page, dirs: &[LogDirSurvey]) {
    page.gauge(
        "kafka_log_logmanager_offlinelogdirectorycount",
        "Log directories that have failed.",
    )
    .is(dirs.iter().filter(|dir| !dir.is_online).count());
    let mut online = page.gauge("skidway_log_dir_online", "1, or 0 once it has failed.");
    dirs.iter()
        .for_each(|dir| online.add(&[("dir", &dir.path.display())], u8::from(dir.is_online)));

    let mut write = |name, help, value: fn(&Space) -> Option<f64>| {
        let mut family = page.gauge(name, help);
        for (path, space) in dirs.iter().filter_map(|dir| Some((&dir.path, dir.space?))) {
            let value = value(&space);
            let value = value.as_ref().map_or(&"+Inf" as &dyn Display, |value| value);
            family.add(&[("dir", &path.display())], value);
        }
    };
    write("skidway_log_dir_size_bytes", "Of its file system.", |it| Some(it.total_bytes as f64));
    write("skidway_log_dir_free_bytes", "On its file system.", |it| Some(it.free_bytes as f64));
    write(
        "skidway_log_dir_time_until_full_seconds",
        "Until writes are refused, at the last hour's rate.",
        Space::seconds_until_full,
    );
}

pub(super) fn write_partitions(page: &mut Page, partitions: &[PartitionSurvey]) {
    let all = || partitions.iter();
    page.gauge("skidway_unsynced_bytes", "Perhaps acknowledged, and not yet synced.")
        .is(all().map(|it| it.unsynced_bytes).sum::<u64>());
    page.gauge("skidway_unsynced_age_seconds", "Since the oldest of those was written, or 0.")
        .is(all().map(|it| it.unsynced_age).max().unwrap_or_default().as_secs_f64());
    page.gauge("skidway_damaged_replicas", "With records that are known to be damaged or missing.")
        .is(all().filter(|it| it.is_damaged).count());
    let help = "In the partitions that this broker leads, or 0 if none is open.";
    page.gauge("skidway_oldest_open_transaction_age_seconds", help).is(all()
        .filter_map(|it| it.transaction_age)
        .max()
        .unwrap_or_default()
        .as_secs_f64());

    let mut write = |name, help, value: fn(&PartitionSurvey) -> i64| {
        let mut family = page.gauge(name, help);
        for it in all() {
            family.add(&[("topic", &it.topic.name), ("partition", &it.index)], value(it));
        }
    };
    write("kafka_log_log_size", "Bytes of batches.", |it| it.size_bytes.cast_signed());
    write("kafka_log_log_logstartoffset", "The first offset.", |it| it.start_offset);
    write("kafka_log_log_logendoffset", "The offset after the last stored.", |it| it.end_offset);
    write("kafka_log_log_numlogsegments", "Segments.", |it| it.segments as i64);
}
