//! One short life, broken at each point in turn.

use crate::machine::root;
use crate::random::World;

const SEED: u64 = 3;
const OPERATIONS: usize = 4;

#[test]
fn a_power_cut_at_any_step_loses_nothing_acknowledged() {
    for steps in 0.. {
        println!("cutting power after {steps} steps");
        let mut world = World::new(SEED);
        let has_ended = world.live(OPERATIONS, steps).is_some();
        world.cut_power();
        world.check_survivors();
        if has_ended {
            assert!(steps > 200);
            return;
        }
    }
}

/// Later syncs succeed, so acknowledging anything after the fault would show as a loss.
#[test]
fn a_failure_of_any_call_loses_nothing_and_spares_the_other_directory() {
    let mut failures = 0;
    for calls in 0.. {
        println!("failing the call after {calls}");
        let mut world = World::new(SEED);
        world.machine.disk.fail_after(&root(0), calls);
        let outcomes = world.live(OPERATIONS, u64::MAX).unwrap();
        if world.machine.disk.cancel_fault() {
            break;
        }
        failures += usize::from(outcomes[0].is_err());
        outcomes[1].as_ref().unwrap();
        world.cut_power();
        world.check_survivors();
    }
    assert!(failures > 100);
}
