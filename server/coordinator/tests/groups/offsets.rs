//! How long offsets last.

use skidway_coordinator::{Commit, Entry, Join, Loader};

use crate::desk::{Desk, caller, newcomer, outsider};

const RETENTION_MS: i64 = 5000;
const CHECK_MS: i64 = 100;

fn desk() -> Desk {
    Desk::with(|settings| {
        settings.offsets_retention_ms = RETENTION_MS;
        settings.offsets_retention_check_interval_ms = CHECK_MS;
    })
}

fn topics(desk: &mut Desk) -> Vec<String> {
    desk.committed().into_iter().map(|(topic, ..)| topic).collect()
}

#[test]
fn offsets_committed_from_outside_expire_one_by_one_and_then_the_group_goes() {
    let mut desk = desk();
    desk.commit(outsider(), "a", 0, 1).unwrap();
    desk.wait(1000);
    desk.commit(outsider(), "b", 0, 1).unwrap();
    desk.wait(RETENTION_MS - 1001);
    assert_eq!(topics(&mut desk), ["a", "b"]);
    desk.wait(CHECK_MS);
    assert_eq!(topics(&mut desk), ["b"]);
    desk.wait(1000);
    assert_eq!((desk.state(), desk.coordinator.bytes()), (None, 0));
}

#[test]
fn a_live_group_keeps_the_offsets_that_it_reads_until_it_has_been_empty_for_the_retention() {
    let mut desk = desk();
    let member = desk.found(newcomer());
    desk.commit(caller(&member, 1), "a", 0, 1).unwrap();
    desk.commit(caller(&member, 1), "b", 0, 1).unwrap();
    desk.wait(RETENTION_MS + CHECK_MS);
    assert_eq!(topics(&mut desk), ["a"]);

    desk.leave(&member).unwrap();
    desk.wait(RETENTION_MS - 1);
    desk.restart();
    assert_eq!(topics(&mut desk), ["a"]);
    desk.wait(CHECK_MS);
    assert_eq!(desk.state(), None);
    desk.compact();
    assert_eq!(desk.log, []);
}

#[test]
fn members_that_do_not_say_what_they_read_keep_every_offset() {
    let mut garbled = newcomer();
    garbled.protocols[0].metadata = vec![0, 0, 0x7f, 0xff, 0xff, 0xff].into();
    for join in [Join { protocol_type: "connect".into(), ..newcomer() }, garbled] {
        let mut desk = desk();
        let member = desk.found(join);
        desk.commit(caller(&member, 1), "b", 0, 1).unwrap();
        desk.wait(RETENTION_MS + CHECK_MS);
        assert_eq!(topics(&mut desk), ["b"]);
    }
}

#[test]
fn offsets_that_are_reset_in_a_long_empty_group_get_the_whole_retention() {
    let mut desk = desk();
    let member = desk.found(newcomer());
    desk.commit(caller(&member, 1), "a", 0, 1).unwrap();
    desk.leave(&member).unwrap();
    desk.wait(RETENTION_MS - 1);
    desk.commit(outsider(), "a", 0, 0).unwrap();
    desk.wait(RETENTION_MS - 1);
    assert_eq!(topics(&mut desk), ["a"]);
}

#[test]
fn an_old_clients_own_retention_survives_a_restart() {
    let mut desk = desk();
    let offsets = vec![desk.offset("a", 0, 1)];
    let commit = Commit { caller: outsider(), retention_ms: Some(3 * RETENTION_MS), offsets };
    desk.run(|it, now, group| it.commit(now, group, commit)).unwrap();
    desk.restart();
    desk.wait(3 * RETENTION_MS - 1);
    assert_eq!(topics(&mut desk), ["a"]);
    desk.wait(CHECK_MS);
    assert_eq!(desk.state(), None);
}

#[test]
fn a_sweep_reaches_every_group() {
    let mut desk = desk();
    for group in 0..1000 {
        desk.group = group.to_string().into();
        desk.commit(outsider(), "a", 0, 1).unwrap();
    }
    assert_eq!(desk.coordinator.list().count(), 1000);
    desk.wait(RETENTION_MS);
    assert_eq!(desk.coordinator.list().count(), 0);
}

#[test]
fn a_new_topic_never_gets_the_offsets_of_a_deleted_one_with_its_name() {
    let mut desk = desk();
    desk.commit(outsider(), "a", 0, 7).unwrap();
    desk.commit(outsider(), "a", 1, 7).unwrap();
    desk.delete_topic("a");
    desk.create_topic("a");
    assert_eq!(desk.committed(), []);

    desk.commit(outsider(), "a", 1, 2).unwrap();
    desk.restart();
    assert_eq!(desk.committed(), [("a".into(), 1, 2)]);
    desk.compact();
    assert_eq!(desk.log.len(), 1, "the restart deleted the other");
}

#[test]
fn no_damage_to_an_entry_makes_a_load_panic_and_none_is_read_short() {
    let mut desk = desk();
    let member = desk.found(newcomer());
    desk.commit(caller(&member, 1), "a", 0, 1).unwrap();
    for Entry { key, value, .. } in &desk.log {
        let value = value.as_ref().unwrap();
        let replay = |key, value| {
            Loader::default().replay(Entry { key, value: Some(value), topic_id: None })
        };
        assert_eq!(replay(key, value), Ok(()));
        assert!((0..key.len()).all(|end| replay(&key[..end], value).is_err()));
        assert!((0..value.len()).all(|end| replay(key, &value[..end]).is_err()));
        for (place, byte) in
            (0..value.len()).flat_map(|place| [0, 4, 0x7f, 0xff].map(|byte| (place, byte)))
        {
            let mut value = value.clone();
            value[place] = byte;
            Loader::default().replay(Entry { key, value: Some(&value), topic_id: None }).ok();
        }
    }
}
