//! The broker as a process: where its threads run, and how it stops.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity};
use skidway_client::{DEFAULT_TIMEOUT, request, wire};

use crate::fetch::with_partition_max_bytes;
use crate::rig::{KIB, MIB, procfs, setup, start};

fn cpus_of(thread: Option<Pid>) -> Vec<usize> {
    let allowed = sched_getaffinity(thread).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect()
}

#[test]
fn each_core_is_pinned_to_the_next_allowed_cpu() {
    let broker = setup().cores(3).start();
    for (core, cpu) in (0..3).zip(cpus_of(None).into_iter().cycle()) {
        // The executor's helper for blocking calls has the same name, and is not pinned.
        let threads = procfs::threads_named(&broker, &format!("core-{core}"));
        let sets: Vec<_> = threads.into_iter().map(|thread| cpus_of(Some(thread))).collect();
        assert!(sets.contains(&vec![cpu]), "the threads of core {core} may run on {sets:?}");
    }
}

#[test]
fn sigterm_does_not_wait_for_a_consumer_that_keeps_reading_slowly() {
    let (broker, mut client) = start(setup().cores(1).set("skidway.memory.bytes", 512 * MIB));
    let topic = client.create("backlog", 1, &[]);
    client.fill(&topic, 0, 24, 1000 * KIB);
    let fetch = with_partition_max_bytes(request::fetch(&topic, [(0, 0)]), 24 * MIB);

    let mut consumer = TcpStream::connect(broker.address()).unwrap();
    consumer.set_read_timeout(Some(DEFAULT_TIMEOUT)).unwrap();
    consumer.write_all(&wire::encode(1, 12, &fetch).unwrap()).unwrap();
    let mut prefix = [0; 4];
    consumer.read_exact(&mut prefix).unwrap();
    let announced = i32::from_be_bytes(prefix) as usize;
    assert!(announced > 20 * MIB, "a reply of {announced} bytes");

    let stopping = thread::spawn(move || broker.terminate());
    let mut received = 0;
    // Never a stall, and yet half a minute for the whole reply.
    while let Ok(count @ 1..) = consumer.read(&mut [0; 16 * KIB]) {
        received += count;
        if !stopping.is_finished() {
            thread::sleep(Duration::from_millis(20));
        }
    }
    stopping.join().unwrap();
    assert!(received < announced, "the broker stayed until the whole reply was read");
}

/// The allocator takes one before `main`.
#[test]
fn an_idle_broker_has_at_most_one_huge_page() {
    let broker = setup().start();
    let sizes = fs::read_to_string(format!("/proc/{}/smaps_rollup", broker.pid())).unwrap();
    let huge = sizes.lines().find_map(|line| line.strip_prefix("AnonHugePages:"));
    assert!(matches!(huge.map(str::trim), Some("0 kB" | "2048 kB")), "{huge:?}");
}
