use fastrand::Rng;

use super::*;

fn topic(number: u128, size: i32) -> Topic {
    (Uuid::from_u128(number), size)
}

/// Each member is a cohort of its own, so that the pools have to be found.
fn run(assignor: &str, subscriptions: &[Vec<Topic>], previous: &[Partitions]) -> Vec<Partitions> {
    let cohorts = subscriptions.iter().enumerate();
    let cohorts =
        cohorts.map(|(member, topics)| Cohort { members: vec![member], topics: topics.clone() });
    let shares = assign(assignor, &Vec::from_iter(cohorts), &Vec::from_iter(previous));

    let mut given = Vec::from_iter(shares.iter().flatten().copied());
    given.sort();
    let topics = BTreeSet::from_iter(subscriptions.iter().flatten());
    let all = topics.into_iter().flat_map(|&(id, size)| (0..size).map(move |index| (id, index)));
    assert_eq!(given, Vec::from_iter(all), "each partition is given once");
    for (share, topics) in shares.iter().zip(subscriptions) {
        assert!(share.iter().all(|partition| reads(topics, partition)));
    }
    shares
}

fn reads(topics: &[Topic], partition: &Partition) -> bool {
    topics.iter().any(|topic| topic.0 == partition.0)
}

/// Topics, and what some members had: any partitions, even ones that are gone or had twice.
fn any_start(rng: &mut Rng) -> (Vec<Topic>, Vec<Partitions>) {
    let topics = (0..rng.u128(1..8)).map(|number| topic(number, rng.i32(1..20))).collect();
    let previous = (0..rng.usize(1..12)).map(|_| {
        (0..rng.usize(..30)).map(|_| (Uuid::from_u128(rng.u128(..8)), rng.i32(-1..20))).collect()
    });
    (topics, previous.collect())
}

#[test]
fn with_any_subscriptions_no_move_would_be_fairer_and_none_is_made_for_nothing() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (topics, previous) = any_start(&mut rng);
        let some = |_| Vec::from_iter(topics.iter().copied().filter(|_| rng.u8(..3) == 0));
        let subscriptions = Vec::from_iter(previous.iter().map(some));
        run("range", &subscriptions, &previous);
        let shares = run("uniform", &subscriptions, &previous);
        for (poorer, topics) in shares.iter().zip(&subscriptions) {
            let mut spare = shares.iter().filter(|it| it.len() > poorer.len() + 1).flatten();
            assert!(!spare.any(|partition| reads(topics, partition)), "seed {seed}");
        }
        assert_eq!(run("uniform", &subscriptions, &shares), shares, "seed {seed}");
    }
}

#[test]
fn with_one_subscription_the_fewest_partitions_move() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (topics, previous) = any_start(&mut rng);
        let mut before = run("uniform", &vec![topics.clone(); previous.len()], &previous);
        before.retain(|_| rng.u8(..4) > 0);
        before.resize(before.len() + rng.usize(1..4), Partitions::new());
        rng.shuffle(&mut before);
        let after = run("uniform", &vec![topics; before.len()], &before);

        // The most is kept if the larger shares go to those that had most.
        let [mut had, mut has] =
            [&before, &after].map(|it| Vec::from_iter(it.iter().map(BTreeSet::len)));
        had.sort();
        has.sort();
        assert!(has[has.len() - 1] - has[0] <= 1, "seed {seed}");
        let most: usize = had.into_iter().zip(has).map(|(had, has)| had.min(has)).sum();
        let kept = before.iter().zip(&after).flat_map(|(old, new)| old.intersection(new));
        assert_eq!(kept.count(), most, "seed {seed}");
    }
}

#[test]
fn a_newcomer_gets_some_of_each_topic() {
    let topics = vec![topic(1, 4), topic(2, 4)];
    let mut shares = run("uniform", std::slice::from_ref(&topics), &[Partitions::new()]);
    shares.push(Partitions::new());
    let shares = run("uniform", &[topics.clone(), topics], &shares);
    assert_eq!(by_topic(&shares[1]), [1, 2].map(|number| (Uuid::from_u128(number), vec![2, 3])));
}

#[test]
fn range_gives_a_member_the_same_run_of_each_topic() {
    let topics = vec![topic(1, 5), topic(2, 5)];
    let shares = run("range", &vec![topics; 3], &vec![Partitions::new(); 3]);
    for (share, run) in shares.iter().zip([&[0, 1][..], &[2, 3], &[4]]) {
        assert_eq!(by_topic(share), [1, 2].map(|number| (Uuid::from_u128(number), run.to_vec())));
    }
}

/// Anything that took members times partitions would not finish.
#[test]
fn a_large_group_with_thousands_of_subscriptions_is_assigned() {
    let subscriptions = (0..10_000).map(|member| vec![topic(member, 2), topic(u128::MAX, 50_000)]);
    let shares = run("uniform", &Vec::from_iter(subscriptions), &vec![Partitions::new(); 10_000]);
    assert!(shares.iter().all(|share| share.len() == 7));
}
