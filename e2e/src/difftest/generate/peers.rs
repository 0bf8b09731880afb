//! What pods say about other pods: affinity, anti-affinity and spread.

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::{
    Filter, Generator, NAMESPACES, Role,
    nodes::{POOL, REQUIRED},
};

/// Few pods are `rare`, so that a probe may be the first of its kind.
const APPS: [&str; 8] = ["web", "web", "web", "web", "db", "db", "db", "rare"];
const TIERS: [&str; 2] = ["front", "back"];
const REVISION: &str = "revision";
const TOPOLOGY_KEYS: [&str; 5] = [keys::HOSTNAME, keys::HOSTNAME, keys::ZONE, keys::ZONE, POOL];

impl Generator {
    pub(super) fn pod_labels(&mut self, name: &str) -> Value {
        let mut labels = json!({"own-name": name});
        for (percent, key, values) in [
            (92, "app", &APPS[..]),
            (50, "tier", &TIERS),
            (75, REVISION, &["1", "2"]),
        ] {
            if self.chance(percent) {
                labels[key] = json!(self.one_of(values));
            }
        }
        labels
    }

    fn label_selector(&mut self, filter: Filter) -> Value {
        if self.may_use(4, filter, "no selector") {
            Value::Null
        } else if self.may_use(6, filter, "an empty selector") {
            json!({})
        } else if self.may_use(35, filter, "matchExpressions") {
            json!({"matchExpressions": self.few(Self::label_expression)})
        } else {
            json!({"matchLabels": {"app": self.one_of(&APPS)}})
        }
    }

    fn label_expression(&mut self) -> Value {
        let (key, values) = self.one_of(&[("app", &APPS[..]), ("tier", &TIERS)]);
        match self.one_of(&["In", "In", "NotIn", "Exists", "DoesNotExist"]) {
            operator @ ("In" | "NotIn") => {
                json!({"key": key, "operator": operator, "values": self.some_of(values)})
            }
            operator => json!({"key": key, "operator": operator}),
        }
    }

    pub(super) fn pod_affinity(&mut self, spec: &mut Value, role: Role) {
        let (attracts, repels) = if role == Role::Probe {
            (45, 40)
        } else {
            (10, 20)
        };
        if self.may_use(attracts, Filter::PodAffinity, "affinity") {
            spec["affinity"]["podAffinity"][REQUIRED] = json!(self.few(Self::pod_term));
        }
        if self.may_use(repels, Filter::PodAffinity, "anti-affinity") {
            spec["affinity"]["podAntiAffinity"][REQUIRED] = json!(self.few(Self::pod_term));
        }
    }

    fn pod_term(&mut self) -> Value {
        let filter = Filter::PodAffinity;
        let mut term = json!({"topologyKey": self.one_of(&TOPOLOGY_KEYS)});
        let selector = self.label_selector(filter);
        if !selector.is_null() {
            term["labelSelector"] = selector;
            let has_keys = self.server.minor >= 31;
            if has_keys && self.may_use(15, filter, "matchLabelKeys") {
                term["matchLabelKeys"] = json!([REVISION]);
            } else if has_keys && self.may_use(15, filter, "mismatchLabelKeys") {
                term["mismatchLabelKeys"] = json!([REVISION]);
            }
        }
        if self.may_use(20, filter, "namespaces") {
            term["namespaces"] = json!(self.some_of(&NAMESPACES.map(|(name, _)| name)));
        }
        if self.may_use(25, filter, "namespaceSelector") {
            let (name, tone) = self.one_of(&NAMESPACES);
            term["namespaceSelector"] = match self.rng.u32(..5) {
                0 => json!({}),
                1 => {
                    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [name]}]})
                }
                2 => {
                    json!({"matchExpressions": [{"key": "tone", "operator": "Exists"}, {"key": "tone", "operator": "NotIn", "values": [tone]}]})
                }
                _ => json!({"matchLabels": {"tone": tone}}),
            };
        }
        term
    }

    pub(super) fn spread(&mut self) -> Value {
        let keys = self.some_of(&TOPOLOGY_KEYS);
        if keys.len() > 1 {
            self.uses(Filter::Spread, "two constraints");
        }
        keys.into_iter().map(|key| self.constraint(key)).collect()
    }

    fn constraint(&mut self, key: &str) -> Value {
        let filter = Filter::Spread;
        let mut constraint =
            json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        if self.may_use(25, filter, "maxSkew 2") {
            constraint["maxSkew"] = json!(2);
        }
        if self.may_use(8, filter, "ScheduleAnyway") {
            constraint["whenUnsatisfiable"] = json!("ScheduleAnyway");
        } else if self.may_use(25, filter, "minDomains") {
            constraint["minDomains"] = json!(self.rng.u32(2..=4));
        }
        let selector = self.label_selector(filter);
        if !selector.is_null() {
            constraint["labelSelector"] = selector;
            if self.may_use(20, filter, "matchLabelKeys") {
                constraint["matchLabelKeys"] = json!([REVISION]);
            }
        }
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            if self.may_use(55, filter, policy) {
                constraint[policy] = json!(self.one_of(&["Honor", "Ignore"]));
            }
        }
        constraint
    }
}
