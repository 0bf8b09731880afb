//! The conformance rig. The controller acts only when told to settle, which is as slow as one can be.

use std::sync::{Arc, Mutex};

use http::{Method, Request};
use kube::client::Body;
use plimsoll_fake_machines::{FakeMachines, Flavour, Pool};
use plimsoll_model::GroupId;
use plimsoll_provider::{
    Fence, Provider, Scope, async_trait,
    conformance::{Fate, Rig, Sizes, Truth},
};
use plimsoll_provider_machines::{Clients, MachinesProvider};
use serde_json::json;

pub struct Machines {
    pub fake: FakeMachines,
    /// The newest. Each has a namespace to itself.
    pub pool: Pool,
    made: u32,
    fault: Arc<Mutex<Option<Fate>>>,
}

impl Machines {
    pub fn new(fake: FakeMachines) -> Self {
        Self {
            fake,
            pool: Pool::new("", ""),
            made: 0,
            fault: Arc::default(),
        }
    }

    pub async fn add(&mut self, shape: impl FnOnce(Pool) -> Pool) -> GroupId {
        self.made += 1;
        self.pool = shape(Pool::new(&format!("case-{}", self.made), "workers"));
        self.fault.lock().unwrap().take();
        self.fake.create(&self.pool).await.unwrap();
        self.settle().await;
        let Pool {
            kind,
            namespace,
            name,
            ..
        } = &self.pool;
        GroupId::new(&match self.fake.flavour {
            Flavour::ClusterApi => format!("{kind}/{namespace}/{name}"),
            Flavour::Mcm => format!("{namespace}.{name}"),
        })
    }

    pub async fn observed(&self, fence: Fence) -> Arc<dyn Provider> {
        let provider = self.start(fence).await;
        provider.observe(Scope::All).await.unwrap();
        provider
    }

    /// A client whose next write can be made to get no answer.
    fn faulty_client(&self) -> kube::Client {
        let (client, fault) = (self.fake.management.0.clone(), self.fault.clone());
        let service = tower::service_fn(move |request: Request<Body>| {
            let (client, fate) = (
                client.clone(),
                fault
                    .lock()
                    .unwrap()
                    .take_if(|_| request.method() != Method::GET),
            );
            async move {
                let response = if fate == Some(Fate::Lost) {
                    None
                } else {
                    Some(client.send(request).await?)
                };
                response
                    .filter(|_| fate.is_none())
                    .ok_or(tower::BoxError::from("the connection broke"))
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
        let provider = match self.fake.flavour {
            Flavour::ClusterApi => MachinesProvider::cluster_api(
                clients,
                "cluster.x-k8s.io",
                &[format!("clusterapi:namespace={namespace}")],
                fence,
            ),
            Flavour::Mcm => {
                MachinesProvider::mcm(clients, &[format!("{min}:{max}:{namespace}.{name}")], fence)
            }
        };
        Arc::new(provider.unwrap())
    }

    async fn settle(&self) {
        self.fake.reconcile(&self.pool.namespace).await.unwrap();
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
