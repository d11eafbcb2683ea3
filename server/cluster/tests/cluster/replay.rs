//! Records alone make the image: random commands, then each way of arriving at their result.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skidway_cluster::{
    AllocateProducerIds, AlterSettings, ClusterId, Command, CreatePartitions, CreateTopics,
    DeleteTopics, ForgetDeleted, FormCluster, Growth, Image, Layout, NewTopic, NodeId, Overrides,
    Owner, Record, RegisterBroker, ReplayError, SettingsChange, Topic, TopicChange, TopicId,
    TopicRef,
};
use uuid::Uuid;

use crate::controller::*;

const SEEDS: u64 = 20;
const COMMANDS: usize = 200;

/// The records of one command, and the image that they led to.
struct Step {
    records: Vec<Record>,
    image: Image,
}

fn for_each_history(check: impl Fn(&[Step], &mut Rng)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut image = Image::default();
        let step = |_| {
            let records = decide_at_random(&image, &mut rng);
            image = image.replay(&records).expect("whatever is decided can be replayed");
            Step { records, image: image.clone() }
        };
        let history = Vec::from_iter((0..COMMANDS).map(step));
        assert!(history.iter().any(|step| step.image.topics().len() > 3), "a trivial history");
        check(&history, &mut rng);
    }
}

fn decide_at_random(image: &Image, rng: &mut Rng) -> Vec<Record> {
    let (broker, count) = (rng.i32(1..=3), rng.usize(..5));
    match rng.u8(..13) {
        0 => FormCluster(ClusterId(Uuid::from_u128(rng.u128(..)))).decide(image).records,
        1 => AllocateProducerIds.decide(image).records,
        2 | 3 => RegisterBroker { clean: rng.bool(), ..register(broker) }.decide(image).records,
        4 => {
            let topics = image.deleted_topics(NodeId(broker)).filter(|_| rng.bool()).collect();
            ForgetDeleted { broker: NodeId(broker), topics }.decide(image).records
        }
        5 | 6 => {
            let topics = (0..count).map(|_| random_reference(image, rng)).collect();
            DeleteTopics { topics }.decide(image).records
        }
        7 => {
            let growth =
                |_| Growth { name: random_name(rng), count: rng.i32(0..9), assignments: None };
            CreatePartitions { topics: (0..count).map(growth).collect(), validate_only: false }
                .decide(image)
                .records
        }
        8 | 9 => {
            let changes = (0..count).map(|_| {
                let owner = match rng.u8(..4) {
                    0 => Owner::Broker(rng.bool().then_some(NodeId(broker))),
                    _ => Owner::Topic(random_name(rng)),
                };
                let from = owner.settings(image).cloned().unwrap_or_default();
                SettingsChange { owner, from, to: random_topic(rng).settings }
            });
            AlterSettings { changes: changes.collect(), validate_only: false }.decide(image).records
        }
        _ => {
            let topics = (0..count).map(|_| random_topic(rng)).collect();
            CreateTopics { topics, validate_only: rng.u8(..8) == 0 }.decide(image).records
        }
    }
}

/// From so few that names often repeat, collide or are illegal.
fn random_name(rng: &mut Rng) -> String {
    (0..2).map(|_| rng.choice(['a', 'b', 'c', '.', '_']).unwrap()).collect()
}

fn random_reference(image: &Image, rng: &mut Rng) -> TopicRef {
    match rng.choice(image.topics()) {
        Some(topic) if rng.bool() => TopicRef::Id(topic.id),
        _ => TopicRef::Name(random_name(rng)),
    }
}

fn random_topic(rng: &mut Rng) -> NewTopic {
    let layout = if rng.bool() {
        counts(rng.i32(0..6), rng.i16(1..=3))
    } else {
        Layout::Assigned((0..rng.i32(1..3)).map(|n| (n, nodes(&[rng.i32(1..=4)]))).collect())
    };
    NewTopic {
        name: random_name(rng),
        id: TopicId(Uuid::from_u128(rng.u128(..))),
        layout,
        settings: (0..rng.u8(..3)).map(|n| (n.to_string(), rng.char(..).into())).collect(),
    }
}

fn stored<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

fn records_of(steps: &[Step]) -> Vec<Record> {
    steps.iter().flat_map(|step| &step.records).map(stored).collect()
}

#[test]
fn replaying_the_stored_records_gives_the_same_image() {
    for_each_history(|history, rng| {
        let steps = &history[..rng.usize(1..=history.len())];
        let records = records_of(steps);
        let image = Image::default().replay(&records).unwrap();

        assert_eq!(image, steps.last().unwrap().image);
        assert_eq!(image.version(), records.len() as u64);
    });
}

#[test]
fn a_stored_snapshot_and_the_records_after_it_give_the_same_image() {
    for_each_history(|history, rng| {
        for _ in 0..5 {
            let cut = rng.usize(..history.len());
            let snapshot = stored(&history[cut].image.snapshot());
            let restored = Image::restore(&snapshot).unwrap();
            assert_eq!(restored, history[cut].image);
            assert_eq!(
                restored.weight(),
                snapshot.records.iter().map(Record::weight).sum::<usize>()
            );

            let latest = restored.replay(&records_of(&history[cut + 1..])).unwrap();
            assert_eq!(latest, history.last().unwrap().image);
        }
    });
}

#[test]
fn the_changes_in_order_take_a_reader_from_one_image_to_any_later_one() {
    fn by_name(image: &Image) -> BTreeMap<&str, &Arc<Topic>> {
        image.topics().map(|topic| (&*topic.name, topic)).collect()
    }
    for_each_history(|history, rng| {
        for (position, Step { image: earlier, .. }) in history.iter().enumerate() {
            let later = &history[rng.usize(position..history.len())].image;
            let mut topics = by_name(earlier);
            for change in later.changes_since(earlier) {
                match change {
                    TopicChange::Removed(old) => assert_eq!(topics.remove(&*old.name), Some(old)),
                    TopicChange::Added(new) => assert_eq!(topics.insert(&new.name, new), None),
                    TopicChange::Changed { old, new } => {
                        assert_ne!(old, new);
                        assert_eq!(topics.insert(&new.name, new), Some(old));
                    }
                }
            }
            assert_eq!(topics, by_name(later));
        }
    });
}

#[test]
fn a_record_that_cannot_follow_is_an_error() {
    let mut controller = Controller::with_brokers(1);
    let cluster = controller.run(FormCluster(ClusterId(Uuid::max())));
    controller.run(AllocateProducerIds);
    let id = controller.add(topic("a.b"));
    let existing = Topic::clone(controller.image.topic("a.b").unwrap());
    let other = TopicId(Uuid::max());
    let created = |name: &str, id| {
        Record::TopicCreated(Arc::new(Topic { name: name.into(), id, ..existing.clone() }))
    };
    let changed = |topic, index| Record::PartitionsChanged {
        topic,
        partitions: vec![(index, existing.partitions[0].clone())],
    };

    for (record, error) in [
        (Record::ClusterFormed(cluster), ReplayError::FormedTwice(cluster)),
        (created("free", id), ReplayError::TopicTaken(id)),
        (created("a_b", other), ReplayError::TopicTaken(other)),
        (changed(other, 0), ReplayError::UnknownTopic(other)),
        (changed(id, 1), ReplayError::UnknownPartition(id, 1)),
        (
            Record::PartitionsAdded { topic: other, partitions: vec![] },
            ReplayError::UnknownTopic(other),
        ),
        (
            Record::TopicSettingsChanged { topic: other, settings: Overrides::new() },
            ReplayError::UnknownTopic(other),
        ),
        (Record::TopicDeleted(other), ReplayError::UnknownTopic(other)),
        (Record::ProducerIdsAllocated { next: 999 }, ReplayError::ProducerIdsReused(999)),
    ] {
        assert_eq!(controller.image.replay(&[record]), Err(error));
    }
}
