//! Format 1, spelled out. A change that fails this test cannot read existing directories.

use std::fs;

use serde_json::{Value, json};
use skidway_cluster::{NodeId, Partition};
use skidway_quorum::Quorum;

use crate::files::*;
use crate::node::*;

fn uuid(n: u8) -> String {
    format!("00000000-0000-0000-0000-{n:012}")
}

fn entry_id(index: u64) -> Value {
    json!({"term": 1, "leader": 1, "index": index})
}

fn partition(epoch: i32) -> Value {
    json!({"replicas": [1], "isr": [1], "leader": 1, "leader_epoch": epoch, "partition_epoch": 9})
}

fn topic_created(name: &str, id: u8) -> Value {
    json!({"topic_created": {
        "name": name, "id": uuid(id), "settings": {"flush.ms": "5"}, "partitions": [partition(0)],
    }})
}

#[test]
fn a_directory_in_format_1_is_read() {
    let membership = json!({"voters": [[1]], "learners": []});
    let snapshot = json!({
        "last_entry": entry_id(4),
        "membership_entry": entry_id(0),
        "membership": membership,
        "image": {"version": 20, "records": [
            {"cluster_formed": uuid(1)},
            {"broker_registered": {
                "id": 1, "epoch": 3, "rack": "east",
                "endpoints": {"PLAINTEXT": {"host": "localhost", "port": 9092}},
            }},
            topic_created("kept", 2),
            topic_created("deleted", 3),
            {"removal_ordered": {"broker": 1, "topic": uuid(4)}},
        ]},
    });
    let singletons = [
        ("vote", json!({"term": 1, "node": 1, "committed": true})),
        ("purged", entry_id(4)),
        ("snapshot", snapshot),
    ];
    let payloads = [
        json!("blank"),
        json!({"membership": membership}),
        json!({"records": [
            {"partitions_changed": {"topic": uuid(2), "partitions": [[0, partition(7)]]}},
            {"topic_deleted": uuid(3)},
            {"removal_ordered": {"broker": 1, "topic": uuid(3)}},
            {"removal_finished": {"broker": 1, "topic": uuid(4)}},
            {"producer_ids_allocated": {"next": 5000}},
        ]}),
    ];

    let dir = scratch();
    fs::create_dir(file(&dir, "")).unwrap();
    fs::write(file(&dir, IDENTITY), r#"{"format":1,"node_id":1}"#).unwrap();
    let database = redb::Database::create(file(&dir, DATABASE)).unwrap();
    let transaction = database.begin_write().unwrap();
    for (key, value) in singletons {
        let value = value.to_string();
        transaction.open_table(SINGLETONS).unwrap().insert(key, value.as_bytes()).unwrap();
    }
    for (index, payload) in (5..).zip(payloads) {
        let entry = json!({"id": entry_id(index), "payload": payload}).to_string();
        transaction.open_table(LOG).unwrap().insert(index, entry.as_bytes()).unwrap();
    }
    transaction.commit().unwrap();
    drop(database);

    let image = Quorum::start(options(&dir)).unwrap().image();
    assert_eq!(image.version(), 25);
    assert_eq!(image.cluster_id().unwrap().0.to_string(), uuid(1));
    assert_eq!(image.next_producer_id(), 5000);
    assert_eq!(Vec::from_iter(image.deleted_topics(NODE).map(|id| id.0.to_string())), [uuid(3)]);

    let broker = image.broker(NODE).unwrap();
    assert_eq!((broker.epoch, broker.rack.as_deref()), (3, Some("east")));
    assert_eq!(broker.endpoints["PLAINTEXT"].port, 9092);

    let [topic] = Vec::from_iter(image.topics())[..] else { panic!("one topic is left") };
    assert_eq!((&*topic.name, &*topic.settings["flush.ms"]), ("kept", "5"));
    let expected = Partition {
        replicas: vec![NodeId(1)],
        isr: vec![NodeId(1)],
        leader: Some(NodeId(1)),
        leader_epoch: 7,
        partition_epoch: 9,
        ..Partition::default()
    };
    assert_eq!(topic.partitions, [expected]);
}
