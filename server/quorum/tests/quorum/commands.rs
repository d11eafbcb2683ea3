use std::thread;

use futures_lite::future::{block_on, poll_once};
use skidway_cluster::{CreateTopics, PRODUCER_ID_BLOCK, TopicError};
use skidway_quorum::{CommandError, Quorum, random_topic_id};

use crate::files::log_entries;
use crate::node::*;

/// More callers than one sync serves, so that some share an entry.
const CALLERS: usize = 16;

fn concurrently<T: Send>(call: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let callers = Vec::from_iter((0..CALLERS).map(|_| scope.spawn(&call)));
        callers.into_iter().map(|caller| caller.join().unwrap()).collect()
    })
}

#[test]
fn a_change_is_in_the_image_by_the_time_of_its_reply() {
    let dir = scratch();
    let quorum = start(&dir);

    let committed = block_on(quorum.create_topics(new_topic("orders", 3))).unwrap();
    assert_eq!(committed.image.topic("orders"), Some(committed.reply[0].as_ref().unwrap()));
    assert_eq!(quorum.image(), committed.image);
}

#[test]
fn a_watcher_gets_the_present_image_then_each_change_then_the_end() {
    let dir = scratch();
    let quorum = start(&dir);
    let mut images = quorum.watch();
    let mut next = || block_on(images.changed()).ok().map(|()| images.borrow().topics().len());

    assert_eq!(next(), Some(0));
    create(&quorum, "orders", 1).unwrap();
    assert_eq!(next(), Some(1));
    quorum.shutdown().unwrap();
    assert_eq!(next(), None);
}

#[test]
fn of_callers_racing_for_one_name_one_wins_and_all_see_its_topic() {
    let dir = scratch();
    let quorum = start(&dir);

    let outcomes = concurrently(|| block_on(quorum.create_topics(new_topic("a", 1))).unwrap());

    let winners = Vec::from_iter(outcomes.iter().flat_map(|outcome| &outcome.reply[0]));
    assert_eq!(winners.len(), 1);
    for outcome in &outcomes {
        assert!(matches!(outcome.reply[0], Ok(_) | Err(TopicError::TopicAlreadyExists(_))));
        assert_eq!(outcome.image.topic("a"), Some(winners[0]));
    }
}

#[test]
fn racing_callers_get_blocks_of_producer_ids_that_do_not_overlap() {
    let dir = scratch();
    let quorum = start(&dir);

    let mut blocks = concurrently(|| [(); 5].map(|()| allocate(&quorum).unwrap())).concat();

    blocks.sort_by_key(|block| block.start);
    for (n, block) in (0..).zip(blocks) {
        assert_eq!(block, n * PRODUCER_ID_BLOCK..(n + 1) * PRODUCER_ID_BLOCK);
    }
}

#[test]
fn a_command_that_changes_nothing_writes_no_entry() {
    let entries_after = |commands: Vec<CreateTopics>| {
        let dir = scratch();
        let quorum = start(&dir);
        for command in commands {
            block_on(quorum.create_topics(command)).unwrap();
        }
        quorum.shutdown().unwrap();
        log_entries(&dir).len()
    };
    let validation = CreateTopics { validate_only: true, ..new_topic("a", 1) };
    let refused = new_topic("not legal", 1);

    assert_eq!(entries_after(vec![validation, refused]), entries_after(Vec::new()));
}

#[test]
fn shutdown_finishes_queued_commands_even_if_their_callers_left_and_refuses_later_ones() {
    let dir = scratch();
    let quorum = start(&dir);
    for n in 0..50 {
        block_on(poll_once(quorum.create_topics(new_topic(&format!("t{n}"), 1))));
    }

    quorum.clone().shutdown().unwrap();

    assert!(matches!(allocate(&quorum), Err(CommandError::Stopped)));
    assert_eq!(Quorum::start(options(&dir)).unwrap().image().topics().len(), 50);
}

#[test]
fn no_random_id_looks_like_a_command_line_flag() {
    assert!((0..5000).all(|_| !random_topic_id().to_string().starts_with('-')));
}
