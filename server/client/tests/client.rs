//! The client against a scripted peer on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::{InitProducerIdResponse, ProducerId, ResponseHeader};
use kafka_protocol::protocol::{Encodable, Request, decode_request_header_from_buffer};
use skidway_client::{Connection, Error, Topic, request, wire};

fn connected() -> (Connection, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = Connection::connect(listener.local_addr().unwrap()).unwrap();
    (connection, listener.accept().unwrap().0)
}

fn answer(peer: &mut TcpStream, correlation_id: i32, producer_id: i64, padding: &[u8]) {
    let mut frame = BytesMut::new();
    ResponseHeader::default().with_correlation_id(correlation_id).encode(&mut frame, 1).unwrap();
    let response = InitProducerIdResponse::default().with_producer_id(ProducerId(producer_id));
    response.encode(&mut frame, 4).unwrap();
    frame.extend_from_slice(padding);
    peer.write_all(&(frame.len() as i32).to_be_bytes()).unwrap();
    peer.write_all(&frame).unwrap();
}

fn next_correlation_id(peer: &mut TcpStream) -> i32 {
    let mut prefix = [0; 4];
    peer.read_exact(&mut prefix).unwrap();
    let mut frame = vec![0; i32::from_be_bytes(prefix) as usize];
    peer.read_exact(&mut frame).unwrap();
    decode_request_header_from_buffer(&mut Bytes::from(frame)).unwrap().correlation_id
}

#[test]
fn pipelined_responses_reach_their_requests() {
    let (mut connection, mut peer) = connected();
    let pending = [(); 3].map(|()| connection.send(4, &request::init_producer_id()).unwrap());
    for producer_id in [7, 8, 9] {
        let correlation_id = next_correlation_id(&mut peer);
        answer(&mut peer, correlation_id, producer_id, b"");
    }
    let ids = pending.map(|pending| connection.receive(pending).unwrap().producer_id.0);
    assert_eq!(ids, [7, 8, 9]);
}

#[test]
fn a_response_to_another_request_is_an_error() {
    let (mut connection, mut peer) = connected();
    answer(&mut peer, 99, 7, b"");
    let result = connection.call(4, &request::init_producer_id());
    assert!(matches!(result, Err(Error::OutOfOrder { received: 99, .. })), "{result:?}");
}

#[test]
fn bytes_after_a_response_are_an_error() {
    let (mut connection, mut peer) = connected();
    let pending = connection.send(4, &request::init_producer_id()).unwrap();
    let correlation_id = next_correlation_id(&mut peer);
    answer(&mut peer, correlation_id, 7, b"extra");
    assert!(matches!(connection.receive(pending), Err(Error::Decode { .. })));
}

#[test]
fn a_close_inside_a_frame_differs_from_silence() {
    let (mut connection, mut peer) = connected();
    connection.set_timeout(Duration::from_millis(10));
    assert!(matches!(connection.receive_raw(), Err(Error::TimedOut)));

    connection.set_timeout(skidway_client::DEFAULT_TIMEOUT);
    peer.write_all(&[0, 0, 0, 9, 1]).unwrap();
    drop(peer);
    assert!(matches!(connection.receive_raw(), Err(Error::Closed)));
}

#[test]
fn an_absurd_response_size_is_refused() {
    for size in [-1, i32::MAX] {
        let (mut connection, mut peer) = connected();
        peer.write_all(&size.to_be_bytes()).unwrap();
        assert!(matches!(connection.receive_raw(), Err(Error::ResponseSize(s)) if s == size));
    }
}

#[test]
fn the_common_requests_frame_at_every_version() {
    fn check<R: Request>(request: impl Fn(i16) -> R) {
        for version in R::VERSIONS.min..=R::VERSIONS.max {
            let mut frame = wire::encode(5, version, &request(version)).unwrap();
            assert_eq!(*frame.split_to(4), (frame.len() as i32).to_be_bytes());
            let header = decode_request_header_from_buffer(&mut frame).unwrap();
            assert_eq!((header.request_api_key, header.request_api_version), (R::KEY, version));
            R::decode(&mut frame, version).unwrap();
            assert!(frame.is_empty());
        }
    }
    let topic = Topic { id: uuid::Uuid::from_u128(7), ..Topic::named("events") };
    check(|_| request::metadata(&["events"]));
    check(|_| request::create_topic("events", 3, &[("segment.ms", "1")]));
    check(|version| request::delete_topic(version, "events"));
    check(|_| request::produce(&topic, [(0, Bytes::from_static(b"records"))]));
    check(|_| request::fetch(&topic, [(0, 5)]));
    check(|_| request::list_offsets(&topic, 0, request::LATEST));
    check(|_| request::offset_for_leader_epoch(&topic, 0, 1));
    check(|_| request::init_producer_id());
}
