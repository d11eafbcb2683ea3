//! A disk that refuses writes. The test is alone in its program, since it limits the whole process.

mod node;

use std::sync::Arc;

use futures_lite::future::block_on;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::SIGXFSZ;
use skidway_quorum::CommandError;

use crate::node::*;

#[test]
fn a_failed_write_stops_the_quorum_with_its_cause_and_a_restart_recovers() {
    let dir = scratch();
    let quorum = start(&dir);
    let kept = create(&quorum, "kept", 1).unwrap();
    let block = allocate(&quorum).unwrap();
    let mut images = quorum.watch();
    let before = images.borrow_and_update().clone();

    // With its signal caught, a write past the limit fails with EFBIG.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).unwrap();
    let usual = getrlimit(Resource::Fsize);
    setrlimit(Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
    let outcome = create(&quorum, "unwritten", 1);
    setrlimit(Resource::Fsize, usual).unwrap();

    assert!(matches!(outcome, Err(CommandError::OutcomeUnknown(_))), "{outcome:?}");
    assert!(matches!(allocate(&quorum), Err(CommandError::Stopped)));
    assert!(block_on(images.changed()).is_err(), "the channel closes");
    assert_eq!(quorum.image(), before);
    let cause = causes(&quorum.shutdown().unwrap_err());
    assert!(cause.contains("File too large"), "{cause}");

    let quorum = start(&dir);
    assert!(quorum.image().topic_by_id(kept).is_some());
    assert_eq!(allocate(&quorum).unwrap().start, block.end);
}
