//! Whatever has become of a log directory's files, a start ends, and serves only what was written.
//!
//! A log is written on the simulated disk (`history`), its files are damaged (`damage`), and it is
//! started again (`machine`) and read (`audit`).

mod audit;
mod damage;
mod history;
mod machine;

use skidway_storage::inspect;
use skidway_storage::sim::Simulation;

use self::audit::Audit;
use self::damage::Harm;
use self::history::History;
use self::machine::{Machine, root};
use crate::Outcome;
use crate::input::Input;

/// Far more disk calls and timers than any part of a run needs.
const MAX_STEPS: u64 = 50_000;

pub fn recovery(bytes: &[u8]) -> Outcome {
    let input = &mut Input::new(bytes);
    let sim = &mut Simulation::new(input.byte().into());
    let machine = Machine::new(sim, input.one_in(3));
    let history = History::write(input, sim, &machine);
    let harm = damage::inflict(input, sim);

    let disk = sim.disk();
    run(sim, async move { inspect(disk, root(), |_| ()).await }).expect("the directory is there");
    let running = match machine.start(sim) {
        Ok(running) => running,
        Err(error) => {
            assert!(harm > Harm::Rebuildable, "{error}");
            return Outcome::Refused;
        }
    };
    let audit = Audit { history, harm, is_compacted: machine.is_compacted() };
    run(sim, async move { audit.check(running).await });
    Outcome::Accepted
}

fn run<T: 'static>(sim: &mut Simulation, task: impl Future<Output = T> + 'static) -> T {
    sim.run_for(MAX_STEPS, task).expect("the task hangs")
}
