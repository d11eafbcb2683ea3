//! The accounting, on a clock that the tests move.

use fastrand::Rng;
use skidway_cluster::quota::{Alteration, Entity};
use skidway_cluster::{AlterQuotas, Command, Image};

use super::*;

const BURST: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

fn quota(entity: &[(&str, Option<&str>)], key: Key, value: f64) -> Quotas {
    let entity = Entity::parse(entity.iter().copied()).unwrap();
    let alterations = vec![Alteration::new(entity, [(key.name(), Some(value))]).unwrap()];
    let decision = AlterQuotas { alterations, validate_only: false }.decide(&Image::default());
    Image::default().replay(&decision.records).unwrap().quotas().clone()
}

fn meter_in(meters: &Meters, quotas: &Quotas, who: (&str, &str), now: Instant) -> Meter {
    meters.for_client(quotas, Key::ProducerByteRate, who.0, who.1, now).unwrap()
}

#[test]
fn the_throttle_time_is_how_long_the_excess_takes_to_pay_for() {
    let now = Instant::now();
    let meter = Meters::new(BURST).apart(1000, now);
    assert_eq!(meter.delay(meter.charge(10_000, now).1, now), Duration::ZERO);
    let (_, mark) = meter.charge(2500, now);
    assert_eq!(meter.delay(mark, now), Duration::from_millis(2500));
    assert_eq!(meter.delay(mark, now + 2 * SECOND), Duration::from_millis(500));
    assert_eq!(meter.credit(SECOND, now + 2 * SECOND), 500);
    assert_eq!(meter.credit(SECOND, now + 1000 * SECOND), 10_000);
}

#[test]
fn greedy_connections_get_their_quota_and_no_more_over_any_stretch_of_time() {
    let chosen = std::env::var("SKIDWAY_SEED").ok().map(|seed| seed.parse().unwrap());
    for seed in chosen.map_or(0..100, |seed: u64| seed..seed + 1) {
        let (mut rng, start) = (Rng::with_seed(seed), Instant::now());
        let (rate, largest) = (rng.u64(1..10_000_000), rng.u64(1..5_000_000));
        let meter = Meters::new(BURST).apart(rate, start);
        let pause = rng.bool().then(|| Duration::from_secs(30 * largest / rate + 30));

        // Each connection asks again as soon as it is let in, but may first fall quiet.
        let mut asks_at = vec![start; rng.usize(1..50)];
        let mut admitted = Vec::new();
        for _ in 0..200 {
            let next = asks_at.iter_mut().min().unwrap();
            let size = rng.u64(1..=largest);
            *next += meter.delay(meter.charge(size, *next).0, *next);
            admitted.push(((*next - start).as_secs_f64(), size));
            *next += pause.filter(|_| rng.u8(..10) == 0).unwrap_or_default();
        }

        let worth = |seconds: f64| rate as f64 * (BURST.as_secs_f64() + seconds);
        for (first, &(from, _)) in admitted.iter().enumerate() {
            let mut before_last = 0.0;
            for &(at, size) in &admitted[first..] {
                assert!(before_last <= worth(at - from) * 1.0001 + 1.0, "SKIDWAY_SEED={seed}");
                before_last += size as f64;
            }
        }
        let (total, ended) = (admitted.iter().map(|it| it.1).sum::<u64>(), admitted[199].0);
        let is_used_up = ended == 0.0 || total as f64 >= worth(ended) * 0.9999;
        assert!(pause.is_some() || is_used_up, "SKIDWAY_SEED={seed}");
    }
}

#[test]
fn a_debt_is_paid_at_the_rate_now_in_force() {
    let (meters, now) = (Meters::new(BURST), Instant::now());
    let at = |rate| quota(&[("user", None)], Key::ProducerByteRate, rate);
    let slow = meter_in(&meters, &at(1.0), ("alice", "a"), now);
    let (_, mark) = slow.charge(12_000, now);
    assert_eq!(slow.delay(mark, now), 11_990 * SECOND);

    let fast = meter_in(&meters, &at(1000.0), ("alice", "b"), now);
    assert!(fast.is_same(&slow));
    assert_eq!(fast.delay(mark, now), 2 * SECOND);
    assert_eq!(fast.delay(mark, now + 2 * SECOND), Duration::ZERO);
}

#[test]
fn a_refund_shortens_the_queue_but_lets_no_waiter_jump_it() {
    let now = Instant::now();
    let meter = Meters::new(BURST).apart(100, now);
    let (_, waiter) = meter.charge(1500, now);
    meter.charge(100_000, now);
    meter.refund(100_000, now);
    assert_eq!(meter.delay(waiter, now), 5 * SECOND);
    assert_eq!(meter.mark(now), waiter);
}

#[test]
fn a_refused_connection_is_not_counted() {
    let (meters, now) = (Meters::new(BURST), Instant::now());
    let quotas = quota(&[("ip", None)], Key::ConnectionCreationRate, 2.0);
    let connect = |address: &str, now| {
        meters.for_address(&quotas, address.parse().unwrap(), now).unwrap().try_charge(1, now)
    };
    assert_eq!((0..100).filter(|_| connect("10.0.0.1", now).is_ok()).count(), 20);
    assert_eq!(connect("::ffff:10.0.0.1", now), Err(SECOND / 2));
    assert_eq!(connect("10.0.0.2", now), Ok(()));
    assert_eq!(connect("10.0.0.1", now + SECOND / 2), Ok(()));
}

#[test]
fn the_smallest_and_largest_quotas_are_accounted_for() {
    let now = Instant::now();
    let delay = |key, value| {
        let quotas = quota(&[("user", None)], key, value);
        let meter = Meters::new(BURST).for_client(&quotas, key, "alice", "", now).unwrap();
        meter.mark(now);
        let later = now + 100 * 365 * 86_400 * SECOND;
        meter.delay(meter.charge(1 << 40, later).1, later)
    };
    assert_eq!(delay(Key::RequestPercentage, f64::MAX), Duration::ZERO);
    assert_eq!(delay(Key::ProducerByteRate, i64::MAX as f64), Duration::ZERO);
    assert_eq!(delay(Key::RequestPercentage, 5e-324), Duration::from_nanos(u64::MAX));
    assert_eq!(delay(Key::ProducerByteRate, 1e-9), Duration::from_nanos(u64::MAX));
}

#[test]
fn made_up_client_ids_take_bounded_memory_and_are_forgotten_once_paid_for() {
    let (meters, now) = (Meters::new(BURST), Instant::now());
    let quotas = quota(&[("client-id", None)], Key::ProducerByteRate, 1.0);
    let count = || meters.table.lock().unwrap().buckets.len();
    let held = meter_in(&meters, &quotas, ("alice", "held"), now);
    for id in 0..MAX_METERS + 100 {
        meter_in(&meters, &quotas, ("alice", &id.to_string()), now).charge(20, now);
    }
    assert_eq!(count(), MAX_METERS + 1);
    let latecomer = meter_in(&meters, &quotas, ("alice", "late"), now);
    assert!(latecomer.delay(latecomer.mark(now), now) > 1000 * SECOND);
    drop(latecomer);

    meter_in(&meters, &quotas, ("alice", "owing"), now + 5 * SECOND);
    assert_eq!(count(), MAX_METERS + 1);
    let later = now + 10_000 * SECOND;
    meter_in(&meters, &quotas, ("alice", "new"), later);
    assert_eq!(count(), 2);
    assert!(meter_in(&meters, &quotas, ("alice", "held"), later).is_same(&held));
}
