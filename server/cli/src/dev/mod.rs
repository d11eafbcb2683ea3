//! `skidway dev`: a broker or a cluster for tests, as one `skidway serve` process for each node.

mod scratch;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::{env, fs, thread};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::net::TcpSocket;

use self::scratch::Scratch;

/// The first node's, as for a node that runs alone.
const HTTP_PORT: u16 = 9404;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How many nodes, each a broker and a voter
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=9))]
    nodes: u16,
    /// Keep the data here from one run to the next, not in a temporary directory
    #[arg(long)]
    dir: Option<PathBuf>,
    /// The first node's port; the others follow it. With 0, every port is a free one
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u16).range(..=65_000))]
    port: u16,
    /// A setting for every node
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

enum Event {
    Ready { node: u16, addresses: Addresses },
    Exited { node: u16 },
    Signalled,
}

#[derive(Clone)]
struct Addresses {
    kafka: String,
    http: String,
}

/// Dropping it stops the nodes, and waits for them.
#[derive(Default)]
struct Nodes(Vec<Option<Child>>);

pub(crate) fn run(arguments: Arguments) -> anyhow::Result<()> {
    // First, so that no signal can leave a temporary directory behind.
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).context("cannot listen for signals")?;
    if let Some(dir) = &arguments.dir {
        scratch::keep(dir);
        return run_in(dir, None, &arguments, signals);
    }
    let scratch = Scratch::create()?;
    run_in(scratch.path(), Some(&scratch), &arguments, signals)?;
    scratch.remove()
}

fn run_in(
    dir: &Path,
    scratch: Option<&Scratch>,
    arguments: &Arguments,
    mut signals: Signals,
) -> anyhow::Result<()> {
    let size = &arguments.nodes;
    ensure!(
        !dir.to_string_lossy().contains(','),
        "{dir:?} has a comma in it; choose another --dir"
    );
    ensure!(
        !dir.join(format!("node-{}", size + 1)).exists(),
        "{dir:?} holds a cluster of more than {size} nodes; raise --nodes, or choose another --dir"
    );
    fs::create_dir_all(dir).with_context(|| format!("cannot create {dir:?}"))?;

    let (sender, events) = mpsc::channel();
    let on_signal = sender.clone();
    thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(Event::Signalled)));

    let ports: Vec<_> = (0..*size).map(|_| reserve_port()).collect::<Result<_, _>>()?;
    let controllers = Vec::from_iter(ports.iter().map(|&(_, address)| address));
    let mut nodes = Nodes::default();
    for node in 1..=*size {
        let mut command = arguments.command(dir, node, &controllers)?;
        // A node reads no input. This way it holds the directory if it outlives this process.
        command.stdin(scratch.map(Scratch::hold).transpose()?.map_or(Stdio::null(), Stdio::from));
        nodes.0.push(Some(spawn(command, node, sender.clone())?));
    }

    let mut addresses = vec![None; nodes.0.len()];
    for event in &events {
        match event {
            Event::Ready { node, addresses: own } => {
                addresses[usize::from(node) - 1] = Some(own);
                if let Some(all) = addresses.iter().cloned().collect::<Option<Vec<_>>>() {
                    announce(&all, &nodes, dir);
                }
            }
            Event::Exited { node } => {
                let mut child = nodes.0[usize::from(node) - 1].take().expect("a node exits once");
                let status = child.wait().context("cannot wait for a node")?;
                if addresses.iter().any(Option::is_none) {
                    bail!("node {node} ended before the cluster was ready ({status})");
                }
                // To kill one is a fair thing to try.
                ensure!(nodes.0.iter().any(Option::is_some), "every node has ended");
                drop(writeln!(io::stderr(), "Node {node} has ended ({status}). The others go on."));
            }
            Event::Signalled => break,
        }
    }
    nodes.stop()
}

impl Arguments {
    fn command(
        &self,
        dir: &Path,
        node: u16,
        controllers: &[SocketAddr],
    ) -> anyhow::Result<Command> {
        let port = |first: u16| if self.port == 0 { 0 } else { first + node - 1 };
        let voters = (1..).zip(controllers).map(|(id, address)| format!("{id}@{address}"));
        let controller = controllers[usize::from(node) - 1];
        let defaults = [
            // Each node pins its cores from the first CPU on, so more would only share them.
            "skidway.cores=1".to_owned(),
            "skidway.journal.bytes=33554432".to_owned(),
            "skidway.log.level=warn".to_owned(),
            "group.initial.rebalance.delay.ms=0".to_owned(),
            format!("default.replication.factor={}", self.nodes.min(3)),
            format!("min.insync.replicas={}", if self.nodes < 3 { 1 } else { 2 }),
        ];
        let key = |setting: &str| setting.split('=').next().map(|key| key.trim().to_owned());
        let is_kept = |it: &String| !self.overrides.iter().any(|given| key(given) == key(it));
        let fixed = [
            format!("node.id={node}"),
            format!("log.dirs={}", dir.join(format!("node-{node}")).display()),
            format!(
                "listeners=PLAINTEXT://127.0.0.1:{},CONTROLLER://{controller}",
                port(self.port)
            ),
            "controller.listener.names=CONTROLLER".to_owned(),
            format!("controller.quorum.voters={}", Vec::from_iter(voters).join(",")),
            format!("skidway.http.listener=127.0.0.1:{}", port(HTTP_PORT)),
        ];

        let mut command = Command::new(env::current_exe().context("cannot find this program")?);
        command.arg("serve");
        for setting in
            defaults.into_iter().filter(is_kept).chain(self.overrides.clone()).chain(fixed)
        {
            command.arg("--override").arg(setting);
        }
        // Such a variable describes one node, and probably of another cluster.
        skidway_config::withhold_variables(&mut command);
        Ok(command)
    }
}

/// Bound but not listening: the port is given to nobody else, and its node can still listen on it.
fn reserve_port() -> anyhow::Result<(TcpSocket, SocketAddr)> {
    let reserve = || {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        socket.local_addr().map(|address| (socket, address))
    };
    reserve().context("cannot find a free port")
}

fn spawn(mut command: Command, node: u16, events: Sender<Event>) -> anyhow::Result<Child> {
    // In a group of its own, a node hears of Ctrl-C from this process alone.
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    let mut child = command.spawn().with_context(|| format!("cannot start node {node}"))?;

    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let log = thread::spawn(move || {
        lines(stderr).for_each(|line| drop(writeln!(io::stderr(), "node {node}: {line}")));
    });
    thread::spawn(move || {
        for line in lines(stdout) {
            let ready = line.strip_prefix("ready kafka=").and_then(|it| it.split_once(" http="));
            if let Some((kafka, http)) = ready {
                let addresses = Addresses { kafka: kafka.to_owned(), http: http.to_owned() };
                drop(events.send(Event::Ready { node, addresses }));
            }
        }
        // Its last words come before the news of its end.
        drop(log.join());
        drop(events.send(Event::Exited { node }));
    });
    Ok(child)
}

fn lines(output: impl Read) -> impl Iterator<Item = String> {
    BufReader::new(output).lines().map_while(Result::ok)
}

fn announce(addresses: &[Addresses], nodes: &Nodes, dir: &Path) {
    for ((node, own), child) in (1..).zip(addresses).zip(nodes.0.iter().flatten()) {
        let (Addresses { kafka, http }, pid) = (own, child.id());
        drop(writeln!(io::stderr(), "Node {node} is process {pid}, at {kafka} and http://{http}."));
    }
    drop(writeln!(io::stderr(), "The data is in {dir:?}. Ctrl-C stops every node."));
    let bootstrap = Vec::from_iter(addresses.iter().map(|it| it.kafka.as_str())).join(",");
    drop(writeln!(io::stdout(), "ready bootstrap={bootstrap}"));
}

impl Nodes {
    fn stop(&mut self) -> anyhow::Result<()> {
        for child in self.0.iter().flatten() {
            // One that was paused must run in order to stop.
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = kill_process(Pid::from_child(child), signal);
            }
        }
        let mut outcome = Ok(());
        for (node, child) in (1..).zip(self.0.drain(..)) {
            let Some(mut child) = child else { continue };
            let status = child.wait().context("cannot wait for a node")?;
            if status.code().is_some_and(|code| code != 0) {
                outcome = Err(anyhow::anyhow!("node {node} did not stop cleanly ({status})"));
            }
        }
        outcome
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        drop(self.stop());
    }
}
