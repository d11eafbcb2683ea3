//! Groups and their lag.

use kafka_protocol::messages::{DeleteGroupsRequest, FindCoordinatorRequest, GroupId};

use crate::groups::{accepted, commit, join};
use crate::rig::http::{self, Page};
use crate::rig::{setup, start, wait_until};

/// More than a core looks at in one step.
const PARTITIONS: i32 = 140;

#[test]
fn lag_is_shown_for_every_offset_until_its_group_or_topic_is_deleted() {
    const HOSTILE: &str = "a\"} 1\nskidway_ready{x=\"\\é";
    const ESCAPED: &str = r#"consumergroup="a\"} 1\nskidway_ready{x=\"\\é""#;
    let setup = setup().set("offsets.topic.num.partitions", 2);
    let (broker, mut client) = start(setup.set("group.initial.rebalance.delay.ms", 0));
    let (wide, narrow) = (client.create("wide", PARTITIONS, &[]), client.create("narrow", 1, &[]));
    client.ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
    client.fill(&wide, PARTITIONS - 1, 7, 10);
    client.fill(&narrow, 0, 5, 10);
    for (group, topic, partitions, offset) in [
        ("g", &wide, PARTITIONS, 3),
        ("g", &narrow, 1, 1),
        ("i", &wide, PARTITIONS, 0),
        (HOSTILE, &narrow, 1, 2),
    ] {
        accepted(client.ask(&commit(group, topic, partitions, offset))).unwrap();
    }

    let lag = |group: &str, topic, partition| {
        format!("kafka_consumergroup_lag{{{group},topic=\"{topic}\",partition=\"{partition}\"}}")
    };
    let g = r#"consumergroup="g""#;

    wait_until("every offset has a lag", || {
        Page::of(&broker).matching("kafka_consumergroup_lag").len() == 2 * PARTITIONS as usize + 2
    });
    http::wait_for(&broker, &lag(g, "wide", PARTITIONS - 1), 4);
    http::wait_for(&broker, &lag(g, "wide", 0), 0);
    http::wait_for(&broker, &lag(g, "narrow", 0), 4);
    http::wait_for(&broker, &lag(ESCAPED, "narrow", 0), 3);
    let offsets = Page::of(&broker).matching(&format!("current_offset{{{g},topic=\"wide\""));
    assert_eq!(offsets, [3.0; PARTITIONS as usize]);

    let members = format!("kafka_consumergroup_members{{{g}}}");
    assert_eq!(http::metric(&broker, &members), 0.0);
    assert_eq!(client.call(3, &join(600_000)).unwrap().error_code, 0);
    assert_eq!(http::metric(&broker, &members), 1.0);

    client.ask(&DeleteGroupsRequest::default().with_groups_names(vec![GroupId("i".into())]));
    client.delete(&narrow);
    let page = Page::of(&broker);
    assert_eq!([page.matching(r#"consumergroup="i""#), page.matching("narrow")], [[0.0; 0]; 2]);
    assert_eq!(page.matching("kafka_consumergroup_current_offset").len(), PARTITIONS as usize);
}
