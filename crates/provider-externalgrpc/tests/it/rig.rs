//! The provider, and the toy cloud behind a server on loopback.

use std::{
    fs,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use plimsoll_fake_plugin::{Form, State, Status, issue_certificates, serve};
use plimsoll_model::{GroupId, GroupOptions};
use plimsoll_provider::{
    Clock, Fence, Provider, Scope, async_trait,
    conformance::{Fate, Rig, Sizes, Truth},
};
use plimsoll_provider_externalgrpc::{CloudConfig, ExternalGrpcProvider, Node, NodeLookup};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinSet, time};

use crate::cloud::{Pool, Quirk, Toy, WriteFault, template};

#[derive(Default)]
pub struct Nodes(pub Mutex<Vec<Node>>);

#[async_trait]
impl NodeLookup for Nodes {
    async fn find(&self, ids: &[&str]) -> Result<Vec<Node>, String> {
        let mut nodes = self.0.lock().unwrap().clone();
        nodes.retain(|node| ids.contains(&node.provider_id.as_str()));
        Ok(nodes)
    }
}

pub struct Plugin {
    pub cloud: Arc<Toy>,
    pub nodes: Arc<Nodes>,
    pub folder: TempDir,
    pub address: SocketAddr,
    /// The lines of the config file that name certificates.
    pub tls: String,
    /// By default so long that no jump of the clock ends a call.
    pub timeout: &'static str,
    _server: JoinSet<()>,
}

/// Sockets need a clock that runs, so it is stopped only to be moved.
pub async fn pass(seconds: u64) {
    time::pause();
    time::advance(Duration::from_secs(seconds)).await;
    time::resume();
}

impl Plugin {
    pub async fn new(form: Form, quirk: Option<Quirk>, is_tls: bool) -> Self {
        let (cloud, folder) = (Arc::new(Toy::default()), TempDir::new().unwrap());
        cloud.world().quirk = quirk;
        cloud.world().template = Some(template());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let certificates = is_tls.then(|| folder.path().to_owned());
        let tls = certificates
            .as_deref()
            .map(|it| issue_certificates(it).unwrap());
        let (mut server, served) = (JoinSet::new(), cloud.clone());
        server.spawn(async move {
            serve(served, form, listener, certificates.as_deref())
                .await
                .unwrap()
        });
        Self {
            cloud,
            nodes: Arc::default(),
            folder,
            address,
            tls: tls.unwrap_or_default(),
            timeout: "1000h",
            _server: server,
        }
    }

    pub fn add(&self, id: &str, Sizes { min, desired, max }: Sizes) -> GroupId {
        let [min, target, max] = [min, desired, max].map(u32::cast_signed);
        let mut world = self.cloud.world();
        world.pools.insert(
            id.into(),
            Pool {
                min,
                max,
                target,
                ..Pool::default()
            },
        );
        world.settle();
        id.into()
    }

    pub async fn observed(&self) -> Arc<dyn Provider> {
        let provider = self.start(Fence::open()).await;
        provider.observe(Scope::All).await.unwrap();
        provider
    }
}

#[async_trait]
impl Rig for Plugin {
    async fn new_group(&mut self, sizes: Sizes) -> GroupId {
        self.cloud.world().next_write = None;
        self.add("workers", sizes)
    }

    async fn start(&self, fence: Fence) -> Arc<dyn Provider> {
        // No read can show a new process a write that all reads lag. The planner stores the time of
        // each write, and a new leader waits the lag out.
        if self.cloud.world().quirk == Some(Quirk::Lags) {
            self.settle().await;
        }
        let Self {
            address,
            tls,
            timeout,
            ..
        } = self;
        let path = self.folder.path().join("config");
        fs::write(
            &path,
            format!("address: {address}\ngrpc_timeout: {timeout}\n{tls}"),
        )
        .unwrap();
        let defaults = GroupOptions {
            utilization_threshold: Some(0.5),
            gpu_utilization_threshold: Some(0.5),
            unneeded_time: Some(Duration::from_mins(10)),
            unready_time: Some(Duration::from_mins(20)),
            ignore_daemon_utilization: Some(false),
            max_provision_time: Some(Duration::from_mins(15)),
            max_startup_time: None,
        };
        let (config, nodes) = (CloudConfig::read(&path).unwrap(), self.nodes.clone());
        Arc::new(ExternalGrpcProvider::new(
            config,
            defaults,
            nodes,
            Clock::System,
            fence,
        ))
    }

    async fn settle(&self) {
        self.cloud.world().settle();
        pass(36).await;
    }

    async fn truth(&self, group: &GroupId) -> Truth {
        let pool = self.cloud.world().pool(group.as_str()).clone();
        let staying = pool.instances.iter().filter(|it| it.1 != State::Deleting);
        Truth {
            desired: pool.target.cast_unsigned(),
            instances: staying.map(|it| it.0.as_str().into()).collect(),
        }
    }

    async fn set_desired(&self, group: &GroupId, desired: u32) {
        self.cloud.world().pool(group.as_str()).target = desired.cast_signed();
    }

    async fn break_next_write(&self, fate: Fate) {
        self.cloud.world().next_write = Some(WriteFault::Answers {
            applied: fate == Fate::Applied,
            answer: Err(Status::unavailable("the connection broke")),
        });
    }
}
