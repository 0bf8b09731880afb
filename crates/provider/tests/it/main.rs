//! The suite against a toy backend: sound, and with one flaw at a time.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use plimsoll_model::*;
use plimsoll_provider::{
    Fence, ObserveError, Provider, Scope, async_trait,
    conformance::{self, Fate, Rig, Sizes, Truth},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    NoTemplate,
    TrustsItsCaller,
    IgnoresBounds,
    LetsTheCloudChoose,
    AlwaysShrinks,
    ShrinksAgain,
    CallsTimeoutsRefusals,
    WithdrawsAnything,
    IgnoresTheFence,
}

#[derive(Default)]
struct Cloud {
    bounds: (u32, u32),
    desired: u32,
    instances: BTreeSet<InstanceId>,
    launched: u32,
    broken: Option<Fate>,
}

#[derive(Clone)]
struct Toy {
    cloud: Arc<Mutex<Cloud>>,
    flaw: Option<Flaw>,
    fence: Fence,
}

impl Toy {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn write(
        &self,
        to: impl Fn(u32) -> u32,
        ends: Option<&InstanceId>,
    ) -> Result<Resized, WriteError> {
        let mut cloud = self.cloud.lock().unwrap();
        let (from, to) = (cloud.desired, to(cloud.desired));
        if !self.has(Flaw::IgnoresBounds) && !(cloud.bounds.0..=cloud.bounds.1).contains(&to) {
            return Err(WriteError::Refused("out of bounds".into()));
        }
        if !self.has(Flaw::IgnoresTheFence) {
            self.fence.check()?;
        }
        let broken = cloud.broken.take();
        if broken != Some(Fate::Lost) {
            cloud.desired = to;
            cloud.instances.retain(|id| Some(id) != ends);
        }
        match broken {
            None => Ok(Resized {
                from,
                to,
                shortfall: None,
            }),
            Some(_) if self.has(Flaw::CallsTimeoutsRefusals) => {
                Err(WriteError::Unavailable("no reply".into()))
            }
            Some(_) => Err(WriteError::Unknown("no reply".into())),
        }
    }
}

#[async_trait]
impl Provider for Toy {
    async fn observe(&self, _: Scope) -> Result<(), ObserveError> {
        Ok(())
    }

    fn groups(&self) -> Vec<Arc<Group>> {
        let mut template = Template::default();
        for resource in [keys::CPU, keys::MEMORY, keys::PODS] {
            template
                .allocatable
                .offer(resource, Quantity::from_units(4), Source::MachineType);
        }
        let machine = (!self.has(Flaw::NoTemplate)).then(|| Machine {
            machine_type: "toy".into(),
            weight: 1,
            price: None,
            template,
        });
        let launch = Launch {
            id: "toy".into(),
            machines: machine.into_iter().collect(),
            zones: Vec::new(),
        };
        let instance = |id: &InstanceId| Instance {
            id: id.clone(),
            provider_id: Some(id.as_str().into()),
            state: InstanceState::Running,
            zone: None,
            machine_type: None,
            weight: 1,
            launch: Some("toy".into()),
            protected: false,
        };
        let cloud = self.cloud.lock().unwrap();
        let empty = Group::new(
            "toy".into(),
            cloud.bounds.0,
            cloud.bounds.1,
            Arc::new(launch),
        );
        vec![Arc::new(Group {
            desired: cloud.desired,
            instances: cloud.instances.iter().map(instance).collect(),
            ..empty
        })]
    }

    async fn grow(&self, growth: &Growth) -> Result<Resized, WriteError> {
        if self.groups()[0].desired != growth.from && !self.has(Flaw::TrustsItsCaller) {
            return Err(WriteError::Stale);
        }
        self.write(|_| growth.from + growth.units, None)
    }

    async fn remove(
        &self,
        _: &GroupId,
        id: &InstanceId,
        removal: Removal,
    ) -> Result<Resized, WriteError> {
        let present =
            self.cloud.lock().unwrap().instances.contains(id) || self.has(Flaw::ShrinksAgain);
        let shrinks = present && (removal == Removal::Shrink || self.has(Flaw::AlwaysShrinks));
        self.write(
            |from| from.saturating_sub(shrinks.into()),
            Some(id).filter(|_| !self.has(Flaw::LetsTheCloudChoose)),
        )
    }

    async fn withdraw(&self, withdrawal: &Withdrawal) -> Result<Resized, WriteError> {
        if !self.has(Flaw::WithdrawsAnything) {
            return Err(WriteError::Refused("cannot".into()));
        }
        self.write(|from| from - withdrawal.units, None)
    }
}

#[async_trait]
impl Rig for Toy {
    async fn new_group(&mut self, Sizes { min, desired, max }: Sizes) -> GroupId {
        self.cloud = Arc::new(Mutex::new(Cloud {
            bounds: (min, max),
            desired,
            ..Cloud::default()
        }));
        self.settle().await;
        "toy".into()
    }

    async fn start(&self, fence: Fence) -> Arc<dyn Provider> {
        Arc::new(Self {
            fence,
            ..self.clone()
        })
    }

    async fn settle(&self) {
        let cloud = &mut *self.cloud.lock().unwrap();
        while cloud.instances.len() < cloud.desired as usize {
            cloud.launched += 1;
            cloud
                .instances
                .insert(InstanceId::new(&format!("m{:02}", cloud.launched)));
        }
        while cloud.instances.len() > cloud.desired as usize {
            cloud.instances.pop_first();
        }
    }

    async fn truth(&self, _: &GroupId) -> Truth {
        let cloud = self.cloud.lock().unwrap();
        Truth {
            desired: cloud.desired,
            instances: cloud.instances.clone(),
        }
    }

    async fn set_desired(&self, _: &GroupId, desired: u32) {
        self.cloud.lock().unwrap().desired = desired;
    }

    async fn break_next_write(&self, fate: Fate) {
        self.cloud.lock().unwrap().broken = Some(fate);
    }
}

fn toy(flaw: Option<Flaw>) -> Toy {
    Toy {
        cloud: Arc::default(),
        flaw,
        fence: Fence::open(),
    }
}

#[tokio::test]
async fn a_sound_backend_passes() {
    conformance::check(&mut toy(None)).await.unwrap();
}

#[tokio::test]
async fn each_flaw_fails_the_check_meant_for_it() {
    let cases = [
        (Flaw::NoTemplate, "template at zero"),
        (Flaw::TrustsItsCaller, "growth"),
        (Flaw::TrustsItsCaller, "another writer"),
        (Flaw::IgnoresBounds, "bounds"),
        (Flaw::LetsTheCloudChoose, "named removal"),
        (Flaw::AlwaysShrinks, "replacement"),
        (Flaw::ShrinksAgain, "repeated removal"),
        (Flaw::ShrinksAgain, "interrupted removal"),
        (Flaw::CallsTimeoutsRefusals, "unknown outcome"),
        (Flaw::WithdrawsAnything, "withdrawal"),
        (Flaw::IgnoresTheFence, "fence"),
    ];
    for (flaw, check) in cases {
        let failures = conformance::check(&mut toy(Some(flaw))).await.unwrap_err();
        assert!(
            failures.0.iter().any(|(name, _)| *name == check),
            "{flaw:?}: {failures}"
        );
    }
}
