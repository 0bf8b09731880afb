//! What really happened in one run of a scenario, whichever rig played it.

mod evaluate;
mod scene;
mod timeline;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use plimsoll_cluster::{Change, Object, convert};
use plimsoll_fake_asg::{CloudEvent, Entry, Fact, FakeCloud, Kubelet, SpecError, Strike};
use plimsoll_model::{Cluster, CsiDriver, Name, Node, NodeDetails, ObjectKey, Time};
use plimsoll_planner::Report;
use serde_json::Value;

pub(crate) use self::scene::{GroupState, InstanceState, Scene};
pub use self::timeline::{Actor, Line};
use crate::{Condition, DraDriver, Fault, Scenario, Step};

/// A rig reports to it as things happen, and asks it whether a condition holds.
pub struct History {
    origin: Time,
    records: Vec<Record>,
    scene: Scene,
    /// An undisturbed copy of the account, to ask what each group would launch.
    catalogue: FakeCloud,
    foreign: Vec<String>,
    pub(crate) dra_drivers: Vec<DraDriver>,
    /// UIDs of pods whose end has been counted, as a watch shows each pod many times.
    counted: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub at: Time,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Group {
        name: String,
        min: u32,
        max: u32,
        desired: u32,
    },
    /// What a group would really launch from now on, for each zone and type.
    TemplateNodes {
        group: String,
        nodes: Arc<[TemplateNode]>,
    },
    Step(Box<Step>),
    /// Comes just before the fault begins.
    Fault(Box<Fault>),
    /// A fault of the cloud made a difference.
    Struck(Strike),
    /// The timeline did not go as it says.
    Missed(String),
    Cloud(Fact),
    Cluster(Change),
    /// Comes before the change that shows it.
    Evicted(ObjectKey),
    Succeeded(ObjectKey),
    /// A Kubernetes Event, as `Reason: message`.
    Said {
        pod: Option<ObjectKey>,
        text: String,
    },
    Running(bool),
    Inside(Inside),
}

/// What only the virtual rig can see.
#[derive(Clone, Debug)]
pub(crate) enum Inside {
    Leading(bool),
    /// Whether the watches have delivered their first lists.
    Synced(bool),
    /// Plimsoll listed this node's pods afresh or, if the name is empty, all Nodes.
    Listed(Name),
    /// Plimsoll changed something in the cluster.
    Wrote(&'static str),
    Reported(Arc<Report>),
    Logged(String),
}

/// A settled node that does not exist yet.
#[derive(Clone, Debug)]
pub(crate) struct TemplateNode {
    pub node: Node,
    pub drivers: Vec<CsiDriver>,
    pub details: NodeDetails,
    pub hourly_price: f64,
}

impl TemplateNode {
    fn of(kubelet: &Kubelet, dra_drivers: &[DraDriver]) -> Option<Self> {
        let mut details = NodeDetails::default();
        for driver in dra_drivers.iter().filter(|it| it.group == kubelet.group()) {
            if let Change::Upsert(.., Object::ResourceSlice(slice)) =
                convert::detailed_value(&driver.slice(kubelet.node_name()))?
            {
                details.pools.push(slice.content);
            }
        }
        match (
            convert::value(&kubelet.node())?,
            convert::value(&kubelet.csi_node())?,
        ) {
            (
                Change::Upsert(.., Object::Node(node)),
                Change::Upsert(.., Object::CsiNode(drivers)),
            ) => Some(Self {
                node: *node,
                drivers,
                details,
                hourly_price: kubelet.hourly_price(),
            }),
            _ => None,
        }
    }
}

impl History {
    /// `origin` is when the account was created. Nothing may be reported for an earlier time.
    pub fn new(scenario: &Scenario, origin: Timestamp) -> Result<Self, SpecError> {
        let mut history = Self {
            origin: origin.into(),
            records: Vec::new(),
            scene: Scene::new(scenario, origin.into()),
            catalogue: FakeCloud::new(&scenario.aws, scenario.seed, origin)?,
            foreign: scenario.foreign.clone(),
            dra_drivers: scenario.dra_drivers.clone(),
            counted: BTreeSet::new(),
        };
        for group in &scenario.foreign {
            let fault = Fault::ForeignGroup(group.clone());
            history.push(origin, Event::Fault(Box::new(fault)));
        }
        for group in history.catalogue.groups() {
            let (name, min, max, desired) =
                (group.name.clone(), group.min, group.max, group.desired);
            history.push(
                origin,
                Event::Group {
                    name,
                    min,
                    max,
                    desired,
                },
            );
            history.look_ahead(origin, &group.name);
        }
        Ok(history)
    }

    /// An entry of the cloud's journal, from its first on.
    pub fn cloud(&mut self, entry: Entry) {
        self.push(entry.at, Event::Cloud(entry.fact));
    }

    /// An object that was listed, added or modified. It must carry its `kind`. Core Events count.
    pub fn object(&mut self, at: Timestamp, object: &Value) {
        self.read_between_the_lines(at, object);
        if let Some(change) = convert::detailed_value(object) {
            self.push(at, Event::Cluster(change));
        }
    }

    /// An object as it was when it was deleted.
    pub fn object_deleted(&mut self, at: Timestamp, object: &Value) {
        self.read_between_the_lines(at, object);
        if let Some(change) = convert::deletion(object) {
            self.push(at, Event::Cluster(change));
        }
    }

    /// A step of the timeline, just before it is carried out.
    pub fn step(&mut self, at: Timestamp, step: &Step) {
        self.push(at, Event::Step(Box::new(step.clone())));
        if let Step::Cloud(event @ CloudEvent::NewTemplateVersion { group, .. }) = step
            && self.catalogue.apply(event).is_ok()
        {
            self.look_ahead(at, group);
        }
    }

    /// Just before Plimsoll is started.
    pub fn started(&mut self, at: Timestamp) {
        self.push(at, Event::Running(true));
    }

    /// Just after Plimsoll has gone.
    pub fn stopped(&mut self, at: Timestamp) {
        self.push(at, Event::Running(false));
    }

    /// Each part of the condition that does not hold now, in words.
    pub fn unmet(&self, now: Timestamp, condition: &Condition) -> Vec<String> {
        self.scene.unmet(now.into(), condition)
    }

    /// Fails the scenario, because a step could not be carried out or its condition was not met.
    pub fn missed(&mut self, at: Timestamp, step: &Step, why: &[String]) {
        let step = match step {
            Step::Until { within, .. } => {
                format!("after waiting {}", plimsoll_model::GoDuration(*within))
            }
            Step::Hold { .. } | Step::Expect(_) => "expected otherwise".into(),
            other => format!("could not {other}"),
        };
        self.push(at, Event::Missed(format!("{step}: {}", why.join("; "))));
    }

    pub(crate) fn push(&mut self, at: impl Into<Time>, event: Event) {
        let record = Record {
            at: at.into(),
            event,
        };
        self.scene.apply(&record);
        self.records.push(record);
    }

    /// Keeps only how things stand, for a run that will be neither judged nor told.
    pub(crate) fn forget_records(&mut self) {
        self.records.clear();
    }

    pub(crate) fn origin(&self) -> Time {
        self.origin
    }

    pub(crate) fn scene(&self) -> &Scene {
        &self.scene
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        self.scene.cluster()
    }

    /// By time. A real rig hears from the cloud and the cluster by different ways.
    pub(crate) fn records(&self) -> Vec<&Record> {
        let mut records: Vec<_> = self.records.iter().collect();
        records.sort_by_key(|record| record.at);
        records
    }

    fn look_ahead(&mut self, at: Timestamp, group: &str) {
        let nodes = self
            .catalogue
            .next_nodes(group)
            .iter()
            .filter(|_| !self.foreign.iter().any(|it| it == group))
            .filter_map(|it| TemplateNode::of(it, &self.dra_drivers))
            .collect();
        self.push(
            at,
            Event::TemplateNodes {
                group: group.into(),
                nodes,
            },
        );
    }

    /// Records what conversion drops: Events, and how a pod came to its end.
    fn read_between_the_lines(&mut self, at: Timestamp, object: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let key = |of: &Value| ObjectKey::new(&text(&of["namespace"]), &text(&of["name"]));
        if object["kind"] == "Event" {
            let about = &object["involvedObject"];
            let pod = (about["kind"] == "Pod").then(|| key(about));
            let text = format!("{}: {}", text(&object["reason"]), text(&object["message"]));
            return self.push(at, Event::Said { pod, text });
        }
        if object["kind"] != "Pod" {
            return;
        }
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let end = if conditions.any(|condition| condition["reason"] == "EvictionByEvictionAPI") {
            Event::Evicted(key(metadata))
        } else if status["phase"] == "Succeeded" && metadata["deletionTimestamp"].is_null() {
            Event::Succeeded(key(metadata))
        } else {
            return;
        };
        if self.counted.insert(text(&metadata["uid"])) {
            self.push(at, end);
        }
    }
}
