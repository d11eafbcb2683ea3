//! Stands between the tool and a real broker, and does one thing wrong.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;

/// The fault strikes this Produce request, counted from 0.
const VICTIM: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Acknowledges it, and does not pass it on.
    Lose,
    /// Acknowledges it and all later ones, and passes none on.
    LoseTheRest,
    Double,
    Pause(Duration),
    /// Never answers it.
    Stall,
}

/// Passes on one request at a time, for as long as the test runs.
pub(crate) fn serve(listener: TcpListener, broker: SocketAddr, fault: Fault) {
    let produces = Arc::new(AtomicUsize::new(0));
    thread::spawn(move || {
        for client in listener.incoming() {
            let produces = produces.clone();
            thread::spawn(move || relay(client?, TcpStream::connect(broker)?, fault, &produces));
        }
    });
}

fn relay(
    mut client: TcpStream,
    mut broker: TcpStream,
    fault: Fault,
    produces: &AtomicUsize,
) -> io::Result<()> {
    let mut reply = Vec::new();
    loop {
        let request = read_frame(&mut client)?;
        let is_produce = request[4..6] == (ApiKey::Produce as i16).to_be_bytes();
        let number = if is_produce { produces.fetch_add(1, Ordering::Relaxed) } else { 0 };
        let times = match (fault, number) {
            (Fault::Lose, VICTIM) | (Fault::LoseTheRest, VICTIM..) => 0,
            (Fault::Double, VICTIM) => 2,
            (Fault::Pause(duration), VICTIM) => {
                thread::sleep(duration);
                1
            }
            (Fault::Stall, VICTIM) => return io::copy(&mut client, &mut io::sink()).map(drop),
            _ => 1,
        };
        for _ in 0..times {
            broker.write_all(&request)?;
            reply = read_frame(&mut broker)?;
        }
        // With this request's correlation id, the last reply will do for one that was not sent on.
        reply[4..8].copy_from_slice(&request[8..12]);
        client.write_all(&reply)?;
    }
}

/// With its size prefix.
fn read_frame(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut prefix = [0; 4];
    socket.read_exact(&mut prefix)?;
    let mut frame = prefix.to_vec();
    frame.resize(4 + u32::from_be_bytes(prefix) as usize, 0);
    socket.read_exact(&mut frame[4..])?;
    Ok(frame)
}
