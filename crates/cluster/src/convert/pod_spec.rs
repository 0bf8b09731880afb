//! The part of a pod that decides where it may run.

use std::net::{IpAddr, Ipv4Addr};

use plimsoll_model::{
    AffinityTerm, Effect, HostPort, Inclusion, Name, PodSpec, Preemption, Protocol, Selector,
    Spread, Toleration, Unmodelled, keys,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    pod::{PodStatus, PodVolume},
    pod_details::{ClaimReference, RestartRule},
    requests::{self, Amounts, Requirements},
    selector::{LabelSelector, NodeTerms, Unknown, equalities, names},
    wire::{List, Text, Texts},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec<'a> {
    #[serde(borrow)]
    pub containers: List<Container<'a>>,
    pub init_containers: List<Container<'a>>,
    pub resources: Option<Requirements<'a>>,
    pub overhead: Amounts<'a>,
    pub volumes: List<PodVolume<'a>>,
    pub node_name: Text<'a>,
    pub scheduling_gates: List<IgnoredAny>,
    pub termination_grace_period_seconds: Option<i64>,
    priority: Option<i32>,
    priority_class_name: Text<'a>,
    preemption_policy: Text<'a>,
    scheduler_name: Text<'a>,
    node_selector: Texts<'a>,
    affinity: Option<Affinity<'a>>,
    tolerations: List<Tolerating<'a>>,
    topology_spread_constraints: List<Spreading<'a>>,
    pub host_network: Option<bool>,
    pub host_users: Option<bool>,
    pub resource_claims: List<ClaimReference<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container<'a> {
    #[serde(borrow)]
    pub name: Text<'a>,
    pub resources: Option<Requirements<'a>>,
    restart_policy: Text<'a>,
    pub restart_policy_rules: List<RestartRule<'a>>,
    ports: List<Port<'a>>,
}

impl Container<'_> {
    /// Of an init container: whether it goes on running.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    pub fn host_port_count(&self, host_network: bool) -> usize {
        let ports = self
            .ports
            .iter()
            .filter_map(|port| port.on_host(host_network));
        ports.flatten().count()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port<'a> {
    #[serde(borrow, rename = "hostIP")]
    host_ip: Text<'a>,
    host_port: Option<u16>,
    container_port: Option<u16>,
    protocol: Text<'a>,
}

impl Port<'_> {
    fn on_host(&self, host_network: bool) -> Option<Result<HostPort, Unknown>> {
        let port = match self.host_port {
            None | Some(0) if host_network => self.container_port,
            given => given,
        };
        port.filter(|port| *port > 0).map(|port| self.convert(port))
    }

    fn convert(&self, port: u16) -> Result<HostPort, Unknown> {
        let protocol = match &*self.protocol {
            "" | "TCP" => Protocol::Tcp,
            "UDP" => Protocol::Udp,
            "SCTP" => Protocol::Sctp,
            other => return Err(Unknown(format!("port protocol {other:?}"))),
        };
        // The API server lets any text through. Taking it for every address errs towards a conflict.
        let address = self.host_ip.parse::<IpAddr>().ok();
        Ok(HostPort {
            port,
            protocol,
            address: address.filter(|address| *address != Ipv4Addr::UNSPECIFIED),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity<'a> {
    #[serde(borrow)]
    node_affinity: Option<Required<NodeTerms<'a>>>,
    pod_affinity: Option<Required<Vec<PodTerm<'a>>>>,
    pod_anti_affinity: Option<Required<Vec<PodTerm<'a>>>>,
}

#[derive(Deserialize)]
struct Required<T> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    rules: Option<T>,
}

fn required<T>(affinity: &Option<Required<T>>) -> Option<&T> {
    affinity.as_ref()?.rules.as_ref()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodTerm<'a> {
    #[serde(borrow)]
    label_selector: Option<LabelSelector<'a>>,
    namespaces: List<Text<'a>>,
    namespace_selector: Option<LabelSelector<'a>>,
    topology_key: Text<'a>,
    match_label_keys: List<Text<'a>>,
    mismatch_label_keys: List<Text<'a>>,
}

impl PodTerm<'_> {
    fn convert(&self, namespace: &Name, own: &Texts<'_>) -> Result<AffinityTerm, Unknown> {
        let selector = self.label_selector.as_ref().map(|selector| {
            selector.narrowed(own, &self.match_label_keys, &self.mismatch_label_keys)
        });
        let namespace_selector = self.namespace_selector.as_ref().map(LabelSelector::convert);
        Ok(AffinityTerm {
            selector: selector.transpose()?,
            namespaces: if self.namespaces.is_empty() && namespace_selector.is_none() {
                [namespace.clone()].into()
            } else {
                names(&self.namespaces)
            },
            namespace_selector: namespace_selector.transpose()?,
            topology_key: self.topology_key.name(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tolerating<'a> {
    #[serde(borrow)]
    key: Text<'a>,
    operator: Text<'a>,
    value: Text<'a>,
    effect: Text<'a>,
}

impl Tolerating<'_> {
    pub fn convert(&self) -> Result<Toleration, Unknown> {
        let value = match &*self.operator {
            "Exists" => None,
            "" | "Equal" => Some(self.value.name()),
            "Gt" => Some(format!(">{}", &*self.value).into()),
            "Lt" => Some(format!("<{}", &*self.value).into()),
            other => return Err(Unknown(format!("toleration operator {other:?}"))),
        };
        let effect = Effect::parse(&self.effect);
        if effect.is_none() && !self.effect.is_empty() {
            return Err(Unknown(format!("toleration effect {:?}", &*self.effect)));
        }
        let key = self.key.non_empty();
        Ok(Toleration { key, value, effect })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spreading<'a> {
    #[serde(borrow)]
    label_selector: Option<LabelSelector<'a>>,
    match_label_keys: List<Text<'a>>,
    topology_key: Text<'a>,
    when_unsatisfiable: Text<'a>,
    max_skew: Option<u32>,
    min_domains: Option<u32>,
    node_affinity_policy: Text<'a>,
    node_taints_policy: Text<'a>,
}

impl Spreading<'_> {
    pub fn prefers_zones(&self) -> bool {
        self.when_unsatisfiable == "ScheduleAnyway"
            && [keys::ZONE, keys::BETA_ZONE].contains(&&*self.topology_key)
    }

    fn convert(&self, own: &Texts<'_>) -> Result<Spread, Unknown> {
        if !matches!(&*self.when_unsatisfiable, "" | "DoNotSchedule") {
            let action = &*self.when_unsatisfiable;
            return Err(Unknown(format!("whenUnsatisfiable {action:?}")));
        }
        let inclusion = |policy: &str, default| match policy {
            "" => Ok(default),
            "Honor" => Ok(Inclusion::Honor),
            "Ignore" => Ok(Inclusion::Ignore),
            other => Err(Unknown(format!("node inclusion policy {other:?}"))),
        };
        let selector = self.label_selector.as_ref();
        let selector = selector.map(|selector| selector.narrowed(own, &self.match_label_keys, &[]));
        Ok(Spread {
            selector: selector.transpose()?,
            topology_key: self.topology_key.name(),
            max_skew: self.max_skew.unwrap_or(1),
            min_domains: self.min_domains.unwrap_or(1),
            node_affinity: inclusion(&self.node_affinity_policy, Inclusion::Honor)?,
            node_taints: inclusion(&self.node_taints_policy, Inclusion::Ignore)?,
        })
    }
}

/// The first thing in a pod that is not modelled. The rest of the pod is still converted, as it goes
/// on holding room and repelling others.
struct Gap(Option<Unmodelled>);

impl Gap {
    fn known<T>(&mut self, converted: Result<T, Unknown>) -> Option<T> {
        converted
            .map_err(|Unknown(what)| {
                self.0.get_or_insert_with(|| Unmodelled::Field(what.into()));
            })
            .ok()
    }

    fn all_known<T>(&mut self, converted: impl Iterator<Item = Result<T, Unknown>>) -> Box<[T]> {
        converted.filter_map(|each| self.known(each)).collect()
    }
}

impl<'a> Spec<'a> {
    pub fn convert(&self, namespace: &Name, labels: &Texts<'_>, status: &PodStatus<'a>) -> PodSpec {
        let mut gap = Gap(self.inline_disk());
        let no_affinity = Affinity::default();
        let affinity = self.affinity.as_ref().unwrap_or(&no_affinity);
        let terms = |rules| {
            let terms = required::<Vec<PodTerm<'a>>>(rules).into_iter().flatten();
            terms.map(|term| term.convert(namespace, labels))
        };
        let host_network = self.host_network.unwrap_or(false);
        let sidecars = self.init_containers.iter().filter(|init| init.is_sidecar());
        let running = sidecars.chain(self.containers.iter());
        let ports = running.flat_map(|container| container.ports.iter());
        let spread = self.topology_spread_constraints.iter();
        let hard_spread = spread.filter(|spread| spread.when_unsatisfiable != "ScheduleAnyway");
        let has_claims =
            !self.resource_claims.is_empty() || status.extended_resource_claim_status.is_some();
        PodSpec {
            requests: requests::of(self, status),
            priority: self.priority(),
            preemption: match &*self.preemption_policy {
                "Never" => Preemption::Never,
                _ => Preemption::LowerPriority,
            },
            scheduler: match &*self.scheduler_name {
                "" | "default-scheduler" => None,
                other => Some(other.into()),
            },
            node_selector: Selector(equalities(&self.node_selector).into()),
            node_affinity: required(&affinity.node_affinity)
                .and_then(|terms| gap.known(terms.convert())),
            tolerations: gap.all_known(self.tolerations.iter().map(Tolerating::convert)),
            host_network,
            host_ports: gap.all_known(ports.filter_map(|port| port.on_host(host_network))),
            affinity: gap.all_known(terms(&affinity.pod_affinity)),
            anti_affinity: gap.all_known(terms(&affinity.pod_anti_affinity)),
            spread: gap.all_known(hard_spread.map(|spread| spread.convert(labels))),
            // A simulation that has the pod's details judges its claims.
            unmodelled: gap.0.or(has_claims.then_some(Unmodelled::ResourceClaims)),
        }
    }

    /// Admission fills in the number. A template has only the class, and two of those are built in.
    fn priority(&self) -> i32 {
        self.priority.unwrap_or(match &*self.priority_class_name {
            "system-node-critical" => 2_000_001_000,
            "system-cluster-critical" => 2_000_000_000,
            _ => 0,
        })
    }

    fn inline_disk(&self) -> Option<Unmodelled> {
        (self.volumes.iter().find_map(PodVolume::inline_disk))
            .map(|what| Unmodelled::Field(what.into()))
    }
}
