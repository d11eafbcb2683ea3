//! What an object store may answer.

use std::fs::File;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::store::{Store, TIERED};
use crate::rig::{KIB, MIB, setup, start, wait_until};

#[test]
fn an_object_is_refused_by_its_size_past_512_mib() {
    let store = Store::new();
    let (broker, mut client) = start(store.equip(capped(setup(), CAP_BYTES)));
    let topic = client.create("events", 1, &[TIERED, ("internal.segment.bytes", "4096")]);
    client.fill(&topic, 0, 4, KIB);
    wait_until("a segment is uploaded", || !store.objects("index.skidway").is_empty());

    let marker = store.files().find(|path| path.ends_with("marker")).unwrap();
    File::options().write(true).open(marker).unwrap().set_len(512 * MIB as u64 + 1).unwrap();
    client.fill(&topic, 0, 4, KIB);
    wait_until("it is refused", || broker.stderr().contains("it has 536870913 bytes"));
    assert_still_serves(&mut client);
}
