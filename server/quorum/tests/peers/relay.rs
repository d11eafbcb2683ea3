//! Stands between one node and another's listener, so that a test can cut that way alone.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

pub(crate) struct Relay {
    pub(crate) address: SocketAddr,
    is_cut: watch::Sender<bool>,
}

impl Relay {
    pub(crate) fn to(target: SocketAddr, runtime: &Runtime) -> Self {
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (is_cut, cuts)) = (listener.local_addr().unwrap(), watch::channel(false));
        runtime.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(carry(caller, target, cuts.clone()));
            }
        });
        Self { address, is_cut }
    }

    pub(crate) fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

/// During a cut nothing moves, and neither end is told. What was sent arrives late, after it.
async fn carry(mut caller: TcpStream, target: SocketAddr, mut cuts: watch::Receiver<bool>) {
    let copy = async {
        let mut callee = TcpStream::connect(target).await?;
        caller.set_nodelay(true).and(callee.set_nodelay(true))?;
        copy_bidirectional(&mut caller, &mut callee).await
    };
    let mut copy = std::pin::pin!(copy);
    while cuts.wait_for(|&is_cut| !is_cut).await.is_ok() {
        tokio::select! {
            biased;
            _ = cuts.wait_for(|&is_cut| is_cut) => {}
            _ = &mut copy => return,
        }
    }
}
