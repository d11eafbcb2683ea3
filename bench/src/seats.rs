//! The places of a cluster's nodes on loopback. Each node is a broker and a voter.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Result, ensure};
use skidway_client::{Connection, request};

use crate::broker::{PATIENCE, Starting};
use crate::options::Setting;
use crate::{Broker, Launch, tls, wait};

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
    let addresses = free_addresses(3 * count)?;
    let [for_clients, for_voters, for_tls] = [0, 1, 2].map(|at| &addresses[at * count..][..count]);
    let for_tls = |index: usize| tls::is_wanted(launch).then_some(for_tls[index]);
    let starting = (0..count).map(|index| {
        let mut settings = place(index, for_clients[index], for_tls(index), for_voters);
        settings.extend_from_slice(&launch.settings);
        spawn(&Launch { settings, ..launch.clone() })
    });
    let starting = starting.collect::<Result<Vec<_>>>()?.into_iter().zip(for_clients);
    let nodes = starting.map(|(node, &address)| node.answering_at(|_| Ok(Some(address))));
    let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
    for (index, node) in nodes.iter_mut().enumerate() {
        node.tls_address = for_tls(index);
        let mut connection = Connection::connect(node.address())?;
        wait::until("every broker to be listed", PATIENCE, || {
            let listed = connection.call(4, &request::metadata(&[]))?.brokers.len();
            Ok((listed == count).then_some(()))
        })?;
    }
    Ok(nodes)
}

fn place(
    index: usize,
    for_clients: SocketAddr,
    for_tls: Option<SocketAddr>,
    for_voters: &[SocketAddr],
) -> Vec<Setting> {
    let voters = (1..).zip(for_voters).map(|(id, address)| format!("{id}@{address}"));
    let tls = for_tls.map(|address| format!(",{}://{address}", tls::LISTENER)).unwrap_or_default();
    let settings = [
        ("process.roles", "broker,controller".to_owned()),
        ("node.id", (index + 1).to_string()),
        ("listeners", format!("PLAINTEXT://{for_clients}{tls},CONTROLLER://{}", for_voters[index])),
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
