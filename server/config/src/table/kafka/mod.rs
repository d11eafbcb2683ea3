//! Rows for the rest of Kafka's settings, which have no effect here. They are listed so that each
//! gets advice, a typo is told apart from a real name, and a secret stays hidden. Their defaults are
//! Kafka's, for the tools that expect to read one.

mod cluster;
mod coordinators;
mod security;
mod tuning;

use super::{Setting, Support};
use crate::kind::{INT, Integer, Kind, LONG, SHORT};

pub(super) fn without_effect() -> Vec<Setting> {
    [tuning::settings(), security::settings(), cluster::settings(), coordinators::settings()]
        .concat()
}

fn group<const N: usize>(support: Support, settings: [Setting; N]) -> Vec<Setting> {
    settings.map(|setting| setting.support(support)).into()
}

fn short(name: &'static str) -> Setting {
    integer(name, SHORT)
}

fn int(name: &'static str) -> Setting {
    integer(name, INT)
}

fn long(name: &'static str) -> Setting {
    integer(name, LONG)
}

/// Kafka puts the unit in the name.
fn integer(name: &'static str, integer: Integer) -> Setting {
    let kind = match name.rsplit('.').next() {
        Some("ms") => integer.milliseconds(),
        Some("minutes") => integer.minutes(),
        _ if name.contains(".bytes") || name.ends_with(".buffer.size") => integer.bytes(),
        _ => integer,
    };
    Setting::new(name, kind)
}

fn boolean(name: &'static str) -> Setting {
    Setting::new(name, Kind::Boolean)
}

fn double(name: &'static str) -> Setting {
    Setting::new(name, Kind::Double)
}

fn text(name: &'static str) -> Setting {
    Setting::new(name, Kind::Text)
}

fn class(name: &'static str) -> Setting {
    Setting::new(name, Kind::Class)
}

fn list(name: &'static str) -> Setting {
    Setting::new(name, Kind::List(&Kind::Text))
}

/// Also for a URL or a whole family of keys, either of which may hold a password.
fn secret(name: &'static str) -> Setting {
    Setting::new(name, Kind::Secret)
}
