//! Offsets in open transactions.

use skidway_coordinator::{Commit, Entry, Error, Loader, Producer};

use crate::desk::{Desk, now, outsider};

impl Desk {
    fn send(&mut self, producer_id: i64, offset: i64) {
        let offsets = vec![self.offset("a", 0, offset)];
        let (producer, commit) = (
            Producer { id: producer_id, epoch: 0 },
            Commit { caller: outsider(), retention_ms: None, offsets },
        );
        assert_eq!(
            self.run(|it, now, group| it.commit_in_transaction(now, group, producer, commit)),
            Ok(vec![Ok(())])
        );
    }

    fn end(&mut self, producer_id: i64, commits: bool) {
        self.run(|it, now, _| it.end_transaction(now, producer_id, commits));
    }

    fn standing(&mut self) -> (Option<i64>, bool) {
        let is_pending = self.coordinator.is_pending(&self.group, &"a".into(), 0);
        (self.committed().first().map(|found| found.2), is_pending)
    }
}

#[test]
fn an_aborted_offset_leaves_no_group_and_takes_no_memory() {
    let mut desk = Desk::new();
    desk.send(7, 1);
    desk.send(7, 2);
    desk.send(8, 3);
    assert_eq!(desk.standing(), (None, true));
    desk.end(7, false);
    desk.end(8, false);
    desk.wait(desk.settings.offsets_retention_check_interval_ms);
    assert_eq!((desk.standing(), desk.coordinator.bytes()), ((None, false), 0));
}

#[test]
fn an_offset_does_not_expire_from_under_a_transaction() {
    let mut desk = Desk::new();
    desk.commit(outsider(), "a", 0, 1).unwrap();
    desk.send(7, 2);
    desk.wait(2 * desk.settings.offsets_retention_ms);
    assert_eq!(desk.standing(), (Some(1), true));
    desk.end(7, true);
    assert_eq!(desk.standing(), (Some(2), false));
}

#[test]
fn a_deleted_group_does_not_return_when_its_transaction_commits() {
    let mut desk = Desk::new();
    desk.send(7, 2);
    desk.run(|it, now, group| it.delete_group(now, group)).unwrap();
    desk.end(7, true);
    assert_eq!(desk.run(|it, now, group| it.delete_group(now, group)), Err(Error::GroupIdNotFound));
    assert_eq!(desk.coordinator.bytes(), 0);
}

#[test]
fn a_new_coordinator_finishes_what_was_pending() {
    let mut desk = Desk::new();
    desk.send(7, 1);
    desk.send(8, 2);
    let mut loader = Loader::default();
    for (Entry { key, value, topic_id }, producer_id) in desk.log.iter().zip([7, 8]) {
        let entry = Entry { key: &key[..], value: value.as_deref(), topic_id: *topic_id };
        loader.replay_pending(producer_id, entry).unwrap();
    }
    loader.replay_marker(7, true);
    desk.coordinator = loader.finish(desk.settings.clone(), 1, now(0, &desk.image));
    assert_eq!(desk.standing(), (Some(1), true));
    desk.end(8, true);
    assert_eq!(desk.standing(), (Some(2), false));
}
