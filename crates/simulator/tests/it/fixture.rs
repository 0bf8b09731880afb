//! Clusters in a few words. Lists are written `key=value key=value`.

use plimsoll_model::*;
use plimsoll_simulator::{NodeId, Simulation};

pub const EBS: &str = "ebs.csi.aws.com";
pub const CUTOFF: i32 = -10;

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace()
        .map(|pair| pair.split_once('=').unwrap())
}

pub fn labels(text: &str) -> Labels {
    pairs(text).collect()
}

pub fn resources(text: &str) -> Resources {
    pairs(text)
        .map(|(name, amount)| (name, amount.parse().unwrap()))
        .collect()
}

pub fn selector(text: &str) -> Selector {
    pairs(text)
        .map(|(key, value)| Requirement::equals(key, value))
        .collect()
}

pub fn topology(text: &str) -> Interned<NodeSelector> {
    Interned::new(NodeSelector(
        [NodeTerm {
            labels: selector(text),
            name: [].into(),
        }]
        .into(),
    ))
}

pub fn key(name: &str) -> ObjectKey {
    ObjectKey::new("default", name)
}

pub fn taint(key: &str) -> Taint {
    Taint::new(key, "", Effect::NoSchedule)
}

pub fn ebs(attach_limit: u32) -> Vec<CsiDriver> {
    vec![CsiDriver {
        name: EBS.into(),
        attach_limit: Some(attach_limit),
        topology_keys: Vec::new(),
    }]
}

/// Four CPUs and room for ten pods.
pub fn node(name: &str, more_labels: &str) -> Node {
    Node {
        name: name.into(),
        labels: labels(more_labels).with([(keys::HOSTNAME, name)]),
        allocatable: resources("cpu=4 memory=8Gi pods=10"),
        ..Node::default()
    }
}

#[derive(Clone, Debug)]
pub struct Draft(pub Pod);

pub fn pod(name: &str, own_labels: &str) -> Draft {
    Draft(Pod {
        labels: labels(own_labels),
        ..Pod::new(key(name), PodSpec::default())
    })
}

pub fn term(selects: &str, topology_key: &str) -> AffinityTerm {
    AffinityTerm {
        selector: Some(selector(selects)),
        namespaces: ["default".into()].into(),
        namespace_selector: None,
        topology_key: topology_key.into(),
    }
}

impl Draft {
    pub fn spec(mut self, edit: impl FnOnce(&mut PodSpec)) -> Self {
        let mut spec = (*self.0.spec).clone();
        edit(&mut spec);
        self.0.spec = Interned::new(spec);
        self
    }

    pub fn on(mut self, node: &str) -> Self {
        self.0.placement = Placement::Bound(node.into());
        self
    }

    pub fn terminating(mut self) -> Self {
        self.0.deleted = Some(Time::default());
        self
    }

    pub fn requests(self, text: &str) -> Self {
        self.spec(|spec| spec.requests = resources(text))
    }

    pub fn port(self, port: u16) -> Self {
        self.spec(|spec| {
            spec.host_ports = [HostPort {
                port,
                protocol: Protocol::Tcp,
                address: None,
            }]
            .into()
        })
    }

    pub fn near(self, selects: &str, topology_key: &str) -> Self {
        self.spec(|spec| spec.affinity = [term(selects, topology_key)].into())
    }

    pub fn avoids(self, selects: &str, topology_key: &str) -> Self {
        self.spec(|spec| spec.anti_affinity = [term(selects, topology_key)].into())
    }

    pub fn spreads(self, selects: &str, topology_key: &str, node_taints: Inclusion) -> Self {
        let spread = Spread {
            selector: Some(selector(selects)),
            topology_key: topology_key.into(),
            max_skew: 1,
            min_domains: 1,
            node_affinity: Inclusion::Honor,
            node_taints,
        };
        self.spec(|spec| spec.spread = [spread].into())
    }

    pub fn mounts(mut self, claims: &str) -> Self {
        self.0.claims = claims
            .split_whitespace()
            .map(|name| ClaimUse {
                claim: key(name),
                ephemeral: false,
            })
            .collect();
        self
    }
}

/// `a1` and `a2` in zone a, and `b1` in zone b, with these pods.
pub fn cluster(pods: impl IntoIterator<Item = Draft>) -> Cluster {
    let nodes = [
        node("a1", "zone=a"),
        node("a2", "zone=a"),
        node("b1", "zone=b"),
    ];
    Cluster {
        nodes: nodes.map(|node| (node.name.clone(), node)).into(),
        pods: pods
            .into_iter()
            .map(|Draft(pod)| (pod.key.clone(), Box::new(pod)))
            .collect(),
        ..Cluster::default()
    }
}

/// A bound claim and its EBS volume, both of this name.
pub fn add_disk(cluster: &mut Cluster, name: &str, affinity: &str) {
    let affinity = (!affinity.is_empty()).then(|| topology(affinity));
    cluster.claims.insert(
        key(name),
        Claim {
            volume: Some(name.into()),
            ..Claim::default()
        },
    );
    cluster.volumes.insert(
        name.into(),
        Volume {
            driver: Some(EBS.into()),
            affinity,
            ..Volume::default()
        },
    );
}

pub fn add_delayed_class(cluster: &mut Cluster, name: &str, provisioner: &str, allowed: &str) {
    let class = StorageClass {
        provisioner: provisioner.into(),
        binding: BindingMode::WaitForFirstConsumer,
        allowed_topologies: (!allowed.is_empty()).then(|| topology(allowed)),
    };
    cluster.storage_classes.insert(name.into(), class);
}

pub fn id(simulation: &Simulation<'_>, node: &str) -> NodeId {
    simulation.node_id(&node.into()).unwrap()
}

/// The names of the nodes that a pod fits.
pub fn fitting(simulation: &mut Simulation<'_>, pod: &Pod) -> String {
    let class = simulation.classify(pod);
    let fits = simulation
        .node_ids()
        .filter(|node| simulation.fits(class, *node));
    fits.map(|node| simulation.node(node).name.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}
