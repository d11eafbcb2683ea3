use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

/// A letter for each broker's rack, from broker 0.
fn in_racks(racks: &str) -> Brokers {
    let broker = |rack: char| Broker { rack: Some(rack.into()), role: Role::Open };
    (0..).zip(racks.chars().map(broker)).collect()
}

/// Topics whose replicas go round the first `brokers`.
fn striped(topics: usize, partitions: i32, factor: i32, brokers: i32) -> Layout {
    let names = (0..topics).flat_map(|topic| {
        (0..partitions).map(move |index| TopicPartition::new(&format!("t{topic}"), index))
    });
    names.zip(0..).map(|(name, n)| (name, (n..n + factor).map(|n| n % brokers).collect())).collect()
}

/// Lopsided layouts in up to `racks` racks, where any broker's replicas have somewhere to go.
fn for_each_cluster(racks: u8, check: impl Fn(&mut Rng, Brokers, Layout)) {
    for seed in 0..400 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(2..9);
        let brokers =
            in_racks(&String::from_iter((0..count).map(|_| char::from(b'a' + rng.u8(..racks)))));
        let mut layout = Layout::new();
        for topic in 0..rng.u8(..6) {
            let factor = rng.usize(1..count.min(5));
            let mut used = Vec::from_iter(0..rng.usize(factor..=count) as i32);
            for index in 0..rng.i32(1..15) {
                rng.shuffle(&mut used);
                layout
                    .insert(TopicPartition::new(&topic.to_string(), index), used[..factor].into());
            }
        }
        check(rng, brokers, layout);
    }
}

fn loads(brokers: &Brokers, layout: &Layout) -> Vec<usize> {
    let load = |id| layout.values().filter(|replicas| replicas.contains(id)).count();
    open(brokers).iter().map(load).collect()
}

fn leaderships(brokers: &Brokers, layout: &Layout) -> Vec<usize> {
    open(brokers).iter().map(|&id| layout.values().filter(|it| it[0] == id).count()).collect()
}

fn copies(before: &Layout, after: &Layout) -> usize {
    let added =
        |(name, new): (_, &Vec<_>)| new.iter().filter(|id| !before[name].contains(id)).count();
    after.iter().map(added).sum()
}

fn racks_of<'a>(brokers: &Brokers, replicas: impl IntoIterator<Item = &'a i32>) -> usize {
    BTreeSet::from_iter(replicas.into_iter().map(|id| &brokers[id].rack)).len()
}

fn assert_sound(brokers: &Brokers, before: &Layout, after: &Layout) {
    assert!(before.keys().eq(after.keys()));
    for (old, new) in before.values().zip(after.values()) {
        assert_eq!((new.len(), BTreeSet::from_iter(new).len()), (old.len(), old.len()));
        for (id, broker) in brokers {
            match broker.role {
                Role::Open => {}
                Role::Closed => assert_eq!(old.contains(id), new.contains(id)),
                Role::Leaving => assert!(!new.contains(id)),
            }
        }
    }
}

#[test]
fn without_racks_a_rebalance_is_even_and_copies_the_fewest_replicas_possible() {
    for_each_cluster(1, |_, brokers, layout| {
        let planned = rebalance(&brokers, &layout).unwrap();
        assert_sound(&brokers, &layout, &planned);

        let (mut before, mut after) = (loads(&brokers, &layout), loads(&brokers, &planned));
        before.sort_unstable();
        after.sort_unstable();
        assert!(after[after.len() - 1] - after[0] <= 1, "{after:?}");
        let least: usize = after.iter().zip(before).map(|(new, old)| new.saturating_sub(old)).sum();
        assert_eq!(copies(&layout, &planned), least);
    });
}

#[test]
fn a_rebalance_spreads_every_partition_over_the_racks_and_a_second_changes_nothing() {
    for_each_cluster(4, |rng, mut brokers, layout| {
        if rng.bool() {
            brokers.get_mut(&0).unwrap().role = Role::Leaving;
        }
        let planned = rebalance(&brokers, &layout).unwrap();
        assert_sound(&brokers, &layout, &planned);
        for replicas in planned.values() {
            let most = racks_of(&brokers, &open(&brokers)).min(replicas.len());
            assert_eq!(racks_of(&brokers, replicas), most, "{replicas:?}");
        }
        let loads = Vec::from_iter(open(&brokers).into_iter().zip(loads(&brokers, &planned)));
        for ((a, of_a), (b, of_b)) in loads.iter().flat_map(|a| loads.iter().map(move |b| (a, b))) {
            assert!(brokers[a].rack != brokers[b].rack || of_a.abs_diff(*of_b) <= 1, "{loads:?}");
        }
        assert_eq!(rebalance(&brokers, &planned), Ok(planned));
    });
}

#[test]
fn a_drain_copies_only_the_brokers_replicas_and_keeps_their_spread_where_it_can() {
    for_each_cluster(3, |rng, mut brokers, layout| {
        let leaving = rng.i32(0..brokers.len() as i32);
        let held = loads(&brokers, &layout)[leaving as usize];
        brokers.get_mut(&leaving).unwrap().role = Role::Leaving;
        let planned = drain(&brokers, &layout).unwrap();
        assert_sound(&brokers, &layout, &planned);

        assert_eq!(copies(&layout, &planned), held);
        for (old, new) in layout.values().zip(planned.values()) {
            assert!(old == new || old.contains(&leaving));
            assert!(old[0] == new[0] || old[0] == leaving);
            let kept = racks_of(&brokers, old).min(racks_of(&brokers, &open(&brokers)));
            assert!(racks_of(&brokers, new) >= kept, "{old:?} to {new:?}");
        }
    });
}

#[test]
fn a_closed_broker_neither_gives_nor_takes() {
    for_each_cluster(3, |rng, mut brokers, layout| {
        brokers.get_mut(&rng.i32(0..2)).unwrap().role = Role::Closed;
        assert_sound(&brokers, &layout, &rebalance(&brokers, &layout).unwrap());
    });
}

#[test]
fn a_new_broker_gets_its_share_of_every_topic_and_of_the_leaders() {
    let (brokers, layout) = (in_racks("aaaa"), striped(10, 12, 3, 3));
    let planned = rebalance(&brokers, &layout).unwrap();
    assert_eq!(loads(&brokers, &planned), [90; 4]);
    assert_eq!(leaderships(&brokers, &planned), [30; 4]);
    let planned = Vec::from_iter(planned.values());
    for topic in planned.chunks(12) {
        assert_eq!(topic.iter().filter(|replicas| replicas.contains(&3)).count(), 9);
    }
}

#[test]
fn leadership_passes_through_a_third_broker_if_it_must() {
    let lists = [[0, 1], [0, 1], [1, 2]].map(Vec::from);
    let mut reordered = lists.clone();
    leaders::even_out(&in_racks("aaa"), &mut reordered, |_| true);
    assert_eq!(reordered, [[1, 0], [0, 1], [2, 1]]);
}

#[test]
fn a_drain_with_nowhere_to_go_is_refused() {
    let mut brokers = in_racks("aaaa");
    brokers.get_mut(&1).unwrap().role = Role::Leaving;
    brokers.get_mut(&3).unwrap().role = Role::Closed;
    let refusal = NoRoom { partition: TopicPartition::new("t0", 0), broker: 1 };
    assert_eq!(drain(&brokers, &striped(1, 2, 3, 3)), Err(refusal));
}

#[test]
fn a_large_cluster_doubles() {
    let (brokers, layout) = (in_racks(&"abc".repeat(4)), striped(200, 120, 3, 6));
    let planned = rebalance(&brokers, &layout).unwrap();
    assert_eq!((copies(&layout, &planned), loads(&brokers, &planned)), (36_000, vec![6_000; 12]));
    assert_eq!(leaderships(&brokers, &planned), [2_000; 12]);
}
