//! `producer_byte_rate` and `consumer_byte_rate`.

use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Instant;

use kafka_protocol::messages::{ApiVersionsRequest, ProduceRequest};
use skidway_client::{ClientSecurity, Connection, DEFAULT_TIMEOUT, Topic, request};

use super::{BURST_SECONDS, allowed, ask_as, frame, post_as, set_quota};
use crate::rig::{Client, KIB, MIB, MIN_MEMORY_BYTES, batches, setup, start, wait_until};

const PRODUCE: &str = "producer_byte_rate";
const FETCH: &str = "consumer_byte_rate";
const GREEDY: (&str, Option<&str>) = ("client-id", Some("greedy"));

fn write(topic: &Topic, partition: i32, bytes: usize) -> ProduceRequest {
    request::produce(topic, [(partition, batches::sized(bytes))])
}

/// At one byte a second, this leaves the client id in debt for hours.
fn overdraw(client: &mut Client, client_id: &str, topic: &Topic) -> i32 {
    ask_as(client, client_id, &write(topic, 0, 20 * KIB)).throttle_time_ms
}

#[test]
fn a_reply_has_its_throttle_time_and_the_connection_is_muted_until_the_quota_is_lifted() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    for lifted in [None, Some(1e9)] {
        let id = format!("lifted to {lifted:?}");
        set_quota(&mut admin, ("client-id", Some(&id)), PRODUCE, Some(10.0));
        let (mut client, request) = (Client::of(&broker), write(&topic, 0, 50 * KIB));
        let (bytes, began) = ((frame(&id, &request).len() - 4) as f64, Instant::now());
        let seconds = f64::from(ask_as(&mut client, &id, &request).throttle_time_ms) / 1000.0;
        let due = bytes / 10.0 - BURST_SECONDS;
        let least = due - began.elapsed().as_secs_f64() - 0.001;
        assert!((least..=due).contains(&seconds), "{seconds} s, not {due}");

        let pending = post_as(&mut client, &id, &ApiVersionsRequest::default());
        client.assert_silent();
        assert_eq!(overdraw(&mut admin, "another", &topic), 0);
        set_quota(&mut admin, ("client-id", Some(&id)), PRODUCE, lifted);
        assert_eq!(client.answer(pending).throttle_time_ms, 0);
    }
}

#[test]
fn connections_on_both_cores_share_a_quota_however_they_send() {
    const RATE: f64 = 100.0 * KIB as f64;
    const BATCH_BYTES: usize = 8 * KIB;
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 2, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(RATE));
    let began = Instant::now();
    let mut clients = Vec::from_iter((0..40).map(|_| Client::of(&broker)));
    for (client, index) in clients.iter_mut().zip(0..) {
        let request = write(&topic, index / 2 % 2, BATCH_BYTES).with_acks(index as i16 % 3 - 1);
        client.send_raw(&frame("greedy", &request).repeat(4)).unwrap();
    }
    wait_until("all is stored", || {
        let stored = admin.end_offset(&topic, 0) + admin.end_offset(&topic, 1);
        let before_last = (stored - 1) as f64 * BATCH_BYTES as f64;
        assert!(before_last <= allowed(RATE, began), "{stored} batches in {:?}", began.elapsed());
        stored == 160
    });
}

#[test]
fn a_user_shares_one_quota_and_a_default_gives_each_client_id_its_own() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    let small = write(&topic, 0, 1);
    set_quota(&mut admin, ("client-id", None), PRODUCE, Some(1.0));
    for id in ["first", "second", "", &"n".repeat(20_000)] {
        assert!(overdraw(&mut Client::of(&broker), id, &topic) > 0);
    }
    let mut again = Client::of(&broker);
    post_as(&mut again, "first", &small);
    again.assert_silent();

    set_quota(&mut admin, ("user", Some("ANONYMOUS")), FETCH, Some(1.0));
    let read = request::fetch(&topic, [(0, 0)]);
    assert!(ask_as(&mut Client::of(&broker), "first", &read).throttle_time_ms > 0);
    let mut other = Client::of(&broker);
    post_as(&mut other, "second", &read);
    other.assert_silent();
}

#[test]
fn fetches_are_cut_to_the_quota() {
    const RATE: f64 = 50.0 * KIB as f64;
    const BATCH_BYTES: usize = 8 * KIB;
    const READERS: usize = 4;
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    admin.fill(&topic, 0, 100, BATCH_BYTES);
    set_quota(&mut admin, GREEDY, FETCH, Some(RATE));

    let (read, began) = (request::fetch(&topic, [(0, 0)]).with_min_bytes(1), Instant::now());
    let mut clients = [(); READERS].map(|()| Client::of(&broker));
    for client in &mut clients {
        ask_as(client, "greedy", &ApiVersionsRequest::default());
    }
    let (mut bytes, mut throttled) = (0, 0);
    while throttled < 3 {
        let pending = clients.each_mut().map(|client| post_as(client, "greedy", &read));
        for (client, pending) in clients.iter_mut().zip(pending) {
            let answer = client.answer(pending);
            throttled += usize::from(answer.throttle_time_ms > 0);
            let fetched = batches::fetched(&Client::partitions(answer)[0]).len();
            assert!(fetched > 0);
            bytes += fetched * BATCH_BYTES;
        }
        // Each may be a tenth of a second and a batch ahead.
        let ahead = READERS as f64 * (RATE / 10.0 + BATCH_BYTES as f64);
        assert!(bytes as f64 <= allowed(RATE, began) + ahead, "{bytes} in {:?}", began.elapsed());
    }
}

#[test]
fn waiting_requests_hold_no_memory_and_do_not_delay_a_stop_and_quotas_outlast_it() {
    let (broker, mut admin) = start(setup().set("skidway.memory.bytes", MIN_MEMORY_BYTES));
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(1.0));
    overdraw(&mut Client::of(&broker), "greedy", &topic);

    // Each core has under 3 MiB for requests.
    let large = frame("greedy", &write(&topic, 0, MIB - KIB));
    let mut waiting = Vec::from_iter((0..16).map(|_| Client::of(&broker)));
    thread::scope(|scope| {
        for client in &mut waiting {
            scope.spawn(|| drop(client.offer(&large)));
        }
    });
    admin.fill(&topic, 0, 8, MIB - KIB);
    assert_eq!(admin.end_offset(&topic, 0), 9);
    waiting[0].assert_silent();

    let (broker, mut admin) = start(broker.terminate());
    assert!(overdraw(&mut Client::of(&broker), "greedy", &topic) > 0);
    assert_eq!(admin.end_offset(&topic, 0), 10);
}

#[test]
fn a_throttled_connection_is_not_idle() {
    let (broker, mut admin) = start(setup().set("connections.max.idle.ms", 5000));
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(1.0));
    let [mut obedient, mut eager] = [(); 2].map(|()| Client::of(&broker));
    overdraw(&mut obedient, "greedy", &topic);
    let pending = post_as(&mut eager, "greedy", &write(&topic, 0, 1));

    Client::of(&broker).assert_closed("a younger connection that is idle");
    set_quota(&mut Client::of(&broker), GREEDY, PRODUCE, None);
    assert_eq!(Client::base_offsets(eager.answer(pending)), [Ok(1)]);
    assert!(obedient.is_served());
}

#[test]
fn a_request_with_hours_to_wait_is_dropped_when_its_client_gives_up() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(1.0));
    overdraw(&mut Client::of(&broker), "greedy", &topic);

    let socket = TcpStream::connect(broker.address()).unwrap();
    let mut client = Client(Connection::over(socket.try_clone().unwrap()).unwrap());
    post_as(&mut client, "greedy", &write(&topic, 0, 100));
    socket.shutdown(Shutdown::Write).unwrap();
    client.assert_closed("a client that has gone");
    assert_eq!(admin.end_offset(&topic, 0), 1);
}

#[test]
fn the_default_for_users_holds_each_login_apart() {
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let users = format!(r#"{module} user_alice="pw" user_bob="pw";"#);
    let broker = setup()
        .set("listeners", "SASL_PLAINTEXT://127.0.0.1:0")
        .set("sasl.enabled.mechanisms", "PLAIN")
        .set("listener.name.sasl_plaintext.plain.sasl.jaas.config", users)
        .start();
    let log_in = |user| {
        let jaas = format!(r#"{module} username="{user}" password="pw";"#);
        let properties = [
            ("security.protocol", "SASL_PLAINTEXT"),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.jaas.config", &jaas),
        ];
        let properties = properties.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let security = ClientSecurity::from_properties(&properties.into()).unwrap().into();
        Client(Connection::open(&broker.address().to_string(), &security, DEFAULT_TIMEOUT).unwrap())
    };
    let mut admin = log_in("bob");
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, ("user", None), PRODUCE, Some(1.0));
    assert!(overdraw(&mut log_in("alice"), "first", &topic) > 0);

    let mut again = log_in("alice");
    post_as(&mut again, "second", &write(&topic, 0, 1));
    again.assert_silent();
    assert!(overdraw(&mut log_in("bob"), "first", &topic) > 0);
    assert_eq!(admin.end_offset(&topic, 0), 2);
}

#[test]
fn bytes_that_are_announced_and_never_sent_cost_their_tenant_nothing() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(1000.0));
    let socket = TcpStream::connect(broker.address()).unwrap();
    let mut liar = Client(Connection::over(socket.try_clone().unwrap()).unwrap());
    let start = &frame("greedy", &write(&topic, 0, 100))[4..];
    liar.send_raw(&[&(50 * MIB as u32).to_be_bytes(), start].concat()).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    liar.assert_closed("half a request");
    assert_eq!(ask_as(&mut admin, "greedy", &write(&topic, 0, 100)).throttle_time_ms, 0);
}

#[test]
#[ignore = "it takes 25 seconds"]
fn a_request_that_was_told_of_no_wait_is_dropped_before_its_client_would_repeat_it() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 1, &[]);
    set_quota(&mut admin, GREEDY, PRODUCE, Some(1.0));
    overdraw(&mut Client::of(&broker), "greedy", &topic);
    let mut late = Client::of(&broker);
    post_as(&mut late, "greedy", &write(&topic, 0, 100));
    late.assert_closed("a wait of hours");
    assert_eq!(admin.end_offset(&topic, 0), 1);
}
