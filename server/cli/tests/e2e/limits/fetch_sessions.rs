//! The memory of all fetch sessions, and their number on one connection.

use kafka_protocol::ResponseError::FetchSessionIdNotFound;
use kafka_protocol::messages::FetchRequest;
use skidway_client::{Topic, request};

use super::{CAP_BYTES, LONG_TEXT_BYTES, assert_still_serves, capped, long_text};
use crate::fetch_sessions::{OPENING_EPOCH, Session};
use crate::rig::{Client, MIB, newest, outcome, setup, start};

/// The last version that names its topics.
const BY_NAME: i16 = 12;

#[test]
fn a_fetch_is_served_without_a_session_once_sessions_would_pass_64_mib() {
    let (broker, mut client) = start(capped(setup(), CAP_BYTES));
    // A session is charged for a topic's name once for each partition, even if there is no such topic.
    let (topic, half) = (Topic::named(&long_text(0)), (32 * MIB / LONG_TEXT_BYTES) as i32);
    let mut kept = Session::open(&mut client, BY_NAME, &topic, half);

    let second = request::fetch(&topic, (0..half).map(|partition| (partition, 0)));
    let second = second.with_session_epoch(OPENING_EPOCH);
    let response = Client::of(&broker).call(BY_NAME, &second).unwrap();
    assert_eq!(response.session_id, 0);
    assert_eq!(Client::partitions(response).len(), half as usize);

    assert_eq!(outcome(client.call(BY_NAME, &kept.next(&[])).unwrap().error_code), Ok(()));
    assert_still_serves(&mut client);
}

#[test]
fn a_ninth_session_on_a_connection_takes_the_place_of_the_oldest() {
    let (_broker, mut client) = start(capped(setup(), CAP_BYTES));
    let topic = client.create("events", 1, &[]);
    let sessions =
        [(); 9].map(|()| Session::open(&mut client, newest::<FetchRequest>(), &topic, 1));
    let outcomes = sessions.map(|mut it| outcome(client.ask(&it.next(&[])).error_code));
    assert_eq!(outcomes[0], Err(FetchSessionIdNotFound));
    assert_eq!(outcomes[1..], [Ok(()); 8]);
    assert_still_serves(&mut client);
}
