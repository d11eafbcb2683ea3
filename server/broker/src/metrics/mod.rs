//! What a node shows of itself.
//!
//! Each core counts in `instruments` of its own. A `survey` copies those and looks at the logs and
//! groups, and a `scrape` puts all that on a `page` in Prometheus's format.

mod history;
mod instruments;
mod page;
mod passage;
mod request_log;
mod scrape;
mod stages;
pub(crate) mod survey;
mod traffic;
mod window;

pub(crate) use self::history::History;
pub(crate) use self::instruments::{Instruments, Timings};
pub(crate) use self::passage::Passage;
pub(crate) use self::request_log::Subject;
pub(crate) use self::scrape::{scrape_broker, scrape_other};
pub(crate) use self::stages::{Stage, Stages, Timeline, Trace};
pub(crate) use self::traffic::Traffic;
pub(crate) use self::window::Recent;
