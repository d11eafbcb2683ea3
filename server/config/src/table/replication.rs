//! Rows for replicas: how they keep up, who leads, and how fast they move.

use super::Setting;
use crate::kind::{Form, INT, Kind, LONG};

const REPLICA: Kind =
    Kind::Form(Form { looks_like: "`partition:broker` or `*`", accepts: replica });

fn replica(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    matches!(text, "" | "*") || text.split_once(':').is_some_and(|(a, b)| digits(a) && digits(b))
}

pub(super) fn settings() -> Vec<Setting> {
    let throttled = |name| Setting::new(name, Kind::List(&REPLICA)).default("").topic_only();
    let rate = |name| Setting::new(name, LONG.bytes().at_least(0)).live().unlisted();
    vec![
        Setting::new("replica.lag.time.max.ms", LONG.milliseconds().at_least(1))
            .default("30000")
            .about("A follower that has not caught up for this long leaves the in-sync set."),
        Setting::new("replica.fetch.max.bytes", INT.bytes().at_least(0)).default("1048576").about(
            "The most of one partition that a follower is sent at once, unless one batch is larger.",
        ),
        Setting::new("replica.selector.class", Kind::Text).about(
            "With org.apache.kafka.common.replica.RackAwareReplicaSelector, a consumer that gives \
             its rack reads from an in-sync replica there. Otherwise it reads from the leader.",
        ),
        Setting::new("auto.leader.rebalance.enable", Kind::Boolean).default("true").about(
            "Whether a partition's first replica leads again by itself, once it is in sync.",
        ),
        Setting::new("unclean.leader.election.enable", Kind::Boolean)
            .default("false")
            .topic("unclean.leader.election.enable")
            .about(
                "Whether a replica that may lack acknowledged records leads when no other can. \
                 Those records are then lost.",
            ),
        throttled("leader.replication.throttled.replicas")
            .about("The replicas that, as leaders, keep to `leader.replication.throttled.rate`."),
        throttled("follower.replication.throttled.replicas").about(
            "The replicas that, as followers, keep to `follower.replication.throttled.rate`.",
        ),
        rate("leader.replication.throttled.rate").about(
            "The bytes a second that this broker's throttled leaders send to followers that are \
             not in sync.",
        ),
        rate("follower.replication.throttled.rate").about(
            "The bytes a second that this broker's throttled followers take while they are not in \
             sync.",
        ),
        rate("replica.alter.log.dirs.io.max.bytes.per.second")
            .about("The bytes a second at which replicas move between this broker's directories."),
        Setting::new("cordoned.log.dirs", Kind::List(&Kind::Path)).default("").live().about(
            "Those of `log.dirs` that get no new replicas while another can take them, or `*`. \
             Once a client sets `*` for one broker, the controller gives that broker none.",
        ),
    ]
}
