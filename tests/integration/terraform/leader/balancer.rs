//! Stands in for a Service: it gives each connection to the next of its backends.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::support::{block_on, free_address};

pub struct Balancer {
    pub address: SocketAddr,
    backends: watch::Sender<Vec<SocketAddr>>,
    _task: JoinSet<()>,
}

impl Balancer {
    pub fn start() -> Self {
        let (address, backends, mut task) = (free_address(), watch::Sender::default(), JoinSet::new());
        block_on(async { task.spawn(serve(TcpListener::bind(address).await.unwrap(), backends.subscribe())) });
        Self { address, backends, _task: task }
    }

    /// Open connections stay, unless no backend is left.
    pub fn send_to(&self, backends: &[SocketAddr]) {
        self.backends.send_replace(backends.to_vec());
    }
}

async fn serve(listener: TcpListener, backends: watch::Receiver<Vec<SocketAddr>>) {
    for turn in 0.. {
        let (mut client, _) = listener.accept().await.unwrap();
        let Some(backend) = backends.borrow().iter().cycle().nth(turn).copied() else { continue };
        let mut backends = backends.clone();
        tokio::spawn(async move {
            let relay = async { copy_bidirectional(&mut client, &mut TcpStream::connect(backend).await?).await };
            tokio::select! { _ = relay => {}, _ = backends.wait_for(Vec::is_empty) => {} }
        });
    }
}
