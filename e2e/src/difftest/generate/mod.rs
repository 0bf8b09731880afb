//! Random clusters and pods. Every value comes from a handful, so that ties and near misses abound.

mod devices;
mod nodes;
mod peers;
mod resources;
mod volumes;

use std::mem;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Question, Server,
    coverage::{Features, Filter},
};

/// Most pods, and all claims, are in the first.
const NAMESPACES: [(&str, &str); 3] = [("red", "warm"), ("orange", "warm"), ("blue", "cold")];
const DELETED_AT: &str = "2030-01-01T00:00:00Z";

pub struct Batch {
    pub question: Question,
    /// For each probe.
    pub features: Vec<Features>,
}

/// What a cluster is about. With everything at once, nearly every node would be refused many times
/// over, and no single filter would ever decide.
#[derive(Clone, Copy)]
struct Themes {
    resources: bool,
    taints: bool,
    node_affinity: bool,
    ports: bool,
    pod_affinity: bool,
    spread: bool,
    volumes: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Resident,
    Probe,
}

struct Generator {
    rng: Rng,
    server: Server,
    themes: Themes,
    node_count: usize,
    objects: Vec<Value>,
    /// Claims that further pods may use, with what each exercises.
    claims: Vec<(String, Features)>,
    /// ResourceClaims that a probe may share.
    allocated_claims: Vec<String>,
    has_partitions: bool,
    /// What has been used since this was last emptied.
    used: Features,
}

pub fn batch(mut rng: Rng, probe_count: u32, server: Server) -> Batch {
    let mut generator = Generator {
        server,
        themes: Themes::pick(&mut rng, server.claims),
        allocated_claims: Vec::new(),
        has_partitions: false,
        node_count: rng.usize(3..=6),
        rng,
        objects: Vec::new(),
        claims: Vec::new(),
        used: Features::new(),
    };
    generator.cluster();
    let of_cluster = mem::take(&mut generator.used);
    let probe = |index| {
        generator.used = of_cluster.clone();
        (
            generator.pod(&format!("probe-{index}"), Role::Probe),
            mem::take(&mut generator.used),
        )
    };
    let (probes, features) = (0..probe_count).map(probe).unzip();
    Batch {
        question: Question {
            objects: generator.objects,
            minor: server.minor,
            probes,
        },
        features,
    }
}

impl Themes {
    fn pick(rng: &mut Rng, claims: bool) -> Self {
        let mut chosen = [false; 7];
        // Claims are then the theme of every cluster, so the others are rare.
        if claims {
            chosen = chosen.map(|_| rng.u32(..100) < 10);
        }
        while !claims && !chosen.contains(&true) {
            chosen = [40, 35, 35, 25, 40, 40, 35].map(|percent| rng.u32(..100) < percent);
        }
        let [
            resources,
            taints,
            node_affinity,
            ports,
            pod_affinity,
            spread,
            volumes,
        ] = chosen;
        Self {
            resources,
            taints,
            node_affinity,
            ports,
            pod_affinity,
            spread,
            volumes,
        }
    }
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One or two different choices.
    fn some_of<T: Copy + PartialEq>(&mut self, choices: &[T]) -> Vec<T> {
        let mut chosen = vec![self.one_of(choices)];
        if self.chance(40) {
            chosen.push(self.one_of(choices));
        }
        chosen.dedup();
        chosen
    }

    /// One, and sometimes two.
    fn few(&mut self, mut make: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..=usize::from(self.chance(25)))
            .map(|_| make(self))
            .collect()
    }

    fn uses(&mut self, filter: Filter, feature: &'static str) {
        self.used.insert((filter, feature));
    }

    /// Whether to use a feature, which is noted if so.
    fn may_use(&mut self, percent: u32, filter: Filter, feature: &'static str) -> bool {
        let chosen = self.chance(percent);
        if chosen {
            self.uses(filter, feature);
        }
        chosen
    }

    /// For pods that are not judged, whose features therefore do not count as exercised.
    fn unnoted<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.used.clone();
        let made = make(self);
        self.used = before;
        made
    }

    fn node_name(&mut self) -> String {
        format!("n{}", self.rng.usize(..self.node_count))
    }

    fn cluster(&mut self) {
        for (name, tone) in NAMESPACES {
            let mut labels = json!({"tone": tone, "kubernetes.io/metadata.name": name});
            if self.server.claims {
                labels["resource.kubernetes.io/admin-access"] = json!("true");
            }
            self.objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
        }
        for index in 0..self.node_count {
            self.node(&format!("n{index}"));
        }
        if self.themes.volumes {
            self.storage_classes();
        }
        if self.server.claims {
            self.devices();
        }
        let most = if self.themes.spread { 4 } else { 2 } * self.node_count;
        for index in 0..self.rng.usize(self.node_count / 2..=most) {
            self.resident(&format!("pod-{index}"));
        }
        // The scheduler shows a nominated pod only to the node that it is nominated to, and the
        // simulator to the whole cluster. They are compared where that makes no difference.
        if self.themes.resources
            && !self.themes.pod_affinity
            && self.may_use(50, Filter::Resources, "a nominated pod")
        {
            self.nominee();
        }
    }

    fn resident(&mut self, name: &str) {
        let mut pod = self.unnoted(|generator| generator.pod(name, Role::Resident));
        pod["spec"]["nodeName"] = json!(self.node_name());
        if !pod["spec"]["affinity"]["podAntiAffinity"].is_null() {
            self.uses(Filter::PodAffinity, "anti-affinity of a running pod");
        }
        // A pod with pod-level resources cannot be resized.
        let resizable =
            self.themes.resources && self.server.minor >= 33 && pod["spec"]["resources"].is_null();
        if resizable && self.may_use(20, Filter::Resources, "an in-place resize") {
            pod["status"] = self.resize();
        }
        if self.chance(12) {
            pod["metadata"]["deletionTimestamp"] = json!(DELETED_AT);
            if self.themes.spread {
                self.uses(Filter::Spread, "a terminating pod");
            }
        }
        self.objects.push(pod);
    }

    fn nominee(&mut self) {
        let mut spec = json!({"priority": 1000, "containers": [container("main")]});
        self.unnoted(|generator| generator.requests(&mut spec));
        let status = json!({"nominatedNodeName": self.node_name()});
        let metadata = json!({"name": "nominee", "namespace": "default"});
        self.objects.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}));
    }

    fn pod(&mut self, name: &str, role: Role) -> Value {
        let mut spec = json!({"containers": [container("main")]});
        let mut namespace = NAMESPACES[self.one_of(&[0, 0, 0, 0, 1, 2])].0;
        if self.themes.resources && self.chance(90) {
            self.requests(&mut spec);
        }
        if self.themes.ports && self.chance(60) {
            self.host_ports(&mut spec);
        }
        if self.themes.volumes && self.chance(80) {
            namespace = NAMESPACES[0].0;
            spec["volumes"] = self.volumes(name, role);
        }
        if self.themes.pod_affinity {
            self.pod_affinity(&mut spec, role);
        }
        if role == Role::Probe {
            self.node_constraints(&mut spec);
            if self.server.claims {
                self.resource_claims(name, namespace, &mut spec);
            }
            if self.themes.spread && self.chance(85) {
                spec["topologySpreadConstraints"] = self.spread();
            }
        }
        let metadata =
            json!({"name": name, "namespace": namespace, "labels": self.pod_labels(name)});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }
}

fn container(name: &str) -> Value {
    json!({"name": name, "image": "pause"})
}

/// Appends to a list that may not be there yet.
fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
