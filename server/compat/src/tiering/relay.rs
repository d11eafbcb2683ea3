//! Stands between brokers and the store, on loopback, and does to their calls what it is told.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

/// Records hold runs of this, which nothing else in a request does.
pub(super) const FILLING: &str = "0123456789";

const REFUSAL: &[u8] = b"HTTP/1.1 503 Slow Down\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fault {
    #[default]
    None,
    /// Every call gets status 503.
    Refuse,
    /// Calls are held until the fault changes.
    Stall,
    /// The same for the upload of an index alone, which is the last object of its segment.
    StallIndexes,
    /// One byte changes in the records that are uploaded.
    Garble,
}

#[derive(Default)]
struct State {
    /// With how often it has struck.
    fault: Mutex<(Fault, usize)>,
    changed: Condvar,
}

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    state: Arc<State>,
}

impl Relay {
    pub(super) fn to(store: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let relay = Self { address: listener.local_addr()?, state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for broker in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || carry(broker, TcpStream::connect(store)?, &state));
            }
        });
        Ok(relay)
    }

    pub(super) fn set(&self, fault: Fault) {
        *self.state.fault.lock().unwrap() = (fault, 0);
        self.state.changed.notify_all();
    }

    /// How often the present fault has struck.
    pub(super) fn strikes(&self) -> usize {
        self.state.fault.lock().unwrap().1
    }
}

fn carry(mut broker: TcpStream, mut store: TcpStream, state: &State) -> io::Result<()> {
    [&broker, &store].into_iter().try_for_each(|socket| socket.set_nodelay(true))?;
    let (mut answers, mut back) = (store.try_clone()?, broker.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back).and(back.shutdown(Shutdown::Both)));
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = broker.read(&mut buffer) {
        if state.strike(&mut buffer[..count]) == Fault::Refuse {
            drop(broker.write_all(REFUSAL));
            break;
        }
        store.write_all(&buffer[..count])?;
    }
    store.shutdown(Shutdown::Both)
}

impl State {
    /// Holds or changes the next bytes from a broker, and gives the fault that struck them.
    fn strike(&self, bytes: &mut [u8]) -> Fault {
        let find = |text: &str| bytes.windows(text.len()).position(|it| it == text.as_bytes());
        let mut held = self.fault.lock().unwrap();
        let fault = held.0;
        let strikes = match fault {
            Fault::None => false,
            Fault::Refuse | Fault::Stall => true,
            Fault::StallIndexes => bytes.starts_with(b"PUT ") && find("/index.skidway ").is_some(),
            Fault::Garble => find(&FILLING.repeat(3)).map(|at| bytes[at] ^= 1).is_some(),
        };
        held.1 += usize::from(strikes);
        if strikes && matches!(fault, Fault::Stall | Fault::StallIndexes) {
            drop(self.changed.wait_while(held, |held| held.0 == fault));
        }
        if strikes { fault } else { Fault::None }
    }
}
