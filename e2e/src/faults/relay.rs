//! A TCP relay on loopback that fails as networks do.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Result;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::broadcast,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy)]
enum Fate {
    Closed,
    Silent,
}

pub(super) struct Relay {
    pub address: SocketAddr,
    is_cut: Arc<AtomicBool>,
    open_connections: broadcast::Sender<Fate>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let (is_cut, fates) = (Arc::new(AtomicBool::new(false)), broadcast::Sender::new(1));
        let (refuses, open_connections) = (is_cut.clone(), fates.clone());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let fate = fates.subscribe();
                if !refuses.load(Ordering::SeqCst) {
                    connections.spawn(carry(client, target, fate));
                }
            }
        });
        Ok(Self {
            address,
            is_cut,
            open_connections,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// Closes every connection, and new ones too until [`Self::fix`].
    pub fn cut(&self) {
        self.is_cut.store(true, Ordering::SeqCst);
        let _ = self.open_connections.send(Fate::Closed);
    }

    pub fn fix(&self) {
        self.is_cut.store(false, Ordering::SeqCst);
    }

    /// The open connections stay open and carry nothing more, as when a NAT has forgotten them. Returns
    /// how many there are.
    pub fn silence(&self) -> usize {
        self.open_connections.send(Fate::Silent).unwrap_or(0)
    }
}

async fn carry(
    mut client: TcpStream,
    target: SocketAddr,
    mut fate: broadcast::Receiver<Fate>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        fate = fate.recv() => match fate {
            Ok(Fate::Silent) => std::future::pending().await,
            _ => Ok(()),
        },
        copied = copy_bidirectional(&mut client, &mut server) => copied.map(drop),
    }
}
