//! Commands on every node, while a seeded schedule stops, wipes and cuts off voters.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use futures_lite::future::block_on;
use skidway_quorum::{Quorum, Timing};

use crate::nodes::*;
use crate::single::{allocate, new_topic};

const VOTERS: [i32; 3] = [1, 2, 3];
const OBSERVER: i32 = 4;

#[derive(Default)]
struct Ledger {
    tried: usize,
    created: BTreeSet<String>,
    refused: BTreeSet<String>,
    blocks: Vec<Range<i64>>,
}

fn number(name: &str) -> Option<u64> {
    Some(env::var(name).ok()?.parse().unwrap())
}

#[test]
fn what_is_acknowledged_stays_what_is_refused_never_shows_and_no_id_is_given_twice() {
    let seed = number("SKIDWAY_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("SKIDWAY_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let mut nodes = Nodes::listing(&VOTERS);
    let (command, session) = (Duration::from_millis(700), Duration::from_secs(3600));
    nodes.timing = Timing { command, session, ..QUICK };
    nodes.start(&[1, 2, 3, OBSERVER]);
    nodes.register(OBSERVER);
    let ledger = Mutex::default();

    for _ in 0..number("SKIDWAY_ROUNDS").unwrap_or(6) {
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            for id in nodes.running() {
                let (quorum, ledger, is_over) = (nodes[id].clone(), &ledger, &is_over);
                scope.spawn(move || work(&quorum, ledger, is_over));
            }
            let _end = EndOnDrop(&is_over);
            disturb(&mut nodes, &mut rng);
        });
    }

    nodes.create(OBSERVER, "last", 1);
    let Ledger { created, refused, mut blocks, .. } = ledger.into_inner().unwrap();
    assert!(!created.is_empty());
    nodes.assert_all_have(&Vec::from_iter(created.iter().map(String::as_str).chain(["last"])));
    assert!(refused.iter().all(|name| nodes[OBSERVER].image().topic(name).is_none()));
    blocks.sort_by_key(|block| block.start);
    assert!(blocks.windows(2).all(|pair| pair[0].end <= pair[1].start));
}

struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn work(quorum: &Quorum, ledger: &Mutex<Ledger>, is_over: &AtomicBool) {
    let mut version = 0;
    while !is_over.load(Ordering::Relaxed) {
        let name = {
            let mut ledger = ledger.lock().unwrap();
            ledger.tried += 1;
            format!("t{}", ledger.tried)
        };
        let (outcome, block) =
            (block_on(quorum.create_topics(new_topic(&name, 1))), allocate(quorum));
        assert!(std::mem::replace(&mut version, quorum.image().version()) <= version);

        let mut ledger = ledger.lock().unwrap();
        ledger.blocks.extend(block);
        match outcome {
            Ok(committed) => {
                assert!(committed.reply[0].is_ok(), "it was carried out twice");
                assert!(committed.image.topic(&name).is_some());
                ledger.created.insert(name);
            }
            Err(error) if error.is_definite() => drop(ledger.refused.insert(name)),
            Err(_) => {}
        }
        drop(ledger);
        thread::sleep(Duration::from_millis(20));
    }
}

/// Ends with every node running, and every way open.
fn disturb(nodes: &mut Nodes, rng: &mut Rng) {
    let any = |rng: &mut Rng| VOTERS[rng.usize(..3)];
    let victim = if rng.bool() { nodes.controller() } else { any(rng) };
    let fault = rng.u8(..6);
    println!("fault {fault} on node {victim}");
    match fault {
        0 => nodes.stop(victim),
        1 => {
            nodes.stop(victim);
            nodes.wipe(victim);
        }
        2 => VOTERS.into_iter().for_each(|id| nodes.stop(id)),
        3 => nodes.isolate(victim),
        4 => (0..3).for_each(|_| nodes.cut(rng.i32(1..=OBSERVER), any(rng))),
        _ => {
            block_on(nodes[victim].hand_over());
            nodes.stop(victim);
        }
    }
    thread::sleep(Duration::from_millis(rng.u64(..1200)));
    nodes.heal();
    nodes.start(&VOTERS);
    nodes.create(OBSERVER, &format!("after-{}", rng.u64(..)), 1);
}
