//! The limits on connections and on the size of a request, and the sockets' buffers.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use kafka_protocol::messages::{ApiVersionsRequest, ProduceRequest};
use rustix::net::{self, AddressFamily, SocketType, sockopt};
use skidway_client::{Connection, Pending, request, wire};
use skidway_harness::Broker;

use crate::rig::{Client, KIB, batches, procfs, setup, start, wait_until};

fn served_clients(broker: &Broker, count: usize) -> Vec<Client> {
    let mut clients: Vec<_> = (0..count).map(|_| Client::of(broker)).collect();
    assert!(clients.iter_mut().all(Client::is_served));
    clients
}

/// Connects from another of this machine's loopback addresses.
pub(crate) fn neighbour_of(broker: &Broker) -> Client {
    let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    net::bind(&socket, &SocketAddr::from((Ipv4Addr::new(127, 0, 0, 2), 0))).unwrap();
    net::connect(&socket, &broker.address()).unwrap();
    Client(Connection::over(socket.into()).unwrap())
}

#[test]
fn socket_request_max_bytes_holds_to_the_byte() {
    const LIMIT: usize = 64 * KIB;
    let (broker, mut client) = start(setup().set("socket.request.max.bytes", LIMIT));
    let topic = client.create("events", 1, &[]);
    let frame = |bytes| {
        wire::encode(1, 3, &request::produce(&topic, [(0, batches::sized(bytes))])).unwrap()
    };
    let overhead = frame(LIMIT).len() - size_of::<i32>() - LIMIT;

    Client::of(&broker).assert_closed_by(&frame(LIMIT - overhead + 1), "one byte too many");
    client.send_raw(&frame(LIMIT - overhead)).unwrap();
    assert_eq!(Client::base_offsets(client.answer(Pending::<ProduceRequest>::new(1, 3))), [Ok(0)]);
}

#[test]
fn max_connections_holds_across_cores_until_one_closes() {
    let broker = setup().set("max.connections", 3).start();
    let mut clients = served_clients(&broker, 3);

    // The broker may close the extra connection, or leave it waiting.
    let mut extra = neighbour_of(&broker);
    let sent = extra.send(0, &ApiVersionsRequest::default());
    assert!(sent.is_err() || extra.glance().is_err(), "a fourth connection was served");
    drop(extra);
    assert!(clients.iter_mut().all(Client::is_served));

    clients.pop();
    wait_until("the place is free", || Client::of(&broker).is_served());
}

#[test]
fn max_connections_per_ip_closes_the_extra_and_spares_other_addresses() {
    let broker = setup().set("max.connections.per.ip", 3).start();
    let mut clients = served_clients(&broker, 3);

    Client::of(&broker).assert_closed("a fourth connection from one address");
    assert!(neighbour_of(&broker).is_served());
    assert!(clients.iter_mut().all(Client::is_served));

    clients.pop();
    wait_until("the place is free", || Client::of(&broker).is_served());
}

#[test]
fn idle_connections_are_closed_even_inside_a_frame() {
    let broker = setup().set("connections.max.idle.ms", 5000).start();
    let mut clients = [(); 3].map(|()| Client::of(&broker));
    clients[1].post(&ApiVersionsRequest::default());
    clients[2].send_raw(&[0, 0, 1, 0, 0, 3]).unwrap();
    clients[1].receive_raw().unwrap();

    for (client, state) in clients.iter_mut().zip(["unused", "once used", "stalled"]) {
        client.assert_closed(&format!("a connection that is idle and {state}"));
    }
}

#[test]
fn a_connection_in_use_outlives_idle_ones() {
    let (broker, mut busy) = start(setup().set("connections.max.idle.ms", 5000));
    assert!(busy.is_served());
    let mut idle = Client::of(&broker);
    wait_until("the younger, idle connection is closed", || {
        assert!(busy.is_served());
        matches!(idle.glance(), Err(skidway_client::Error::Closed))
    });
    assert!(busy.is_served());
}

#[test]
fn hundreds_of_clients_are_served_at_once() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    let mut clients = served_clients(&broker, 300);
    let produce = request::produce(&topic, [(0, batches::sized(10))]);
    let pending: Vec<_> = clients.iter_mut().map(|client| client.post(&produce)).collect();

    let answers = clients.iter_mut().zip(pending).map(|(client, pending)| client.answer(pending));
    let mut offsets: Vec<_> =
        answers.map(|answer| Client::base_offsets(answer)[0].unwrap()).collect();
    offsets.sort();
    assert!(offsets.into_iter().eq(0..300));
}

#[test]
fn the_buffer_sizes_reach_an_accepted_socket() {
    let (send, receive) = (40 * KIB, 72 * KIB);
    let sized = setup().set("socket.send.buffer.bytes", send);
    let broker = sized.set("socket.receive.buffer.bytes", receive).start();
    let stream = TcpStream::connect(broker.address()).unwrap();
    let peer = stream.local_addr().unwrap();
    let mut client = Client(Connection::over(stream).unwrap());
    assert!(client.is_served());

    // Linux doubles what it is given, to allow for its own bookkeeping.
    let accepted = procfs::accepted_socket(&broker, peer);
    assert_eq!(sockopt::socket_send_buffer_size(&accepted), Ok(2 * send));
    assert_eq!(sockopt::socket_recv_buffer_size(&accepted), Ok(2 * receive));
}
