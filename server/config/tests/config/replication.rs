//! The settings of replicas, at the start and from clients.

use std::path::Path;
use std::time::Duration;

use skidway_config::{
    Change, Edit, Overrides, Reach, ReplicationSettings, ThrottledReplicas, Throttles,
};

use crate::topics::overrides;
use crate::{Given, assert_lines, flags, properties};

#[test]
fn each_setting_reaches_its_own_field() {
    let given = properties(
        "replica.lag.time.max.ms=2s\nreplica.fetch.max.bytes=3M\n\
         replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector\n\
         auto.leader.rebalance.enable=false\nunclean.leader.election.enable=true",
    );
    let expected = ReplicationSettings {
        replica_lag_time_max: Duration::from_secs(2),
        replica_fetch_max_bytes: 3 << 20,
        selects_by_rack: true,
        auto_leader_rebalance_enable: false,
        unclean_leader_election_enable: true,
    };
    assert_eq!(given.loaded().settings.replication, expected);
    assert_lines(given.warnings(), &[]);
}

#[test]
fn another_selector_only_warns() {
    let given = flags(&["replica.selector.class=com.example.Nearest"]);
    assert!(!given.loaded().settings.replication.selects_by_rack);
    assert_lines(given.warnings(), &["consumers read from leaders"]);
}

#[test]
fn a_brokers_own_rate_comes_before_the_shared_one() {
    let own = overrides("leader.replication.throttled.rate=1");
    let shared =
        overrides("leader.replication.throttled.rate=2; follower.replication.throttled.rate=3");
    let node = flags(&["replica.alter.log.dirs.io.max.bytes.per.second=4K"]).loaded().settings;
    let expected = Throttles { leader: Some(1), follower: Some(3), between_dirs: Some(4096) };
    assert_eq!(node.live(&own, &shared).throttles(), expected);
    assert_eq!(skidway_config::LiveSettings::default().throttles(), Throttles::default());
}

#[test]
fn a_topic_throttles_the_replicas_that_it_lists() {
    let topic = overrides(
        "leader.replication.throttled.replicas=0:1, 7:2,99999999999:1; \
         follower.replication.throttled.replicas=*",
    );
    let asked = [(0, 1), (7, 2), (1, 0), (7, 1)];
    let covered = |replicas: ThrottledReplicas| asked.map(|(p, id)| replicas.contains(p, id));
    assert_eq!(covered(ThrottledReplicas::leaders(&topic)), [true, true, false, false]);
    assert_eq!(covered(ThrottledReplicas::followers(&topic)), [true; 4]);
    assert_eq!(covered(ThrottledReplicas::leaders(&Overrides::new())), [false; 4]);
}

#[test]
fn a_cordon_covers_the_directories_that_it_names() {
    let node = flags(&["log.dirs=a,b"]).loaded().settings;
    for (cordon, expected) in [("", [false; 2]), ("b/", [false, true]), ("*", [true; 2])] {
        let live = node.live(&overrides(&format!("cordoned.log.dirs={cordon}")), &Overrides::new());
        assert_eq!(["a", "b"].map(|dir| live.is_cordoned(Path::new(dir))), expected);
    }
}

#[test]
fn a_cordon_that_would_do_nothing_is_refused() {
    let live = Given::default().loaded().settings.live(&Overrides::new(), &Overrides::new());
    for (reach, value, reason) in [
        (Reach::ThisBroker, "elsewhere", "Each item must be one of log.dirs"),
        (Reach::ThisBroker, "*,data", "Each item must be one of log.dirs"),
        (Reach::AllBrokers, "*", "for one broker at a time"),
    ] {
        let edits = vec![("cordoned.log.dirs".to_owned(), Edit::Set(value.into()))];
        let change = Change { replaces_all: false, edits };
        let error = live.change_broker(reach, &Overrides::new(), change).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
    }
}
