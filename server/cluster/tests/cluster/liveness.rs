//! When a broker is taken for dead, and for alive again.

use skidway_cluster::{Liveness, NodeId, SETTLING_MS, Standing};

use crate::controller::*;

const SESSION_MS: u64 = 1_000;
const BEAT_MS: u64 = 100;

struct Watch {
    controller: Controller,
    liveness: Liveness,
    now_ms: u64,
}

impl Watch {
    /// A controller that takes office at 10 s, over brokers 1 to 3.
    fn new(former: Option<(NodeId, u64)>) -> Self {
        let (controller, now_ms) = (Controller::with_brokers(3), 10_000);
        let mut watch =
            Self { controller, liveness: Liveness::new(now_ms, SESSION_MS, former), now_ms };
        assert_eq!(watch.liveness.poll(&watch.controller.image, now_ms), []);
        watch
    }

    /// Lets time pass while these brokers beat. Gives each change, with how long it took.
    fn pass(&mut self, ms: u64, beating: &[i32]) -> Vec<(u64, i32, Standing)> {
        let mut changes = Vec::new();
        for elapsed_ms in (1..=ms / BEAT_MS).map(|beats| beats * BEAT_MS) {
            self.now_ms += BEAT_MS;
            for id in nodes(beating) {
                let epoch = self.controller.image.broker(id).unwrap().epoch;
                self.liveness.heartbeat(id, epoch, self.now_ms);
            }
            for command in self.liveness.poll(&self.controller.image, self.now_ms) {
                changes.push((elapsed_ms, command.broker.0, command.standing));
                self.controller.run(command);
            }
        }
        changes
    }
}

#[test]
fn a_broker_is_fenced_after_a_session_of_silence_and_unfenced_at_its_next_heartbeat() {
    let mut watch = Watch::new(None);
    assert_eq!(watch.pass(5_000, &[1, 2, 3]), []);
    assert_eq!(watch.pass(5_000, &[1, 2]), [(SESSION_MS, 3, Standing::Fenced)]);
    assert_eq!(watch.pass(5_000, &[1, 2, 3]), [(BEAT_MS, 3, Standing::Active)]);
}

#[test]
fn a_new_controller_counts_the_silence_of_the_former_one_from_before_the_election() {
    let changes = Watch::new(Some((NodeId(1), 9_300))).pass(2_000, &[3]);
    assert_eq!(changes, [(300, 1, Standing::Fenced), (SESSION_MS, 2, Standing::Fenced)]);
}

#[test]
fn a_controller_that_stood_still_fences_nobody_for_it() {
    let mut watch = Watch::new(None);
    watch.pass(1_000, &[1, 2, 3]);
    watch.now_ms += 60_000;
    assert_eq!(watch.pass(500, &[]), []);
    assert_eq!(watch.pass(2_000, &[1, 2]), [(600, 3, Standing::Fenced)]);
}

#[test]
fn an_earlier_process_keeps_nobody_alive() {
    let mut watch = Watch::new(None);
    let earlier = watch.controller.image.broker(NodeId(3)).unwrap().epoch;
    watch.controller.run(register(3));
    for _ in 0..20 {
        watch.liveness.heartbeat(NodeId(3), earlier, watch.now_ms);
        watch.pass(BEAT_MS, &[1, 2]);
    }
    assert!(!watch.controller.image.is_active(NodeId(3)));
}

#[test]
fn an_id_is_taken_only_while_its_process_beats() {
    let mut watch = Watch::new(None);
    let is_taken = |it: &Watch| it.liveness.is_taken(&it.controller.image, NodeId(1), it.now_ms);
    assert!(!is_taken(&watch));
    watch.pass(BEAT_MS, &[1]);
    assert!(is_taken(&watch));
    watch.pass(SESSION_MS, &[]);
    assert!(!is_taken(&watch));
}

#[test]
fn a_broker_settles_anew_after_each_restart() {
    let mut watch = Watch::new(None);
    watch.pass(SETTLING_MS, &[1, 2, 3]);
    watch.controller.run(register(2));
    watch.pass(SETTLING_MS, &[1, 2, 3]);
    assert_eq!(watch.liveness.settled(), nodes(&[1, 3]));
    watch.pass(BEAT_MS, &[1, 2, 3]);
    assert_eq!(watch.liveness.settled(), nodes(&[1, 2, 3]));
}
