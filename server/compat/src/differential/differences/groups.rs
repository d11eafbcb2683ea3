//! In classic groups and offsets.

differences! {
    "The first FindCoordinator" {
        "coordinators::own_broker", "the first to look for a transaction's coordinator": "15" => "0";
        "coordinators::own_broker", "the first to look for a coordinator": "CoordinatorNotAvailable" => "node_id: 1";
    }
    "A new member's id with an instance id" {
        "join_group::rejoining_alone", "Invited an instance id": "UnknownServerError" => "UnknownMemberId";
    }
    "A static member's restart in a full group" {
        "coordinators::own_broker", "a takeover in a full group": "GroupMaxSizeReached" => "{member_id: <b2>, generation_id: 2";
    }
    "Repeats in OffsetFetch or DescribeGroups" {
        "commits::repeats", "fetching a partition twice": "[{committed_offset: 6}, {committed_offset: 6}]" => "[{committed_offset: 6}]";
        "commits::repeats", "fetching a topic twice": "[{committed_offset: 6}, {partition_index: 1" => "[{partition_index: 1";
        "commits::several_groups", "a group twice": "}, {group_id: \"g0\"" => "{groups: [{group_id: \"g0\", topics: [{name: \"t\", partitions: [{}]}]}]}";
        "group_admin::describing", "repeats": "}, {group_id: \"Empty\"" => "[{group_id: \"Empty\", group_state: \"Empty\", protocol_type: \"consumer\"}, {group_id: \"Missing\"";
    }
    "OffsetDelete during a rebalance" {
        "group_admin::subscribed_offsets", "a reader of the other is joining": "\"u\" and {}" => "\"u\" and {error_code: GroupSubscribedToTopic}";
        "group_admin::subscribed_offsets", "it has left": "\"u\" and {error_code: GroupSubscribedToTopic}" => "\"u\" and {}";
    }
    "An offset's record" {
        "offsets_topic::offset_records", "a commit":
            r#"\00\01\00\1e~g\00\1e~t\00\00\00\01 = \00\04\00\00\00\00\00\00\00\05\00\00\00\03\02m<now>\01\00\10<id of "t">)]"# =>
            r#"[(<now> \00\01\00\1e~g\00\1e~t\00\00\00\01 = \00\03\00\00\00\00\00\00\00\05\00\00\00\03\00\01m<now>, header topic.id: <id of "t">)]"#;
        "offsets_topic::offset_records", "a commit with its own retention":
            r"= \00\01\00\00\00\00\00\00\00\05\00\01m<now><now>)]" =>
            r#"= \00\01\00\00\00\00\00\00\00\05\00\01m<now><now>, header topic.id: <id of "t">)]"#;
    }
}
