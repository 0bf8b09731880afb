//! The conformance rig. The controller acts only when told to settle, which is as slow as one can be.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use http::{Method, Request};
use http_body_util::BodyExt;
use kube::client::Body;
use plimsoll_fake_machines::{FakeMachines, Flavour, Pool};
use plimsoll_model::GroupId;
use plimsoll_provider::{
    Fence, Provider, Scope, async_trait,
    conformance::{Fate, Rig, Sizes, Truth},
};
use plimsoll_provider_machines::{Backend, Clients, MachinesProvider, Options};
use serde_json::json;

/// The path of a collection, and what an open watch of it has delivered lately.
type Watch = (String, Weak<Mutex<String>>);

pub struct Machines {
    pub fake: FakeMachines,
    /// The newest. Each has a namespace to itself.
    pub pool: Pool,
    pub options: Options,
    /// The method and URI of each call of a provider to the management cluster.
    pub calls: Arc<Mutex<Vec<String>>>,
    name: String,
    made: u32,
    fault: Arc<Mutex<Option<Fate>>>,
    watches: Arc<Mutex<Vec<Watch>>>,
}

impl Machines {
    /// Its groups are of this kind.
    pub fn new(fake: FakeMachines, kind: &'static str, watch: bool) -> Self {
        let mut options = Options::default();
        options.watch = watch;
        options.api_version = fake.switches.v1beta1.then(|| "v1beta1".into());
        Self {
            name: format!("{}-{kind}-{watch}", fake.switches.release)
                .to_lowercase()
                .replace('.', "-"),
            fake,
            pool: Pool {
                kind,
                ..Pool::new("", "")
            },
            options,
            calls: Arc::default(),
            made: 0,
            fault: Arc::default(),
            watches: Arc::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes an unmanaged object in each watched collection, and waits for its watch to deliver that.
    async fn flush_watches(&self) {
        let watches = self.watches.lock().unwrap().clone();
        for (path, delivered) in watches {
            let token = format!(
                "flush-{:?}",
                std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap()
            );
            let is_behind =
                || (delivered.upgrade()).is_some_and(|it| !it.lock().unwrap().contains(&token));
            if is_behind() {
                let (rest, parts) = (&self.fake.management, Vec::from_iter(path.split('/')));
                let kinds = [
                    "MachineDeployment",
                    "MachineSet",
                    "MachinePool",
                    "Machine",
                    "Cluster",
                ];
                let kind =
                    (kinds.iter()).find(|kind| parts[6] == format!("{kind}s").to_lowercase());
                let object = json!({"apiVersion": parts[2..4].join("/"), "kind": kind, "metadata": {"name": "zz"}});
                rest.ensure(&path, &object).await.unwrap();
                let patch = json!({"metadata": {"annotations": {"flush": token}}});
                rest.patch(&format!("{path}/zz"), &patch).await.unwrap();
            }
            while is_behind() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
    }

    pub async fn add(&mut self, shape: impl FnOnce(Pool) -> Pool) -> GroupId {
        self.made += 1;
        self.pool = shape(Pool {
            kind: self.pool.kind,
            ..Pool::new(&format!("{}-{}", self.name, self.made), "workers")
        });
        self.fault.lock().unwrap().take();
        self.fake.create(&self.pool).await.unwrap();
        self.settle().await;
        let Pool {
            kind,
            namespace,
            name,
            ..
        } = &self.pool;
        GroupId::new(&match self.fake.switches.flavour {
            Flavour::ClusterApi => format!("{kind}/{namespace}/{name}"),
            Flavour::Mcm => format!("{namespace}.{name}"),
        })
    }

    pub async fn observed(&self, fence: Fence) -> Arc<dyn Provider> {
        let provider = self.start(fence).await;
        provider.observe(Scope::All).await.unwrap();
        provider
    }

    /// A client whose calls are noted, and whose next write can be made to get no answer.
    fn faulty_client(&self) -> kube::Client {
        let (client, fault) = (self.fake.management.0.clone(), self.fault.clone());
        let (calls, watches) = (self.calls.clone(), self.watches.clone());
        let service = tower::service_fn(move |request: Request<Body>| {
            let (client, uri) = (client.clone(), request.uri().clone());
            let fate = (fault.lock().unwrap()).take_if(|_| request.method() != Method::GET);
            (calls.lock().unwrap()).push(format!("{} {uri}", request.method()));
            let delivered = Arc::new(Mutex::new(String::new()));
            if uri
                .query()
                .is_some_and(|query| query.contains("watch=true"))
            {
                (watches.lock().unwrap()).push((uri.path().into(), Arc::downgrade(&delivered)));
            }
            async move {
                let response = if fate == Some(Fate::Lost) {
                    None
                } else {
                    Some(client.send(request).await?)
                };
                let response = response.filter(|_| fate.is_none());
                let response = response.ok_or(tower::BoxError::from("the connection broke"))?;
                Ok::<_, tower::BoxError>(response.map(|body| {
                    body.map_frame(move |frame| {
                        let text = frame.data_ref().map(|data| String::from_utf8_lossy(data));
                        delivered
                            .lock()
                            .unwrap()
                            .push_str(&text.unwrap_or_default());
                        frame
                    })
                }))
            }
        });
        kube::Client::new(service, "default")
    }
}

#[async_trait]
impl Rig for Machines {
    async fn new_group(&mut self, Sizes { min, desired, max }: Sizes) -> GroupId {
        self.add(|pool| Pool {
            min,
            replicas: desired,
            max,
            ..pool
        })
        .await
    }

    async fn start(&self, fence: Fence) -> Arc<dyn Provider> {
        let clients = Clients {
            management: self.faulty_client(),
            workload: self.fake.workload.0.clone(),
        };
        let Pool {
            namespace,
            name,
            min,
            max,
            ..
        } = &self.pool;
        let backend = match self.fake.switches.flavour {
            Flavour::ClusterApi => Backend::ClusterApi {
                api_group: "cluster.x-k8s.io",
                discovery: &[format!("clusterapi:namespace={namespace}")],
            },
            Flavour::Mcm => Backend::Mcm {
                nodes: &[format!("{min}:{max}:{namespace}.{name}")],
            },
        };
        Arc::new(MachinesProvider::open(backend, clients, fence, self.options.clone()).unwrap())
    }

    async fn settle(&self) {
        self.fake.reconcile(&self.pool.namespace).await.unwrap();
        self.flush_watches().await;
    }

    async fn truth(&self, _: &GroupId) -> Truth {
        let names = self.fake.machines(&self.pool).await.unwrap();
        Truth {
            desired: self.fake.replicas(&self.pool).await.unwrap(),
            instances: names.iter().map(|name| name.as_str().into()).collect(),
        }
    }

    async fn set_desired(&self, _: &GroupId, desired: u32) {
        self.fake
            .patch(&self.pool, &json!({"spec": {"replicas": desired}}))
            .await
            .unwrap();
    }

    async fn break_next_write(&self, fate: Fate) {
        *self.fault.lock().unwrap() = Some(fate);
    }
}
