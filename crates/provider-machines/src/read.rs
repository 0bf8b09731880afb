//! Reading pools from the management cluster.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, OnceLock},
    time::Duration,
};

use plimsoll_model::{LaunchId, Problem, ProviderId, Severity};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use crate::{
    api::{Api, CallError},
    dialect::{Admitted, ClassRef, Dialect, Kind, Phase},
    facts::{Facts, fingerprint},
    json::Object,
    pool::{Machine, Pool},
};

/// Classes are all but immutable. Their status is filled in soon after they are made.
const CLASS_LIFETIME: Duration = Duration::from_mins(5);
/// To look up more nodes than this, listing them all is quicker.
const MAX_NODE_GETS: usize = 20;

/// When a class was read, and what came of it.
type ClassRead = (Instant, Result<Value, CallError>);

pub(crate) struct Reader {
    pub dialect: Box<dyn Dialect>,
    pub management: Api,
    workload: Api,
    version: OnceLock<String>,
    classes: Mutex<BTreeMap<ClassRef, ClassRead>>,
    /// Each node's provider id, by its Machine's UID.
    node_ids: Mutex<HashMap<String, ProviderId>>,
}

/// What is kept of a MachineSet.
struct Set {
    uid: String,
    deployment: Option<String>,
    launch: LaunchId,
    wants_machines: bool,
}

impl Reader {
    pub fn new(dialect: Box<dyn Dialect>, management: Api, workload: Api) -> Self {
        Self {
            dialect,
            management,
            workload,
            version: OnceLock::new(),
            classes: Mutex::default(),
            node_ids: Mutex::default(),
        }
    }

    pub async fn path(&self, namespace: Option<&str>, plural: &str) -> Result<String, CallError> {
        let group = self.dialect.api_group();
        let version = match self.version.get() {
            Some(version) => version,
            None => {
                let version = self.management.versions(group).await?.into_iter().next();
                let version = version
                    .ok_or_else(|| CallError::NotFound(format!("{group} has no version")))?;
                self.version.get_or_init(|| version)
            }
        };
        let scope = namespace
            .map(|namespace| format!("namespaces/{namespace}/"))
            .unwrap_or_default();
        Ok(format!("/apis/{group}/{version}/{scope}{plural}"))
    }

    /// Every pool, and what is wrong with the objects that could not be made pools of.
    pub async fn all(&self) -> Result<(Vec<Pool>, Vec<Problem>), CallError> {
        let namespaces: BTreeSet<_> = self
            .dialect
            .namespaces()
            .map_or([None].into(), |named| named.into_iter().map(Some).collect());
        let (mut pools, mut problems) = (Vec::new(), Vec::new());
        for namespace in namespaces {
            let mut found = Vec::new();
            for kind in [Kind::MachineDeployment, Kind::MachineSet] {
                let path = self.path(namespace, kind.plural()).await?;
                let admit = |scalable| {
                    self.admit(kind, scalable)
                        .map_err(|problem| problems.push(problem))
                        .ok()
                        .flatten()
                };
                found.extend(self.management.list(&path, "", admit).await?);
            }
            pools.extend(self.assemble(namespace, "", found).await?);
        }
        let uids: BTreeSet<_> = pools
            .iter()
            .flat_map(|pool| &pool.machines)
            .map(|machine| &machine.uid)
            .collect();
        self.node_ids
            .lock()
            .await
            .retain(|uid, _| uids.contains(uid));
        self.classes
            .lock()
            .await
            .retain(|_, (read, _)| read.elapsed() < CLASS_LIFETIME * 2);
        Ok((pools, problems))
    }

    /// One pool afresh; `None` if it is gone, or no longer to be managed.
    pub async fn again(&self, pool: &Pool) -> Result<Option<Pool>, CallError> {
        let namespace = Some(pool.scalable.namespace());
        let path = format!(
            "{}/{}",
            self.path(namespace, pool.kind.plural()).await?,
            pool.scalable.name()
        );
        let scalable = self.management.get(&path).await?;
        let Some(found) =
            scalable.and_then(|scalable| self.admit(pool.kind, scalable).ok().flatten())
        else {
            return Ok(None);
        };
        let selector: Vec<_> = found
            .2
            .strings("/spec/selector/matchLabels")
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        Ok(self
            .assemble(namespace, &selector.join(","), vec![found])
            .await?
            .pop())
    }

    fn admit(
        &self,
        kind: Kind,
        scalable: Value,
    ) -> Result<Option<(Kind, Admitted, Value)>, Problem> {
        // A MachineSet inherits its MachineDeployment's annotations, and is not a group of its own.
        if scalable.is_deleting() || scalable.owner("MachineDeployment").is_some() {
            return Ok(None);
        }
        Ok(self
            .dialect
            .admit(kind, &scalable)?
            .map(|admitted| (kind, admitted, scalable)))
    }

    /// Machines are read after their owners, so they are never older than the replicas they are held against.
    async fn assemble(
        &self,
        namespace: Option<&str>,
        selector: &str,
        found: Vec<(Kind, Admitted, Value)>,
    ) -> Result<Vec<Pool>, CallError> {
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let fields = self.dialect.launch_fields();
        let set = |set: Value| {
            Some(Set {
                uid: set.uid().into(),
                deployment: set.owner("MachineDeployment").map(String::from),
                launch: fingerprint(&set, fields),
                wants_machines: set
                    .at("/spec/replicas")
                    .as_u64()
                    .is_some_and(|replicas| replicas > 0),
            })
        };
        let sets = self
            .management
            .list(&self.path(namespace, "machinesets").await?, selector, set)
            .await?;
        let owners: BTreeSet<_> = found
            .iter()
            .map(|(_, _, scalable)| scalable.uid())
            .collect();
        let ours = sets.iter().filter(|set| owners.contains(set.pool_uid()));
        let ours: HashMap<_, _> = ours.map(|set| (set.uid.as_str(), set)).collect();
        let machine = |machine: Value| {
            let set = ours.get(machine.owner("MachineSet")?)?;
            Some((
                set.uid.as_str(),
                Machine::read(&*self.dialect, &machine, &set.launch),
            ))
        };
        let mut machines = self
            .management
            .list(&self.path(namespace, "machines").await?, selector, machine)
            .await?;
        self.take_ids_from_nodes(&mut machines).await?;
        let mut by_set = HashMap::<_, Vec<_>>::new();
        for (set, machine) in machines {
            by_set.entry(set).or_default().push(machine);
        }
        let mut pools = Vec::new();
        for (kind, admitted, scalable) in found {
            let (mut machines, mut in_use) = (Vec::new(), Vec::new());
            for set in sets.iter().filter(|set| set.pool_uid() == scalable.uid()) {
                let members = by_set.remove(set.uid.as_str()).unwrap_or_default();
                if set.wants_machines
                    || members
                        .iter()
                        .any(|machine| machine.phase != Phase::Leaving)
                {
                    in_use.push(set);
                }
                machines.extend(members);
            }
            let pool = self.pool(kind, admitted, scalable).await;
            pools.push(Pool {
                rolling: in_use.len() > 1,
                machines,
                ..pool
            });
        }
        Ok(pools)
    }

    /// A pool without its Machines.
    async fn pool(&self, kind: Kind, admitted: Admitted, scalable: Value) -> Pool {
        let (mut facts, mut class) = (Facts::default(), Ok(Value::Null));
        if let Some(reference) = self.dialect.class(&scalable) {
            class = self.class(reference).await;
        }
        self.dialect.predict(
            &scalable,
            class.as_ref().unwrap_or(&Value::Null),
            &mut facts,
        );
        let (launch, mut problems) =
            facts.into_launch(fingerprint(&scalable, self.dialect.launch_fields()));
        if launch.machines.is_empty() && admitted.min == 0 {
            let cause = class
                .err()
                .map(|error| format!(" ({error})"))
                .unwrap_or_default();
            problems.push(Problem {
                severity: Severity::Warning,
                code: "unknown-capacity",
                message: format!("its machines' CPU and memory are not known{cause}, so it grows from zero only once it has had a node"),
                fix: self.dialect.conventions().declare_resource.replace("{key}: {value}", "cpu and memory"),
            });
        }
        Pool {
            options: self.dialect.options(&scalable, &mut problems),
            replicas: scalable
                .at("/spec/replicas")
                .as_u64()
                .and_then(|replicas| replicas.try_into().ok())
                .unwrap_or(0),
            paused: self.dialect.is_paused(&scalable),
            rolling: false,
            machines: Vec::new(),
            launch: Arc::new(launch),
            admitted,
            kind,
            scalable,
            problems,
        }
    }

    /// The parts of a class that predictions read. The last good copy outlasts a failure.
    async fn class(&self, reference: ClassRef) -> Result<Value, CallError> {
        let known = self.classes.lock().await.get(&reference).cloned();
        let lifetime = |class: &Result<_, _>| {
            if class.is_ok() {
                CLASS_LIFETIME
            } else {
                CLASS_LIFETIME / 10
            }
        };
        if let Some((_, class)) = known
            .clone()
            .filter(|(read, class)| read.elapsed() < lifetime(class))
        {
            return class;
        }
        let class = self
            .fetch_class(&reference)
            .await
            .or_else(|error| known.and_then(|(_, class)| class.ok()).ok_or(error));
        self.classes
            .lock()
            .await
            .insert(reference, (Instant::now(), class.clone()));
        class
    }

    async fn fetch_class(&self, reference: &ClassRef) -> Result<Value, CallError> {
        let ClassRef {
            group,
            version,
            plural,
            namespace,
            name,
        } = reference;
        // Several providers can share a group, each in its own version.
        let versions = match version {
            Some(version) => vec![version.clone()],
            None => self.management.versions(group).await?,
        };
        for version in versions {
            if let Some(class) = self
                .management
                .get(&format!(
                    "/apis/{group}/{version}/namespaces/{namespace}/{plural}/{name}"
                ))
                .await?
            {
                return Ok(
                    json!({"status": class.at("/status"), "nodeTemplate": class.at("/nodeTemplate")}),
                );
            }
        }
        Err(CallError::NotFound(format!(
            "{plural} {name} was not found"
        )))
    }

    async fn take_ids_from_nodes(&self, machines: &mut [(&str, Machine)]) -> Result<(), CallError> {
        let mut known = self.node_ids.lock().await;
        let unknown = machines
            .iter()
            .map(|(_, machine)| machine)
            .filter(|machine| !known.contains_key(&machine.uid));
        let wanted: BTreeSet<_> = unknown.filter_map(|machine| machine.node.clone()).collect();
        let id = |node: Value| {
            (
                node.name().to_owned(),
                node.text("/spec/providerID").map(ProviderId::new),
            )
        };
        let mut nodes = HashMap::new();
        if wanted.len() > MAX_NODE_GETS {
            nodes.extend(
                self.workload
                    .list("/api/v1/nodes", "", |node| Some(id(node)))
                    .await?,
            );
        } else {
            for name in wanted {
                nodes.extend(
                    self.workload
                        .get(&format!("/api/v1/nodes/{name}"))
                        .await?
                        .map(id),
                );
            }
        }
        for (_, machine) in machines {
            match machine.node.as_ref().and_then(|name| nodes.remove(name)) {
                Some(Some(id)) => drop(known.insert(machine.uid.clone(), id)),
                // Nothing ties it to its node, so it would be ended for never registering.
                Some(None) if machine.phase == Phase::Running => machine.phase = Phase::Held,
                _ => {}
            }
            machine.provider_id = known
                .get(&machine.uid)
                .cloned()
                .or(machine.provider_id.take());
        }
        Ok(())
    }
}

impl Set {
    fn pool_uid(&self) -> &str {
        self.deployment.as_deref().unwrap_or(&self.uid)
    }
}
