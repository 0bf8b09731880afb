//! An API server full of pods, a fake cloud, and one autoscaler at a time between them.
//!
//! No scheduler or kubelet runs: pending pods are written with the scheduler's verdict on them.

use std::{
    collections::BTreeSet,
    net::Ipv4Addr,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use plimsoll_control_plane::{ControlPlane, Options, wait_for};
use plimsoll_fake_asg::{CloudSpec, Entry, Fact, FakeCloud, Kubelet};
use plimsoll_model::Quantity;
use serde_json::{Map, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{
    etcd::{Etcd, Stored},
    objects::{self, PENDING, RUNNING},
    process::{Process, Program, Surroundings},
};

const REGION: &str = "eu-central-1";
/// An autoscaler that has bought enough and then writes nothing for this long has finished.
const QUIET: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub nodes: u32,
    pub groups: u32,
    /// No two pods have the same requests or labels.
    pub unlike: bool,
}

pub fn group_name(index: u32) -> String {
    format!("group-{index}")
}

pub struct Rig {
    pub plane: ControlPlane,
    pub etcd: Etcd,
    /// The running pods take long to write, so they stay from one session to the next.
    loaded: Option<Size>,
    logs: PathBuf,
    _scratch: tempfile::TempDir,
}

/// One life of one autoscaler.
pub struct Session<'r> {
    pub rig: &'r mut Rig,
    pub cloud: FakeCloud,
    pub nodes: Vec<String>,
    endpoint: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
    journal_read: usize,
}

/// How an autoscaler answered some pending pods.
#[derive(Default)]
pub struct Answer {
    /// Each resize: the group, and when.
    pub writes: Vec<(String, Timestamp)>,
    pub nodes: u32,
    /// The process's CPU time at the last of them.
    pub cpu_seconds: f64,
}

impl Rig {
    pub async fn start(logs: Option<PathBuf>) -> Result<Self> {
        let plane = ControlPlane::start(Options {
            // A cache of 150,000 pods would take the API server many gigabytes. Without one there
            // are no bookmarks, so compaction would make every quiet watch list again.
            api_server_args: vec![
                "--watch-cache=false".into(),
                "--etcd-compaction-interval=0".into(),
            ],
            logs: logs.clone(),
            ..Options::default()
        })
        .await?;
        let (etcd, scratch) = (Etcd::new(plane.etcd_url())?, tempfile::tempdir()?);
        etcd.put([objects::namespace(PENDING)]).await?;
        Ok(Self {
            plane,
            etcd,
            loaded: None,
            logs: logs.unwrap_or_else(|| scratch.path().into()),
            _scratch: scratch,
        })
    }

    /// A new cloud, and a cluster of full nodes with no trace of an earlier autoscaler.
    pub async fn session(&mut self, size: Size) -> Result<Session<'_>> {
        let cloud = FakeCloud::new(&cloud_spec(size)?, 1, Timestamp::now())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let server = AbortOnDropHandle::new(tokio::spawn(cloud.clone().serve(listener)));
        for folder in [
            "minions",
            "csinodes",
            "events",
            "configmaps/kube-system",
            "leases/kube-system",
        ] {
            self.etcd.clear(folder).await?;
        }
        self.clear_namespace(PENDING).await?;
        let kubelets = cloud.kubelets();
        self.register(&kubelets).await?;
        let nodes: Vec<_> = kubelets
            .iter()
            .map(|kubelet| kubelet.node_name().to_owned())
            .collect();
        if self.loaded.replace(size) != Some(size) {
            let first = kubelets.first().context("the cloud has no nodes")?.node();
            let cpu: Quantity = first["status"]["allocatable"]["cpu"]
                .as_str()
                .unwrap_or_default()
                .parse()?;
            self.clear_namespace(RUNNING).await?;
            self.etcd
                .put(objects::residents(&nodes, cpu.millis(), size.unlike))
                .await?;
        }
        self.etcd.clear("daemonsets").await?;
        if size.unlike {
            self.etcd.put((0..10).map(objects::daemon_set)).await?;
        }
        let journal_read = cloud.journal_from(0).len();
        Ok(Session {
            rig: self,
            cloud,
            nodes,
            endpoint,
            _server: server,
            journal_read,
        })
    }

    pub async fn clear_namespace(&self, namespace: &str) -> Result<()> {
        self.etcd.clear(&format!("pods/{namespace}")).await?;
        self.etcd.clear(&format!("replicasets/{namespace}")).await
    }

    async fn register(&self, kubelets: &[Kubelet]) -> Result<()> {
        let objects = |kubelet: &Kubelet| {
            [
                Stored::new("minions", &kubelet.node()),
                Stored::new("csinodes", &kubelet.csi_node()),
            ]
        };
        self.etcd.put(kubelets.iter().flat_map(objects)).await
    }
}

fn cloud_spec(Size { nodes, groups, .. }: Size) -> Result<CloudSpec> {
    let group = |index: u32| {
        let desired = nodes / groups + u32::from(index < nodes % groups);
        let zone = format!("{REGION}{}", ["a", "b", "c"][index as usize % 3]);
        let spec = json!({"desired": desired, "max": desired + 2000, "zones": [zone], "launchTemplate": {"instanceType": "m5.4xlarge"}});
        (group_name(index), spec)
    };
    let groups: Map<_, _> = (0..groups).map(group).collect();
    let timing = json!({"reaction": "1s", "pending": "1s", "boot": "2s"});
    Ok(serde_json::from_value(
        json!({"region": REGION, "groups": groups, "timing": timing}),
    )?)
}

impl Session<'_> {
    pub fn start(
        &self,
        program: &Program,
        flags: &[&str],
        millicores: Option<u32>,
    ) -> Result<Process> {
        let around = Surroundings {
            kubeconfig: &self.rig.plane.kubeconfig(),
            region: REGION,
            aws_endpoint: &self.endpoint,
            log: &self.rig.logs.join("autoscaler.log"),
            flags,
            millicores,
        };
        Process::start(program, &around)
    }

    /// What has happened in the cloud since this was last called.
    pub fn news(&mut self) -> Vec<Entry> {
        let news = self.cloud.journal_from(self.journal_read);
        self.journal_read += news.len();
        news
    }

    /// Adds the resizes since the last call to `answer`, and returns whether there were any.
    pub fn note_resizes(&mut self, process: &mut Process, answer: &mut Answer) -> Result<bool> {
        process.check()?;
        let before = answer.writes.len();
        for Entry { at, fact } in self.news() {
            if let Fact::DesiredWritten {
                group, from, to, ..
            } = fact
                && to > from
            {
                answer.writes.push((group, at));
                answer.nodes += to - from;
                answer.cpu_seconds = process.cpu_seconds()?;
            }
        }
        Ok(answer.writes.len() > before)
    }

    /// Waits until at least `nodes` have been bought, and buying has stopped.
    pub async fn await_purchase(
        &mut self,
        process: &mut Process,
        nodes: u32,
        limit: Duration,
    ) -> Result<Answer> {
        let (mut answer, started) = (Answer::default(), Instant::now());
        let mut last_write = started;
        while answer.nodes < nodes || last_write.elapsed() < QUIET {
            ensure!(
                started.elapsed() < limit,
                "{} of at least {nodes} nodes were bought in {limit:?}",
                answer.nodes
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
            if self.note_resizes(process, &mut answer)? {
                last_write = Instant::now();
            }
        }
        Ok(answer)
    }

    /// Lets every node that has been bought join, and takes the pending pods away.
    pub async fn settle(&mut self) -> Result<()> {
        let wanted: u32 = self.cloud.groups().iter().map(|group| group.desired).sum();
        let known: BTreeSet<_> = self.nodes.iter().map(String::as_str).collect();
        let arrived = wait_for(
            "the new nodes to be ready",
            Duration::from_secs(120),
            || {
                let mut new = self.cloud.kubelets();
                new.retain(|kubelet| !known.contains(kubelet.node_name()));
                let is_ready = |kubelet: &Kubelet| {
                    kubelet.node()["status"]["conditions"][0]["status"] == "True"
                };
                std::future::ready(Ok((known.len() + new.len() == wanted as usize
                    && new.iter().all(is_ready))
                .then_some(new)))
            },
        )
        .await?;
        self.rig.register(&arrived).await?;
        self.nodes
            .extend(arrived.iter().map(|kubelet| kubelet.node_name().to_owned()));
        self.rig.clear_namespace(PENDING).await
    }
}
