//! Nodes, and what pods say about them: taints, selectors, affinity and ports.

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::{Filter, Generator, container, devices::SERVED, push, volumes::EBS_ZONE};

pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
pub const REGION: &str = "us-east-1";
pub const POOL: &str = "pool";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const POOLS: [&str; 3] = ["a", "b", ""];
const TAINT_KEYS: [&str; 2] = ["dedicated", "spot"];
const TAINT_VALUES: [&str; 3] = ["yes", "no", ""];
const EFFECTS: [&str; 4] = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"];

impl Generator {
    pub(super) fn node(&mut self, name: &str) {
        let zone = self.one_of(&ZONES);
        let (pool, rank) = (
            self.one_of(&POOLS),
            self.one_of(&["4", "5", "6", "10", "high"]),
        );
        let mut labels = json!({});
        for (percent, key, value) in [
            (96, keys::HOSTNAME, name),
            (88, keys::ZONE, zone),
            (60, keys::REGION, REGION),
            (25, keys::BETA_ZONE, zone),
            (80, EBS_ZONE, zone),
            (80, POOL, pool),
            (80, "rank", rank),
        ] {
            if self.chance(percent) {
                labels[key] = json!(value);
            }
        }
        let mut spec = json!({});
        if self.themes.taints {
            for key in TAINT_KEYS {
                if self.chance(35) {
                    let taint = json!({"key": key, "value": self.one_of(&TAINT_VALUES), "effect": self.one_of(&EFFECTS)});
                    push(&mut spec["taints"], taint);
                }
            }
            if self.may_use(18, Filter::Cordon, "a cordoned node") {
                spec["unschedulable"] = json!(true);
            }
        }
        let mut allocatable = self.allocatable();
        if self.server.claims && self.may_use(12, Filter::Devices, "a node with a device plugin") {
            allocatable[SERVED] = json!(self.one_of(&["1", "2"]));
        }
        self.objects.push(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": spec,
            "status": {"capacity": allocatable, "allocatable": allocatable},
        }));
        if self.themes.volumes {
            self.csi_node(name);
        }
    }

    pub(super) fn node_constraints(&mut self, spec: &mut Value) {
        if self.themes.taints && self.chance(80) {
            spec["tolerations"] = (0..self.rng.usize(1..=3))
                .map(|_| self.toleration())
                .collect();
        }
        if !self.themes.node_affinity {
            return;
        }
        if self.may_use(25, Filter::NodeAffinity, "nodeSelector") {
            spec["nodeSelector"][POOL] = json!(self.one_of(&POOLS));
            if self.chance(25) {
                spec["nodeSelector"][keys::ZONE] = json!(self.one_of(&ZONES));
            }
        }
        if self.chance(60) {
            spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] =
                json!(self.few(Self::node_term));
        }
    }

    fn toleration(&mut self) -> Value {
        let mut toleration = if self.may_use(8, Filter::Taints, "a toleration with no key") {
            json!({"operator": "Exists"})
        } else if self.may_use(15, Filter::Cordon, "a toleration for cordons") {
            json!({"key": keys::UNSCHEDULABLE_TAINT, "operator": "Exists"})
        } else if self.may_use(45, Filter::Taints, "operator Exists") {
            json!({"key": self.one_of(&TAINT_KEYS), "operator": "Exists"})
        } else {
            self.uses(Filter::Taints, "operator Equal");
            json!({"key": self.one_of(&TAINT_KEYS), "operator": self.one_of(&["Equal", ""]), "value": self.one_of(&TAINT_VALUES)})
        };
        if self.may_use(50, Filter::Taints, "a toleration for one effect") {
            toleration["effect"] = json!(self.one_of(&EFFECTS));
        }
        toleration
    }

    fn node_term(&mut self) -> Value {
        let mut term = json!({});
        if self.may_use(5, Filter::NodeAffinity, "an empty term") {
            return term;
        }
        let by_name = self.may_use(20, Filter::NodeAffinity, "matchFields");
        if by_name {
            let operator = self.one_of(&["In", "NotIn"]);
            term["matchFields"] = json!([{"key": "metadata.name", "operator": operator, "values": [self.node_name()]}]);
        }
        if !by_name || self.chance(40) {
            term["matchExpressions"] = json!(self.few(Self::node_expression));
        }
        term
    }

    fn node_expression(&mut self) -> Value {
        let operator = self.one_of(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
        self.uses(Filter::NodeAffinity, operator);
        let (key, values) = self.one_of(&[(POOL, POOLS), (keys::ZONE, ZONES)]);
        match operator {
            "In" | "NotIn" => {
                json!({"key": key, "operator": operator, "values": self.some_of(&values)})
            }
            "Gt" | "Lt" => {
                json!({"key": "rank", "operator": operator, "values": [self.one_of(&["4", "5", "6", "05", "low"])]})
            }
            _ => json!({"key": key, "operator": operator}),
        }
    }

    pub(super) fn host_ports(&mut self, spec: &mut Value) {
        let host_network = self.may_use(20, Filter::HostPorts, "the host's network");
        if host_network {
            spec["hostNetwork"] = json!(true);
        }
        for number in self.some_of(&[80, 81]) {
            let mut port = json!({"containerPort": number});
            if !host_network && self.may_use(90, Filter::HostPorts, "hostPort") {
                port["hostPort"] = json!(number);
            }
            if self.may_use(40, Filter::HostPorts, "a protocol") {
                port["protocol"] = json!(self.one_of(&["TCP", "UDP", "SCTP"]));
            }
            if self.may_use(50, Filter::HostPorts, "a host address") {
                port["hostIP"] = json!(self.one_of(&["0.0.0.0", "127.0.0.1", "127.0.0.2", "::"]));
            }
            if self.may_use(
                20,
                Filter::HostPorts,
                "a port of an init container or sidecar",
            ) {
                let mut init = container(&format!("port-{number}"));
                init["ports"] = json!([port]);
                if self.chance(50) {
                    init["restartPolicy"] = json!("Always");
                }
                push(&mut spec["initContainers"], init);
            } else {
                push(&mut spec["containers"][0]["ports"], port);
            }
        }
    }
}
