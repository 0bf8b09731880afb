//! Cluster API, with the annotations that Cluster Autoscaler reads.

use plimsoll_model::{
    Conventions, Effect, FailureKind, GroupId, GroupOptions, LaunchFailure, Problem, Severity,
    Source, Taint, keys,
};
use serde_json::Value;

use crate::{
    OptionError,
    dialect::{Admitted, CLOUD_STATUS_TAINTS, CLOUD_ZONE_LABELS, ClassRef, Dialect, Kind, Phase},
    facts::{self, Facts, malformed},
    json::Object,
};

const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
/// Those that Cluster Autoscaler takes for `CAPI_SCALE_ZERO_DEFAULT_ARCH`.
const ARCHITECTURES: [&str; 4] = ["amd64", "arm64", "ppc64le", "s390x"];

pub(crate) struct ClusterApi {
    group: String,
    mark: String,
    /// A group must match one. With none, every group matches.
    filters: Vec<Filter>,
    pub default_architecture: Option<String>,
}

#[derive(Default)]
struct Filter {
    namespace: Option<String>,
    cluster: Option<String>,
    labels: Vec<(String, String)>,
}

impl ClusterApi {
    pub fn new(group: &str, discovery: &[String]) -> Result<Self, OptionError> {
        let filters = discovery
            .iter()
            .map(|spec| Filter::parse(spec))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            group: group.into(),
            mark: format!("{group}/delete-machine"),
            filters,
            default_architecture: None,
        })
    }
}

impl Filter {
    fn parse(spec: &str) -> Result<Self, OptionError> {
        let bad = || {
            OptionError::new(
                "node-group-auto-discovery",
                spec,
                "expected clusterapi:KEY=VALUE,...",
            )
        };
        let mut filter = Self::default();
        for item in spec
            .strip_prefix("clusterapi:")
            .ok_or_else(bad)?
            .split(',')
            .filter(|item| !item.is_empty())
        {
            let (key, value) = item.split_once('=').ok_or_else(bad)?;
            let given = (!value.is_empty()).then(|| value.to_owned());
            match key {
                "namespace" => filter.namespace = given,
                "clusterName" => filter.cluster = given,
                _ => filter.labels.push((key.into(), value.into())),
            }
        }
        Ok(filter)
    }

    fn matches(&self, scalable: &Value) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|namespace| namespace == scalable.namespace())
            && self
                .cluster
                .as_ref()
                .is_none_or(|cluster| scalable.at("/spec/clusterName") == cluster)
            && self
                .labels
                .iter()
                .all(|(key, value)| scalable.at("/metadata/labels")[key] == *value)
    }
}

impl Dialect for ClusterApi {
    fn api_group(&self) -> &str {
        &self.group
    }

    fn namespaces(&self) -> Option<Vec<&str>> {
        let named: Option<Vec<_>> = self
            .filters
            .iter()
            .map(|filter| filter.namespace.as_deref())
            .collect();
        named.filter(|named| !named.is_empty())
    }

    fn has_machine_pools(&self) -> bool {
        true
    }

    fn admit(&self, kind: Kind, scalable: &Value) -> Result<Option<Admitted>, Problem> {
        let key = |bound| {
            format!(
                "{}/cluster-api-autoscaler-node-group-{bound}-size",
                self.group
            )
        };
        let [min, max] = ["min", "max"].map(|bound| scalable.annotation(&key(bound)));
        let wanted =
            self.filters.is_empty() || self.filters.iter().any(|filter| filter.matches(scalable));
        if !wanted || min.or(max).is_none() {
            return Ok(None);
        }
        let id = GroupId::new(&format!(
            "{kind:?}/{}/{}",
            scalable.namespace(),
            scalable.name()
        ));
        // As in Cluster Autoscaler, a bound that is not given is zero.
        match [min, max].map(|text| text.unwrap_or("0").parse::<u32>().ok()) {
            [Some(0), Some(0)] => Ok(None),
            [Some(min), Some(max)] if min <= max => Ok(Some(Admitted { id, min, max })),
            _ => Err(Problem {
                severity: Severity::Error,
                code: "bad-bounds",
                message: format!(
                    "{id} is not managed, as its minimum and maximum are not two ascending numbers"
                ),
                fix: format!("set {} to at least {}", key("max"), key("min")),
            }),
        }
    }

    fn launch_fields(&self) -> &'static [&'static str] {
        &[
            "/spec/template/spec/infrastructureRef/name",
            "/spec/template/spec/bootstrap/configRef/name",
            "/spec/template/spec/bootstrap/dataSecretName",
            "/spec/template/spec/version",
            "/spec/template/spec/failureDomain",
            "/spec/template/spec/taints",
        ]
    }

    fn class(&self, scalable: &Value) -> Option<ClassRef> {
        let reference = scalable.at("/spec/template/spec/infrastructureRef");
        // Up to v1beta1 a reference has a version, and from v1beta2 only a group.
        let (group, version) = match reference
            .text("/apiVersion")
            .and_then(|text| text.split_once('/'))
        {
            Some((group, version)) => (group, Some(version.into())),
            None => (reference.text("/apiGroup")?, None),
        };
        Some(ClassRef {
            group: group.into(),
            version,
            plural: format!("{}s", reference.text("/kind")?.to_lowercase()),
            namespace: scalable.namespace().into(),
            name: reference.text("/name")?.into(),
        })
    }

    fn predict(&self, scalable: &Value, class: &Value, facts: &mut Facts) {
        let architecture = self.default_architecture.as_deref();
        if let Some(name) = architecture.filter(|name| ARCHITECTURES.contains(name)) {
            facts.label(keys::ARCH, name, Source::MachineType);
        }
        for (name, amount) in class.pairs("/status/capacity") {
            facts.resource(name, amount, Source::MachineType);
        }
        for (key, field) in [
            (keys::ARCH, "/status/nodeInfo/architecture"),
            (keys::OS, "/status/nodeInfo/operatingSystem"),
        ] {
            class
                .text(field)
                .into_iter()
                .for_each(|value| facts.label(key, value, Source::MachineType));
        }
        // Azure numbers its failure domains, and its zones have other names.
        let domain = scalable
            .text("/spec/template/spec/failureDomain")
            .filter(|domain| domain.parse::<u32>().is_err());
        domain
            .into_iter()
            .for_each(|zone| facts.label(keys::ZONE, zone, Source::Assumed));
        for (key, value) in scalable
            .strings("/spec/template/metadata/labels")
            .filter(|(key, _)| reaches_nodes(key))
        {
            facts.label(key, value, Source::Group);
        }
        for taint in scalable.items("/spec/template/spec/taints") {
            facts.taint_object(taint, Source::Group);
        }
        declared(scalable, facts);
    }

    fn options(&self, scalable: &Value, problems: &mut Vec<Problem>) -> GroupOptions {
        facts::options(
            scalable,
            |flag| {
                format!(
                    "{}/autoscaling-options-{}",
                    self.group,
                    flag.replace('-', "")
                )
            },
            problems,
        )
    }

    fn is_paused(&self, scalable: &Value) -> bool {
        // From 1.9 to 1.10, and through v1beta1 since, the condition is in the second list.
        let lists = ["/status/conditions", "/status/v1beta2/conditions"];
        (scalable.annotation(&format!("{}/paused", self.group))).is_some()
            || (lists.iter()).any(|list| scalable.condition(list, "Paused") == Some("True"))
    }

    fn pausing_cluster<'s>(&self, scalable: &'s Value) -> Option<&'s str> {
        (scalable.text("/spec/clusterName")).filter(|_| is_before_v1beta2(scalable))
    }

    /// Up to 1.8. Later releases write `status.v1beta2`, or serve v1beta2 itself.
    fn may_be_early(&self, scalable: &Value) -> bool {
        is_before_v1beta2(scalable) && scalable.at("/status/v1beta2").is_null()
    }

    /// Up to 1.7.0 a node whose health is unknown counts too.
    fn is_unhealthy(&self, machine: &Value) -> bool {
        let condition = |kind| machine.condition("/status/conditions", kind);
        let failures = ["/status/failureReason", "/status/failureMessage"];
        machine.text("/status/nodeRef/name").is_none()
            || failures.iter().any(|field| !machine.at(field).is_null())
            || condition("NodeHealthy").is_some_and(|status| status != "True")
            || condition("HealthCheckSucceeded") == Some("False")
    }

    fn problems(&self) -> Vec<Problem> {
        let unknown = (self.default_architecture.iter())
            .filter(|name| !ARCHITECTURES.contains(&name.as_str()));
        let problem = |name| Problem {
            severity: Severity::Warning,
            code: "unknown-architecture",
            message: format!("CAPI_SCALE_ZERO_DEFAULT_ARCH is {name:?}, which is ignored"),
            fix: format!("set it to one of {}", ARCHITECTURES.join(", ")),
        };
        unknown.map(problem).collect()
    }

    fn phase(&self, machine: &Value) -> Phase {
        let has_node = machine.text("/status/nodeRef/name").is_some();
        let failure = machine
            .text("/status/failureMessage")
            .or(machine.text("/status/deprecated/v1beta1/failureMessage"));
        match (failure, machine.text("/status/phase")) {
            (Some(message), _) if !has_node => Phase::Failing(LaunchFailure {
                at: machine
                    .time("/status/lastUpdated")
                    .or(machine.time("/metadata/creationTimestamp"))
                    .unwrap_or_default(),
                kind: FailureKind::Other,
                zone: None,
                message: message.into(),
            }),
            (_, None | Some("Pending" | "Provisioning")) => Phase::Starting,
            (_, Some("Provisioned" | "Running" | "Failed")) => Phase::Running,
            _ => Phase::Held,
        }
    }

    fn mark(&self) -> (&str, &'static str) {
        (&self.mark, "plimsoll")
    }

    fn counts_as_mark(&self, _: &str) -> bool {
        true
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            declare_label: "add {key}={value} to the annotation capacity.cluster-autoscaler.kubernetes.io/labels",
            declare_resource: "declare {key}: {value} in the machine template's status.capacity, or in a capacity.cluster-autoscaler.kubernetes.io annotation",
            resource_advice: &[],
            per_node_labels: &[],
            balancing_ignored_labels: CLOUD_ZONE_LABELS,
            startup_taints: &["node.cluster.x-k8s.io/uninitialized"],
            status_taints: CLOUD_STATUS_TAINTS,
            accelerator_label: Some("cluster-api/accelerator"),
        }
    }
}

fn is_before_v1beta2(object: &Value) -> bool {
    let version = object.text("/apiVersion").unwrap_or_default();
    version.ends_with("/v1beta1") || version.contains("/v1alpha")
}

/// Cluster API copies only these of a Machine's labels to its node.
fn reaches_nodes(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or(key);
    let within = |parent| {
        domain
            .strip_suffix(parent)
            .is_some_and(|rest: &str| rest.is_empty() || rest.ends_with('.'))
    };
    domain == "node-role.kubernetes.io"
        || within("node-restriction.kubernetes.io")
        || within("node.cluster.x-k8s.io")
}

/// What the operator says in annotations.
fn declared(scalable: &Value, facts: &mut Facts) {
    let get = |name: &str| {
        scalable
            .annotation(&format!("{CAPACITY}{name}"))
            .filter(|text| !text.is_empty())
    };
    let gpu = get("gpu-type").map(|resource| ("gpu-count", resource));
    let resources = [
        ("cpu", keys::CPU),
        ("memory", keys::MEMORY),
        ("ephemeral-disk", keys::EPHEMERAL_STORAGE),
        ("maxPods", keys::PODS),
    ];
    for (name, resource) in resources.into_iter().chain(gpu) {
        get(name)
            .into_iter()
            .for_each(|amount| facts.resource(resource, &amount.into(), Source::Tag));
    }
    let mut each = |name: &str, expected: &str, read: fn(&mut Facts, &str) -> Option<()>| {
        for item in get(name)
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            if read(facts, item).is_none() {
                facts.problems.push(malformed(
                    &format!("the annotation {CAPACITY}{name}"),
                    item,
                    expected,
                ));
            }
        }
    };
    each("labels", "KEY=VALUE", |facts, item| {
        item.split_once('=')
            .map(|(key, value)| facts.label(key, value, Source::Tag))
    });
    each("taints", "KEY=VALUE:EFFECT", |facts, item| {
        let (pair, effect) = item.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Effect::parse(effect).map(|effect| facts.taint(Taint::new(key, value, effect), Source::Tag))
    });
    each("csi-driver", "DRIVER=LIMIT", |facts, item| {
        let (driver, limit) = item.split_once('=')?;
        let limit = limit.trim().parse().ok()?;
        if limit > 0 {
            facts
                .template
                .attach_limits
                .offer(driver.trim(), limit, Source::Tag);
        }
        Some(())
    });
}
