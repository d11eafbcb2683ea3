//! glommio's traps, each held shut by a test.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::mpsc as blocking;
use std::time::{Duration, Instant};
use std::{fs, thread};

use futures_lite::future::{poll_once, yield_now};
use skidway_broker::runtime::{Executor, block_on, usage, yield_if_needed};
use skidway_storage::disk::{Access, BLOCK_BYTES, Disk, Mode, Uring};
use tempfile::TempDir;
use tokio::sync::{mpsc, oneshot};

const PATIENCE: Duration = Duration::from_secs(60);

/// What an executor leaves allocated after `work`, beyond what one that did nothing leaves.
fn bytes_leaked(work: impl AsyncFnOnce(Executor)) -> i64 {
    let idle = || allocation_counter::measure(|| block_on(None, async |_| ()).unwrap());
    idle();
    let busy = allocation_counter::measure(|| block_on(None, work).unwrap());
    busy.bytes_current - idle().bytes_current
}

#[test]
fn cores_that_share_a_cpu_never_sleep_with_work_to_do() {
    let cpu = rustix::thread::sched_getcpu();
    let (finished, outcomes) = blocking::channel();
    for _ in 0..4 {
        let (pings, mut pinged) = mpsc::unbounded_channel::<blocking::Sender<()>>();
        thread::spawn(move || {
            block_on(Some(cpu), async |executor| {
                while let Some(pong) = pinged.recv().await {
                    executor.spawn(async move {
                        // Long enough for the kernel to give the CPU to another core.
                        (0..20_000).for_each(|spin| _ = std::hint::black_box(spin));
                        yield_if_needed().await;
                        pong.send(()).unwrap();
                    });
                }
            })
        });
        let finished = finished.clone();
        thread::spawn(move || {
            let (pong, ponged) = blocking::channel();
            let answered = (0..3000).all(|_| {
                pings.send(pong.clone()).unwrap();
                ponged.recv_timeout(PATIENCE).is_ok()
            });
            finished.send(answered).unwrap();
        });
    }
    assert_eq!(outcomes.iter().take(4).collect::<Vec<_>>(), [true; 4]);
}

#[test]
fn a_task_that_has_used_its_slice_lets_events_in() {
    let run = block_on(None, async |executor| {
        for _ in 0..200 {
            let (event, arrived) = oneshot::channel::<()>();
            let is_seen = Rc::new(Cell::new(false));
            let seer = is_seen.clone();
            executor.spawn(async move { seer.set(arrived.await.is_ok()) });
            yield_now().await;
            yield_if_needed().await;

            // A wake-up from another thread is delivered only when the executor polls.
            thread::spawn(|| event.send(()).unwrap()).join().unwrap();
            for _ in 0..2 {
                let began = Instant::now();
                while began.elapsed() < Duration::from_millis(1) {}
                yield_if_needed().await;
            }
            assert!(is_seen.get());
        }
    });
    run.unwrap();
}

#[test]
fn a_spawned_task_does_not_run_inside_its_caller() {
    let ran_at_once = block_on(None, async |executor| {
        let (started, mut has_started) = oneshot::channel();
        executor.spawn(async { started.send(()).unwrap() });
        let ran_at_once = has_started.try_recv().is_ok();
        has_started.await.unwrap();
        ran_at_once
    });
    assert!(!ran_at_once.unwrap());
}

#[test]
fn tasks_that_end_leave_no_memory_behind() {
    let leaked = bytes_leaked(async |executor| {
        for _ in 0..10_000 {
            let (done, is_done) = oneshot::channel();
            executor.spawn(async { done.send(()).unwrap() });
            is_done.await.unwrap();
        }
    });
    assert!(leaked < 10_000, "{leaked} bytes");
}

#[test]
fn a_sleep_takes_no_more_memory_for_being_polled_or_dropped() {
    let usage = allocation_counter::measure(|| {
        let run = block_on(None, async |executor| {
            let mut long = pin!(executor.sleep(Duration::from_secs(3600)));
            for sooner in 0..50_000 {
                assert!(poll_once(&mut long).await.is_none());
                let deadline = Duration::from_secs(3000) - Duration::from_millis(10 * sooner);
                assert!(poll_once(executor.sleep(deadline)).await.is_none());
                yield_now().await;
            }
        });
        run.unwrap();
    });
    assert!(usage.bytes_max < 1 << 20, "{} bytes", usage.bytes_max);
}

#[test]
fn a_direct_read_gives_exactly_the_bytes_of_any_range() {
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = dir.path().join("file");
    for size in [0, 1, BLOCK_BYTES, 5000] {
        let contents: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
        fs::write(&path, &contents).unwrap();
        let run = block_on(None, async |_| {
            let file = Uring.open(&path, Access::Direct, Mode::ReadOnly).await.unwrap();
            for (at, len) in [(0, 10), (7, 4096), (4090, 10), (4999, 100), (5000, 1), (9000, 5)] {
                let mut read = Vec::new();
                file.read(at as u64, len, &mut read).await.unwrap();
                assert_eq!(read, contents[at.min(size)..(at + len).min(size)], "{at} of {size}");
            }
        });
        run.unwrap();
    }
}

#[test]
fn a_direct_file_bypasses_the_page_cache() {
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run = block_on(None, async |_| {
        let file =
            Uring.open(&dir.path().join("file"), Access::Direct, Mode::Create).await.unwrap();
        let block = [&[1; BLOCK_BYTES][..]];
        assert_eq!(file.write(0, &block).await.unwrap(), BLOCK_BYTES);
        // Only O_DIRECT cares where a write starts.
        assert_eq!(
            file.write(1, &block).await.unwrap_err().kind(),
            std::io::ErrorKind::InvalidInput
        );
    });
    run.unwrap();
}

#[test]
fn reserved_space_is_unwritten_until_anything_is_written_to_it() {
    const BLOCK: u64 = BLOCK_BYTES as u64;
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let run = block_on(None, async |_| {
        for access in [Access::Direct, Access::Buffered] {
            let path = dir.path().join(format!("{access:?}"));
            let file = Uring.open(&path, access, Mode::Create).await.unwrap();
            file.allocate(64 * BLOCK).await.unwrap();
            assert!(file.is_unwritten_from(0).await.unwrap());
            file.write(40 * BLOCK, &[&[1; BLOCK_BYTES]]).await.unwrap();
            for (block, is_unwritten) in [(0, false), (40, false), (41, true), (100, true)] {
                let found = file.is_unwritten_from(block * BLOCK).await.unwrap();
                assert_eq!(found, is_unwritten, "from block {block} of {path:?}");
            }
        }
    });
    run.unwrap();
}

#[test]
fn a_task_that_holds_the_core_is_a_stall_and_a_sleep_is_not_busy_time() {
    const HELD: Duration = Duration::from_millis(60);
    let run = block_on(None, async |executor| {
        let began = Instant::now();
        executor.spawn(async { thread::sleep(HELD) });
        executor.sleep(HELD).await;
        let held = usage();
        executor.sleep(10 * HELD).await;
        (held, usage().busy, began.elapsed())
    });
    let (held, busy, elapsed) = run.unwrap();
    assert!(held.stalls >= 1 && held.stalled >= HELD / 2 && held.busy >= HELD, "{held:?}");
    assert!(busy < elapsed - HELD, "busy for {busy:?} of {elapsed:?}");
}
