//! What an object store may answer.

use std::fs::File;
use std::sync::mpsc;

use skidway_client::DEFAULT_TIMEOUT;

use super::{CAP_BYTES, assert_still_serves, capped};
use crate::rig::store::{Store, TIERED, serve, with_bucket};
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

#[test]
#[ignore = "a long run"]
fn a_listing_that_never_ends_fails_after_10_000_pages() {
    const PAGE: &str = "<ListBucketResult><NextContinuationToken>more</NextContinuationToken>\
                        </ListBucketResult>";
    let (note_page, pages) = mpsc::channel();
    let endpoint = serve(move |head| {
        _ = note_page.send(());
        (if head.contains("probe") { "200 OK" } else { "403 Forbidden" }, PAGE.into())
    });
    let setup = with_bucket(capped(setup(), CAP_BYTES), "s3://bucket", &endpoint, ["key"; 2]);
    let (broker, mut client) = start(setup);
    (0..10_000).for_each(|_| pages.recv_timeout(DEFAULT_TIMEOUT).unwrap());
    wait_until("it fails", || broker.stderr().contains("it has not ended after 10000 pages"));
    assert_still_serves(&mut client);
}
