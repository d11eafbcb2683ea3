//! Rows for tiered storage.

use super::Setting;
use super::Support::{self, NoEffect};
use crate::kind::{GIB, INT, Kind, LONG, MIB};

const NO_LAG: Support = NoEffect("A segment is uploaded as soon as it is sealed and committed.");

pub(super) fn settings() -> Vec<Setting> {
    [topics(), store(), pace()].concat()
}

fn switch(name: &'static str) -> Setting {
    Setting::new(name, Kind::Boolean).default("false")
}

fn topics() -> Vec<Setting> {
    vec![
        switch("remote.storage.enable").topic_only().about("Whether sealed segments go to the [object store](tiering.md). Not for compacted topics."),
        switch("remote.log.copy.disable").topic_only().about("Stops uploads. What is in the store stays readable until it expires."),
        switch("remote.log.delete.on.disable").topic_only().about("Must be true to switch `remote.storage.enable` off, which deletes what is in the store."),
        Setting::new("log.local.retention.ms", LONG.milliseconds().at_least(-2)).default("-2").topic("local.retention.ms").about("How long uploaded records also stay on disk; -1 means for ever, and -2 as `retention.ms`."),
        Setting::new("log.local.retention.bytes", LONG.bytes().at_least(-2)).default("-2").topic("local.retention.bytes").about("How much of each tiered partition stays on disk; -1 means everything, and -2 as `retention.bytes`."),
        Setting::new("log.remote.copy.lag.ms", LONG.milliseconds().at_least(-1)).default("0").topic("remote.copy.lag.ms").support(NO_LAG),
        Setting::new("log.remote.copy.lag.bytes", LONG.bytes().at_least(-1)).default("-1").topic("remote.copy.lag.bytes").support(NO_LAG),
    ]
}

fn store() -> Vec<Setting> {
    vec![
        switch("remote.log.storage.system.enable").about("Whether this broker uses the store at `skidway.tiering.url`."),
        Setting::new("skidway.tiering.url", Kind::Secret).about("`s3://bucket/prefix`, `gs://bucket/prefix`, `az://container/prefix` or `file:///directory`. The same on every broker."),
        Setting::new("skidway.tiering.endpoint", Kind::Secret).about("The store's `https://` or `http://` address, unless it is the cloud's own."),
        Setting::new("skidway.tiering.region", Kind::Text).about("For S3, where `us-east-1` is used if nothing says otherwise."),
        Setting::new("skidway.tiering.credentials", Kind::Choice(&["static", "environment"])).default("static").about("`static` takes the two settings below. `environment` takes the cloud's own variables, or else asks the machine's metadata service."),
        Setting::new("skidway.tiering.access.key", Kind::Secret).about("The access key's id for S3, or the account's name for Azure."),
        Setting::new("skidway.tiering.secret.key", Kind::Secret).about("The secret key for S3 or Azure, or a service account's JSON key for GCS."),
    ]
}

fn pace() -> Vec<Setting> {
    let rate =
        |name| Setting::new(name, LONG.bytes().at_least(1)).default("9223372036854775807").live();
    vec![
        rate("remote.log.manager.copy.max.bytes.per.second").about("How fast this broker uploads."),
        rate("remote.log.manager.fetch.max.bytes.per.second").about("How fast it downloads for consumers."),
        Setting::new("remote.log.manager.task.interval.ms", LONG.milliseconds().between(1, i32::MAX.into())).default("30000").about("How often to look for segments to upload, release or expire, and to probe the store."),
        Setting::new("remote.fetch.max.wait.ms", INT.milliseconds().at_least(1)).default("500").about("How long a fetch waits for the store before it returns empty, unless it asks to wait longer."),
        Setting::new("remote.list.offsets.request.timeout.ms", LONG.milliseconds().between(1, i32::MAX.into())).default("30000").about("How long a look-up by time waits for the store, unless its request has a timeout."),
        Setting::new("skidway.tiering.timeout.ms", INT.milliseconds().at_least(1)).default("30000").about("How long one call to the store may take, with its retries."),
        Setting::new("skidway.tiering.cache.bytes", LONG.bytes().between(MIB, 1024 * GIB)).default("268435456").about("The memory for what is read from the store, over all cores. It is apart from `skidway.memory.bytes`."),
        Setting::new("skidway.tiering.prefetch.bytes", INT.bytes().at_least(0)).default("33554432").about("How far ahead of each reader the store is read."),
        Setting::new("skidway.tiering.sweep.interval.ms", INT.milliseconds().at_least(1)).default("3600000").about("How often each tiered partition is searched for objects that nothing records, and how long a deleted topic is."),
    ]
}
