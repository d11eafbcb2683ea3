//! Stands at a broker's advertised address, so that replies can be lost and the broker restarted.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::ApiKey;
use skidway_client::{Connection, Error};
use skidway_harness::{Broker, Setup};

use super::run::Cli;

pub(super) struct Relay {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    broker: Option<SocketAddr>,
    produces: usize,
    /// The reply to every so manyth Produce is lost, with its connection.
    lose_every: Option<usize>,
    lose_next: Option<ApiKey>,
}

impl Relay {
    pub(super) fn new(lose_every: Option<usize>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { lose_every, ..State::default() }));
        let relay = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || carry(client, &state));
            }
        });
        relay
    }

    pub(super) fn cli(&self) -> Cli {
        Cli::at(self.address)
    }

    pub(super) fn start(&self, setup: Setup) -> Broker {
        let broker = setup.set("advertised.listeners", format!("PLAINTEXT://{}", self.address));
        let broker = broker.start();
        self.state.lock().unwrap().broker = Some(broker.address());
        broker
    }

    pub(super) fn kill(&self, broker: Broker) -> Setup {
        // Another test's broker may get its port.
        self.state.lock().unwrap().broker = None;
        broker.kill()
    }

    pub(super) fn lose_next(&self, api: ApiKey) {
        self.state.lock().unwrap().lose_next = Some(api);
    }

    pub(super) fn produces(&self) -> usize {
        self.state.lock().unwrap().produces
    }
}

/// The commands never have two requests outstanding on a connection.
fn carry(client: TcpStream, state: &Mutex<State>) -> Result<(), Error> {
    let Some(broker) = state.lock().unwrap().broker else { return Ok(()) };
    let (mut client, mut broker) = (Connection::over(client)?, Connection::connect(broker)?);
    let framed = |frame: &Bytes| [&(frame.len() as i32).to_be_bytes(), &frame[..]].concat();
    loop {
        let request = client.receive_raw()?;
        broker.send_raw(&framed(&request))?;
        let reply = broker.receive_raw()?;
        let is = |api: ApiKey| request.starts_with(&(api as i16).to_be_bytes());
        if state.lock().unwrap().lose_next.take_if(|api| is(*api)).is_some() {
            return Ok(());
        }
        if is(ApiKey::Produce) {
            let mut state = state.lock().unwrap();
            state.produces += 1;
            if state.lose_every.is_some_and(|count| state.produces.is_multiple_of(count)) {
                return Ok(());
            }
        }
        client.send_raw(&framed(&reply))?;
    }
}
