//! The pending pods that applying a manifest would make.

use std::{collections::BTreeMap, path::Path};

use plimsoll_cluster::{Change, Store, convert};
use plimsoll_input::InputError;
use plimsoll_model::{Claim, ClaimUse, Cluster, Name, ObjectKey, OwnerKind, Placement, Pod, Time};
use serde_json::Value;

use crate::{error::Error, output};

/// As many as the largest supported cluster holds.
const MAX_REPLICAS: u64 = 150_000;

#[derive(Default)]
pub struct Addition {
    workloads: Vec<Workload>,
    /// The claims, volumes, classes and DaemonSets that come with them.
    others: Store,
}

struct Workload {
    kind: Kind,
    template: Pod,
    replicas: u64,
    /// Claims that are made for each pod, by name and storage class.
    claim_templates: Vec<(String, Option<Name>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Deployment,
    StatefulSet,
    Other,
}

/// `namespace` is for objects that name none.
pub fn read(path: &Path, namespace: &str) -> Result<Addition, Error> {
    use plimsoll_cluster::Kind::{Claim, DaemonSet, StorageClass, Volume};
    let (mut addition, mut passed_over) = (Addition::default(), BTreeMap::<String, usize>::new());
    plimsoll_input::read_objects(path, |mut item| {
        let refusal = |why| InputError::new(path.display(), Some(item.line), why);
        if let Some(metadata) = item
            .value
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
        {
            metadata.entry("namespace").or_insert(namespace.into());
        }
        if let Some(workload) = workload(&item.value).map_err(refusal)? {
            addition.workloads.push(workload);
            return Ok(());
        }
        match convert::detailed_value(&item.value) {
            Some(Change::Unreadable { why, .. }) => return Err(refusal(why)),
            Some(change @ Change::Upsert(Claim | DaemonSet | StorageClass | Volume, ..)) => {
                addition.others.apply(change);
            }
            _ => {
                *passed_over
                    .entry(item.value["kind"].as_str().unwrap_or_default().into())
                    .or_default() += 1
            }
        }
        Ok(())
    })
    .map_err(Error::usage)?;
    let kinds: Vec<_> = passed_over
        .iter()
        .map(|(kind, count)| format!("{kind} ({count})"))
        .collect();
    let passed_over =
        (!kinds.is_empty()).then(|| format!("these kinds are passed over: {}", kinds.join(", ")));
    if addition.workloads.is_empty() {
        return Err(Error::Usage(format!(
            "{}: it has no Deployment, ReplicaSet, StatefulSet, Job, CronJob or Pod{}",
            path.display(),
            passed_over.map(|it| format!("; {it}")).unwrap_or_default()
        )));
    }
    if let Some(remark) = passed_over {
        output::warn(format_args!("{}: {remark}", path.display()));
    }
    Ok(addition)
}

fn workload(object: &Value) -> Result<Option<Workload>, String> {
    let count = |spec: &Value, field: &str| match &spec[field] {
        Value::Null => Ok(None),
        value => value
            .as_u64()
            .filter(|count| *count <= MAX_REPLICAS)
            .map(Some)
            .ok_or(format!("{field} must be a number from 0 to {MAX_REPLICAS}")),
    };
    let job = |spec| {
        Ok::<_, String>(
            count(spec, "parallelism")?
                .unwrap_or(1)
                .min(count(spec, "completions")?.unwrap_or(MAX_REPLICAS)),
        )
    };
    let (spec, replicas) = (&object["spec"], || {
        count(&object["spec"], "replicas").map(|count| count.unwrap_or(1))
    });
    let (kind, template, replicas) = match object["kind"].as_str() {
        Some("Deployment") => (Kind::Deployment, &spec["template"], replicas()?),
        Some("StatefulSet") => (Kind::StatefulSet, &spec["template"], replicas()?),
        Some("ReplicaSet") => (Kind::Other, &spec["template"], replicas()?),
        Some("Job") => (Kind::Other, &spec["template"], job(spec)?),
        Some("CronJob") => (
            Kind::Other,
            &spec["jobTemplate"]["spec"]["template"],
            job(&spec["jobTemplate"]["spec"])?,
        ),
        Some("Pod") => (Kind::Other, object, 1),
        _ => return Ok(None),
    };
    let metadata = &object["metadata"];
    let name = metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str())
        .ok_or("the workload has no metadata.name")?;
    if !template["spec"].is_object() {
        return Err(format!("{name} has no pod spec"));
    }
    let key = ObjectKey::new(metadata["namespace"].as_str().unwrap_or("default"), name);
    let claim = |claim: &Value| {
        (
            claim["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .into(),
            claim["spec"]["storageClassName"].as_str().map(Name::new),
        )
    };
    Ok(Some(Workload {
        kind,
        template: convert::template(key, template).map_err(|error| format!("{name}: {error}"))?,
        replicas,
        claim_templates: spec["volumeClaimTemplates"]
            .as_array()
            .into_iter()
            .flatten()
            .map(claim)
            .collect(),
    }))
}

impl Addition {
    pub fn apply(self, cluster: &mut Cluster) {
        let others = self.others.into_cluster();
        cluster.daemon_sets.extend(others.daemon_sets);
        cluster.storage_classes.extend(others.storage_classes);
        cluster.volumes.extend(others.volumes);
        for (key, claim) in others.claims {
            let claim = with_class(claim, cluster);
            cluster.claims.entry(key).or_insert(claim);
        }
        self.workloads
            .iter()
            .for_each(|workload| workload.apply(cluster));
    }
}

/// Which class is the default is not kept, so a claim without one gets the first that waits for a pod.
fn with_class(claim: Claim, cluster: &Cluster) -> Claim {
    let mut classes = cluster.storage_classes.iter();
    let waiting = || {
        classes
            .find(|(_, class)| class.binding == plimsoll_model::BindingMode::WaitForFirstConsumer)
            .map(|(name, _)| name.clone())
    };
    Claim {
        class: claim.class.or_else(waiting),
        ..claim
    }
}

impl Workload {
    /// A workload that is already there keeps the pods it has, and gains the rest.
    fn apply(&self, cluster: &mut Cluster) {
        let ObjectKey { namespace, name } = &self.template.key;
        let existing = cluster
            .pods
            .values()
            .filter(|pod| pod.deleted.is_none() && self.owns(pod))
            .count() as u64;
        for ordinal in existing..self.replicas {
            let own = format!(
                "{name}-{}{ordinal}",
                if self.kind == Kind::StatefulSet {
                    ""
                } else {
                    "new-"
                }
            );
            let mut claims = self.template.claims.to_vec();
            let mut make = |name: String, class: Option<Name>| {
                let (key, claim) = (
                    ObjectKey::new(namespace, &name),
                    with_class(
                        Claim {
                            class,
                            ..Claim::default()
                        },
                        cluster,
                    ),
                );
                cluster.claims.entry(key.clone()).or_insert(claim);
                key
            };
            for used in claims.iter_mut().filter(|used| used.ephemeral) {
                used.claim = make(format!("{}-{ordinal}", used.claim.name), None);
            }
            claims.extend(self.claim_templates.iter().map(|(prefix, class)| ClaimUse {
                claim: make(format!("{prefix}-{own}"), class.clone()),
                ephemeral: false,
            }));
            let placement = Placement::Unschedulable {
                since: Time::default(),
            };
            let pod = Pod {
                key: ObjectKey::new(namespace, &own),
                placement,
                claims: claims.into(),
                ..self.template.clone()
            };
            cluster.pods.entry(pod.key.clone()).or_insert(Box::new(pod));
        }
    }

    fn owns(&self, pod: &Pod) -> bool {
        let key = &self.template.key;
        pod.policy
            .owner
            .as_ref()
            .filter(|owner| owner.namespace == key.namespace)
            .is_some_and(|owner| match self.kind {
                Kind::Deployment => {
                    owner.kind == OwnerKind::ReplicaSet
                        && owner
                            .name
                            .rsplit_once('-')
                            .is_some_and(|(stem, _)| stem == &*key.name)
                }
                Kind::StatefulSet => {
                    owner.kind == OwnerKind::StatefulSet && owner.name == *key.name
                }
                Kind::Other => owner.name == *key.name,
            })
    }
}
