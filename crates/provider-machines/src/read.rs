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
    Clients, Options,
    api::{Api, CallError},
    collection::Collection,
    dialect::{Admitted, ClassRef, Dialect, Kind, Phase},
    facts::{Facts, fingerprint},
    json::Object,
    pool::{Choice, Machine, Pool},
    trigger,
};

/// Classes are all but immutable. Their status is filled in soon after they are made.
const CLASS_LIFETIME: Duration = Duration::from_mins(5);
/// To look up more nodes than this, listing them all is quicker.
const MAX_NODE_GETS: usize = 20;
/// A longer name is hashed to make a label's value.
const LONGEST_LABEL: usize = 63;

/// When a class was read, and what came of it.
type ClassRead = (Instant, Result<Value, CallError>);

pub(crate) struct Reader {
    pub dialect: Arc<dyn Dialect>,
    pub management: Api,
    workload: Api,
    watch: bool,
    version: OnceLock<String>,
    deployments: Collection<Owner>,
    sets: Collection<Owner>,
    machine_pools: Collection<Owner>,
    pub machines: Collection<Machine>,
    /// The namespace and name of each Cluster that is paused.
    paused_clusters: Collection<(String, String)>,
    classes: Mutex<BTreeMap<ClassRef, ClassRead>>,
    /// Each node's provider id, by its Machine's UID.
    node_ids: Mutex<HashMap<String, ProviderId>>,
}

/// What is kept of a MachineDeployment, MachineSet or MachinePool.
pub(crate) struct Owner {
    kind: Kind,
    uid: String,
    /// Its own, unless it belongs to a MachineDeployment.
    pool_uid: String,
    launch: LaunchId,
    wants_machines: bool,
    /// With the whole object, if it is a group to manage.
    group: Result<Option<(Admitted, Value)>, Problem>,
}

impl Owner {
    fn read(dialect: &dyn Dialect, kind: Kind, object: Value) -> Self {
        let deployment = object.owner("MachineDeployment");
        // A MachineSet inherits its MachineDeployment's annotations, and is not a group of its own.
        let admitted = match object.is_deleting() || deployment.is_some() {
            true => Ok(None),
            false => dialect.admit(kind, &object),
        };
        Self {
            kind,
            uid: object.uid().into(),
            pool_uid: deployment.unwrap_or(object.uid()).into(),
            launch: fingerprint(&object, dialect.launch_fields()),
            wants_machines: object.at("/spec/replicas").as_u64() > Some(0),
            group: admitted.map(|admitted| Some((admitted?, object))),
        }
    }

    fn group(&self) -> Option<&(Admitted, Value)> {
        self.group.as_ref().ok()?.as_ref()
    }
}

/// What pools are made of.
#[derive(Default)]
struct Objects {
    owners: Vec<Arc<Owner>>,
    machines: Vec<Arc<Machine>>,
    paused_clusters: Vec<Arc<(String, String)>>,
    /// Why Clusters could not be read.
    cluster_refusal: Option<String>,
}

impl Objects {
    fn take_clusters(&mut self, read: Result<Vec<Arc<(String, String)>>, CallError>) {
        match read {
            Ok(clusters) => self.paused_clusters = clusters,
            Err(CallError::Forbidden(why)) => self.cluster_refusal = Some(why),
            Err(_) => {}
        }
    }
}

fn missing_permission(consequence: &str, refusal: &str, fix: String) -> Problem {
    Problem {
        severity: Severity::Warning,
        code: "missing-rbac-permission",
        message: format!("{consequence}: {refusal}"),
        fix,
    }
}

impl Reader {
    pub fn new(dialect: Arc<dyn Dialect>, clients: Clients, options: Options) -> Self {
        let owners = |kind: Kind| {
            let dialect = dialect.clone();
            Collection::new(kind.plural(), move |object| {
                Some(Owner::read(&*dialect, kind, object))
            })
        };
        let of_machines = dialect.clone();
        Self {
            management: Api::new(clients.management, options.management_throttle),
            workload: Api::new(clients.workload, options.workload_throttle),
            watch: options.watch,
            version: options.api_version.map(OnceLock::from).unwrap_or_default(),
            deployments: owners(Kind::MachineDeployment),
            sets: owners(Kind::MachineSet),
            machine_pools: owners(Kind::MachinePool),
            machines: Collection::new("machines", move |it| Machine::read(&*of_machines, &it)),
            paused_clusters: Collection::new("clusters", |it| {
                (it.at("/spec/paused") == true).then(|| (it.namespace().into(), it.name().into()))
            }),
            classes: Mutex::default(),
            node_ids: Mutex::default(),
            dialect,
        }
    }

    pub fn owners(&self, kind: Kind) -> &Collection<Owner> {
        match kind {
            Kind::MachineDeployment => &self.deployments,
            Kind::MachineSet => &self.sets,
            Kind::MachinePool => &self.machine_pools,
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

    /// Whether [`Self::all`] would list nothing.
    pub fn is_following(&self) -> bool {
        let owners = [&self.deployments, &self.sets, &self.machine_pools];
        self.watch
            && owners.into_iter().all(Collection::is_followed)
            && self.machines.is_followed()
            && self.paused_clusters.is_followed()
    }

    async fn every<T: Send + Sync + 'static>(
        &self,
        collection: &Collection<T>,
        scope: &Option<String>,
    ) -> Result<Vec<Arc<T>>, CallError> {
        let path = self.path(scope.as_deref(), collection.plural).await?;
        (collection.all(&self.management, (scope, &path), self.watch)).await
    }

    async fn select<T: Send + Sync + 'static>(
        &self,
        collection: &Collection<T>,
        namespace: &str,
        selector: (&str, &str),
    ) -> Result<Vec<Arc<T>>, CallError> {
        let path = self.path(Some(namespace), collection.plural).await?;
        collection.select(&self.management, &path, selector).await
    }

    /// Every pool, and what is wrong that belongs to none.
    pub async fn all(&self) -> Result<(Vec<Pool>, Vec<Problem>), CallError> {
        let scopes: BTreeSet<_> = match self.dialect.namespaces() {
            Some(named) => named.into_iter().map(|it| Some(it.to_owned())).collect(),
            None => [None].into(),
        };
        let (mut pools, mut problems) = (Vec::new(), self.dialect.problems());
        for scope in &scopes {
            let objects = self.objects(scope, &mut problems).await?;
            problems.extend(
                objects
                    .owners
                    .iter()
                    .filter_map(|it| it.group.clone().err()),
            );
            pools.extend(self.assemble(&objects).await?);
        }
        let owners = [&self.deployments, &self.sets, &self.machine_pools];
        let refusal = (owners.into_iter().find_map(Collection::watch_refusal))
            .or(self.machines.watch_refusal())
            .or(self.paused_clusters.watch_refusal());
        problems.extend(refusal.map(|why| {
            let fix = "allow watch wherever list is allowed".into();
            missing_permission("Machines are polled", &why, fix)
        }));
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

    /// Machines are read after their owners, so they are never older than the replicas they are held against.
    async fn objects(
        &self,
        scope: &Option<String>,
        problems: &mut Vec<Problem>,
    ) -> Result<Objects, CallError> {
        let mut objects = Objects::default();
        for collection in [&self.deployments, &self.sets] {
            objects.owners.extend(self.every(collection, scope).await?);
        }
        if self.dialect.has_machine_pools() {
            let read = self.every(&self.machine_pools, scope);
            match self.machine_pools.unless_absent(scope, read).await? {
                Ok(pools) => objects.owners.extend(pools),
                Err(CallError::Forbidden(why)) => {
                    let fix = "allow get, list, watch and update on machinepools".into();
                    problems.push(missing_permission("no MachinePool is managed", &why, fix));
                }
                Err(_) => {}
            }
        }
        let groups = Vec::from_iter(objects.owners.iter().filter_map(|owner| owner.group()));
        let has_groups = !groups.is_empty();
        if (groups.iter()).any(|(_, it)| self.dialect.pausing_cluster(it).is_some()) {
            let read = self.every(&self.paused_clusters, scope);
            objects.take_clusters(self.paused_clusters.unless_absent(scope, read).await?);
        }
        if has_groups {
            objects.machines = self.every(&self.machines, scope).await?;
        }
        Ok(objects)
    }

    /// One pool afresh; `None` if it is gone, or no longer to be managed.
    pub async fn again(&self, pool: &Pool) -> Result<Option<Pool>, CallError> {
        let (namespace, name) = (pool.scalable.namespace(), pool.scalable.name());
        let path = self.path(Some(namespace), pool.kind.plural()).await?;
        let scalable = self.management.get(&format!("{path}/{name}")).await?;
        let Some(owner) = scalable.and_then(|it| self.owners(pool.kind).read(it)) else {
            return Ok(None);
        };
        let Some((_, scalable)) = owner.group() else {
            return Ok(None);
        };
        let mut objects = Objects::default();
        if let Some(cluster) = self.dialect.pausing_cluster(scalable) {
            let (clusters, name) = (&self.paused_clusters, format!("metadata.name={cluster}"));
            let read = self.select(clusters, namespace, ("fieldSelector", &name));
            let scope = self.dialect.namespaces().map(|_| namespace.to_owned());
            objects.take_clusters(clusters.unless_absent(&scope, read).await?);
        }
        let labels = scalable.strings("/spec/selector/matchLabels");
        let mut labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}")));
        if pool.kind == Kind::MachinePool && name.len() <= LONGEST_LABEL {
            labels.push(format!("{}/pool-name={name}", self.dialect.api_group()));
        }
        let labels = labels.join(",");
        let selector = ("labelSelector", labels.as_str());
        if pool.kind == Kind::MachineDeployment {
            objects.owners = self.select(&self.sets, namespace, selector).await?;
            objects.owners.retain(|set| set.pool_uid == owner.uid);
        }
        objects.owners.push(owner.clone());
        objects.machines = self.select(&self.machines, namespace, selector).await?;
        Ok(self.assemble(&objects).await?.pop())
    }

    async fn assemble(&self, objects: &Objects) -> Result<Vec<Pool>, CallError> {
        let groups = (objects.owners.iter()).filter_map(|owner| Some((owner, owner.group()?)));
        let group_uids: BTreeSet<_> = groups.clone().map(|(owner, _)| &owner.uid).collect();
        let ours: HashMap<_, _> = (objects.owners.iter())
            .filter(|owner| group_uids.contains(&owner.pool_uid))
            .map(|owner| (&owner.uid, owner))
            .collect();
        let of_ours = |machine: &Arc<Machine>| {
            let owner = ours.get(&machine.owner)?;
            let machine = Machine {
                launch: Some(owner.launch.clone()),
                ..Machine::clone(machine)
            };
            Some((owner.pool_uid.as_str(), machine))
        };
        let mut machines: Vec<_> = objects.machines.iter().filter_map(of_ours).collect();
        self.take_ids_from_nodes(&mut machines).await?;
        let mut by_pool = HashMap::<_, Vec<_>>::new();
        for (pool, machine) in machines {
            by_pool.entry(pool).or_default().push(machine);
        }
        let mut pools = Vec::new();
        for (owner, (admitted, scalable)) in groups {
            let mut pool = self
                .pool(owner.kind, admitted.clone(), scalable.clone())
                .await;
            pool.machines = by_pool.remove(owner.uid.as_str()).unwrap_or_default();
            let wanting = (ours.values())
                .filter(|set| set.kind == Kind::MachineSet && set.pool_uid == owner.uid)
                .filter_map(|set| set.wants_machines.then_some(&set.uid));
            let in_use = BTreeSet::from_iter(wanting.chain(pool.live().map(|it| &it.owner)));
            pool.rolling = in_use.len() > 1;
            self.complete(&mut pool, objects);
            pools.push(pool);
        }
        Ok(pools)
    }

    /// Works out what rests on a pool's Machines and on its Cluster.
    fn complete(&self, pool: &mut Pool, objects: &Objects) {
        let scalable = &pool.scalable;
        if pool.kind == Kind::MachinePool && pool.machines.is_empty() {
            let ids = scalable.items("/spec/providerIDList").iter();
            pool.machines = Vec::from_iter(ids.filter_map(Value::as_str).map(Machine::of_instance));
        }
        pool.machines
            .sort_by(|a, b| a.id.as_str().cmp(b.id.as_str()));
        for machine in &mut pool.machines {
            machine.named = trigger::names(scalable, &machine.id);
        }
        let is_early = self.dialect.may_be_early(scalable);
        pool.choice = match pool.kind {
            Kind::MachinePool if pool.machines.iter().any(|it| it.uid.is_empty()) => {
                Choice::Cloud("its infrastructure provider makes no Machines for it")
            }
            // Its controller has Machines, and only ever sets the Auto Scaling group's size.
            Kind::MachinePool
                if scalable.at("/spec/template/spec/infrastructureRef/kind")
                    == "AWSMachinePool" =>
            {
                Choice::Cloud("an AWSMachinePool ignores the mark on a Machine")
            }
            Kind::MachinePool => Choice::Mark,
            _ if self.dialect.triggered_controller().is_some() => Choice::Trigger,
            _ if is_early => Choice::MarkOrHealth,
            _ => Choice::Mark,
        };
        if let Some(cluster) = self.dialect.pausing_cluster(scalable) {
            let key = (scalable.namespace().to_owned(), cluster.to_owned());
            pool.paused |= objects.paused_clusters.iter().any(|it| **it == key);
            let refusal = objects.cluster_refusal.as_ref().filter(|_| is_early);
            pool.problems.extend(refusal.map(|why| {
                let fix = "allow list and watch on clusters".into();
                missing_permission("a pause of its Cluster would go unnoticed", why, fix)
            }));
        }
    }

    /// Falls back on marks if the controller is known to be too old for a trigger.
    pub async fn check_trigger(&self, pool: &mut Pool) -> Result<(), CallError> {
        let Some(name) = self.dialect.triggered_controller() else {
            return Ok(());
        };
        let reference = ClassRef {
            group: "apps".into(),
            version: Some("v1".into()),
            plural: "deployments".into(),
            namespace: pool.scalable.namespace().into(),
            name: name.into(),
        };
        match self.class(reference).await {
            Ok(it) if trigger::predates(it.items("/containers"), name) => {
                pool.choice = Choice::Mark
            }
            Ok(_) | Err(CallError::NotFound(_) | CallError::Forbidden(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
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
            choice: Choice::Mark,
            machines: Vec::new(),
            launch: Arc::new(launch),
            admitted,
            kind,
            scalable,
            problems,
        }
    }

    /// The parts that are read of a class, or of the controller's Deployment. The last good copy outlasts a failure.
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
                return Ok(json!({
                    "status": class.at("/status"),
                    "nodeTemplate": class.at("/nodeTemplate"),
                    "containers": class.at("/spec/template/spec/containers"),
                }));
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
                    .list("/api/v1/nodes", None, |node| Some(id(node)))
                    .await?
                    .0,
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
