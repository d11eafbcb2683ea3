//! Rows for the cluster: who is in it, and how soon a silent node is given up.

use super::Setting;
use super::node::{ADDRESS, LISTENER_NAME};
use crate::address;
use crate::kind::{Form, INT, Kind};

const VOTER: Kind = Kind::Form(Form {
    looks_like: "`id@host:port`",
    accepts: |text| address::voter(text).is_some(),
});

pub(super) fn settings() -> Vec<Setting> {
    vec![
        Setting::new("process.roles", Kind::List(&Kind::Choice(&["broker", "controller"])))
            .default("broker,controller")
            .about(
                "A broker holds partitions, and a controller votes on the metadata. A node that \
                 names no voters and no bootstrap servers runs alone, as both.",
            ),
        Setting::new("controller.quorum.voters", Kind::List(&VOTER))
            .default("")
            .about("Every controller, with the address of its controller listener."),
        Setting::new("controller.quorum.bootstrap.servers", Kind::List(&ADDRESS)).default("").about(
            "Controller listeners of a cluster to join. Naming this node alone starts a new \
             cluster. Not read when `controller.quorum.voters` is set.",
        ),
        Setting::new("controller.listener.names", Kind::List(&LISTENER_NAME)).about(
            "The listeners that are not for clients. A controller opens the first that it has, \
             unless it runs alone.",
        ),
        Setting::new("inter.broker.listener.name", LISTENER_NAME).about(
            "The listener on which brokers reach each other; by default PLAINTEXT, or else the first.",
        ),
        Setting::new("broker.heartbeat.interval.ms", INT.milliseconds().at_least(10))
            .default("200")
            .about("How often a node calls each voter. At most a fifth of either timeout is used."),
        Setting::new("broker.session.timeout.ms", INT.milliseconds().at_least(100))
            .default("1500")
            .about("A broker that is silent for this long is fenced, and its partitions move."),
        Setting::new("controller.quorum.fetch.timeout.ms", INT.milliseconds().at_least(100))
            .default("1000")
            .about("The voters elect another controller when theirs is silent for this long."),
    ]
}
