//! The places of a cluster's nodes on loopback. Each node is a broker and a voter.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Result, ensure};
use skidway_client::{Connection, request};

use crate::broker::{PATIENCE, Starting};
use crate::options::Setting;
use crate::{Broker, Launch, wait};

/// Starts nodes 1 to `count`, and waits until each lists them all. `spawn` is given what to launch
/// one with: the settings of its place, and then those of `launch`.
pub(crate) fn fill(
    count: usize,
    launch: &Launch,
    spawn: impl Fn(&Launch) -> Result<Starting>,
) -> Result<Vec<Broker>> {
    ensure!(
        launch.settings.iter().all(|(key, _)| key != "listeners"),
        "`listeners` cannot be set: the launcher picks free ports on loopback"
    );
    let addresses = free_addresses(2 * count)?;
    let (for_clients, for_voters) = addresses.split_at(count);
    let starting = (0..count).map(|index| {
        let mut settings = place(index, for_clients[index], for_voters);
        settings.extend_from_slice(&launch.settings);
        spawn(&Launch { settings, ..launch.clone() })
    });
    let starting = starting.collect::<Result<Vec<_>>>()?.into_iter().zip(for_clients);
    let nodes = starting.map(|(node, &address)| node.answering_at(|_| Ok(Some(address))));
    let nodes = nodes.collect::<Result<Vec<_>>>()?;
    for node in &nodes {
        let mut connection = Connection::connect(node.address())?;
        wait::until("every broker to be listed", PATIENCE, || {
            let listed = connection.call(4, &request::metadata(&[]))?.brokers.len();
            Ok((listed == count).then_some(()))
        })?;
    }
    Ok(nodes)
}

fn place(index: usize, for_clients: SocketAddr, for_voters: &[SocketAddr]) -> Vec<Setting> {
    let voters = (1..).zip(for_voters).map(|(id, address)| format!("{id}@{address}"));
    let settings = [
        ("process.roles", "broker,controller".to_owned()),
        ("node.id", (index + 1).to_string()),
        ("listeners", format!("PLAINTEXT://{for_clients},CONTROLLER://{}", for_voters[index])),
        ("controller.listener.names", "CONTROLLER".to_owned()),
        ("controller.quorum.voters", Vec::from_iter(voters).join(",")),
    ];
    settings.map(|(key, value)| (key.to_owned(), value)).into()
}

fn free_addresses(count: usize) -> Result<Vec<SocketAddr>> {
    // All are held at once, so they differ.
    let held = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let held = held.collect::<Result<Vec<_>, _>>()?;
    Ok(held.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?)
}
