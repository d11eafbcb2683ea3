//! The time of day, as records carry it.

use std::time::SystemTime;

use anyhow::Result;

pub(crate) fn now_ms() -> Result<i64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?)
}
