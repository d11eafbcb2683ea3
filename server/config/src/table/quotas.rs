//! Rows for quotas.

use super::{Setting, Support};
use crate::kind::{Form, INT, Kind};
use crate::quotas::host_and_count;

const OVERRIDE: Kind =
    Kind::Form(Form { looks_like: "`host:count`", accepts: |text| host_and_count(text).is_some() });

pub(super) fn settings() -> Vec<Setting> {
    vec![
        Setting::new("quota.window.num", INT.between(1, 3600)).default("11").about("A tenant that has been quiet may use the [quota](quotas.md) of this many windows, less one, at once."),
        Setting::new("quota.window.size.seconds", INT.between(1, 3600)).default("1").about("The length of such a window, and the longest throttle time for `request_percentage`."),
        Setting::new("max.connection.creation.rate", INT.at_least(1)).default("2147483647").about("How many connections are accepted each second. Where there are several listeners, the inter-broker one is exempt."),
        Setting::new("max.connections.per.ip.overrides", Kind::List(&OVERRIDE)).default("").about("Hosts with a `max.connections.per.ip` of their own. Names are resolved at the start."),
        Setting::new("client.quota.callback.class", Kind::Class).support(Support::Refused("Java plug-ins cannot be loaded, so its quotas would not hold. Remove the line, and set quotas with `kafka-configs`.")),
    ]
}
