//! Dynamic resource allocation: who holds which device, and whether a node has more to give.

mod cel;
mod demand;
mod pools;
mod search;

use std::sync::Arc;

use plimsoll_model::{
    ClaimSpec, ClusterDetails, DeviceObjects, DevicePool, Name, Node, NodeScope, ObjectKey, Pod,
    PodClaim, Refusal,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::demand::Demand;
use self::{
    cel::Selectors,
    pools::{Location, Pick, Pool, PoolId, PoolUsage},
};
use crate::{ClassId, NodeId};

pub(crate) struct Devices<'c> {
    details: &'c ClusterDetails,
    /// Real ones in order of driver and name, then added ones.
    pools: Vec<Pool>,
    /// By node name.
    local: FxHashMap<Name, SmallVec<[PoolId; 2]>>,
    network: Vec<PoolId>,
    held: FxHashMap<Holder, Held>,
    /// For each claim, the one pod that names it; `None` if several do.
    sole_users: FxHashMap<&'c ObjectKey, Option<&'c ObjectKey>>,
    selectors: Selectors,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Claim(ObjectKey),
    /// A real pod, for extended resources whose claim is not known.
    Pod(ObjectKey),
    /// The nth pod of a class that was placed on a node, for the claims that are its own.
    Placed(ClassId, NodeId, u32),
}

#[derive(Clone, Default)]
pub(crate) struct Held {
    picks: Vec<Pick>,
    /// A node must be in all of them to use it.
    scopes: Vec<NodeScope>,
    users: u32,
}

/// A claim's name, if it matters, and its devices.
type Allocated = (Option<ObjectKey>, Vec<Pick>);

/// How to take back one change.
pub(crate) enum Undo {
    Restore(Holder, Option<Held>),
    RemovePool,
}

impl<'c> Devices<'c> {
    pub fn new(details: &'c ClusterDetails) -> Self {
        let mut devices = Self {
            details,
            pools: Vec::new(),
            local: FxHashMap::default(),
            network: Vec::new(),
            held: FxHashMap::default(),
            sole_users: FxHashMap::default(),
            selectors: Selectors::default(),
        };
        if details.devices.unknown {
            return devices;
        }
        let mut ids = FxHashMap::default();
        for (name, pool) in pools::gather(details.devices.slices.values()) {
            ids.insert(name, devices.push_pool(pool));
        }
        for (name, claim) in &details.devices.claims {
            let Some(allocation) = &claim.allocation else {
                continue;
            };
            let picks = allocation.devices.iter().filter_map(|result| {
                let id = *ids.get(&(result.driver.clone(), result.pool.clone()))?;
                devices.pools[id].pick_of(id, result)
            });
            let held = Held {
                picks: picks.collect(),
                scopes: vec![allocation.nodes.clone()],
                users: 0,
            };
            devices.set(Holder::Claim(name.clone()), Some(held));
        }
        for (pod, own) in &details.pods {
            for claim in &own.claims {
                if let PodClaim::Named(name) | PodClaim::Generated(name) = claim {
                    let user = devices.sole_users.entry(name);
                    user.and_modify(|it| *it = None).or_insert(Some(pod));
                }
            }
        }
        devices
    }

    fn objects(&self) -> &'c DeviceObjects {
        &self.details.devices
    }

    fn push_pool(&mut self, pool: Pool) -> PoolId {
        let id = self.pools.len();
        match &pool.location {
            Location::Local(node) => self.local.entry(node.clone()).or_default().push(id),
            Location::Network(_) => self.network.push(id),
        }
        self.pools.push(pool);
        id
    }

    /// Counts the consumers that are not among the pods admitted, and that keep a claim allocated.
    pub fn finish_admitting(&mut self) {
        for (holder, held) in &mut self.held {
            if let Holder::Claim(name) = holder
                && let Some(claim) = self.details.devices.claims.get(name)
            {
                held.users = held.users.max(claim.reserved);
            }
        }
    }

    fn set(&mut self, holder: Holder, held: Option<Held>) -> Undo {
        let before = self.held.remove(&holder);
        for (held, sign) in [(&before, -1), (&held, 1)] {
            for pick in held.iter().flat_map(|held| &held.picks) {
                self.pools[pick.pool].take(pick, sign);
            }
        }
        self.held.extend(held.map(|held| (holder.clone(), held)));
        Undo::Restore(holder, before)
    }

    pub fn undo(&mut self, undo: Undo) {
        match undo {
            Undo::Restore(holder, held) => drop(self.set(holder, held)),
            Undo::RemovePool => {
                if let Some(Location::Local(node)) = self.pools.pop().map(|pool| pool.location) {
                    self.local.entry(node).or_default().pop();
                }
            }
        }
    }

    pub fn add_pool(&mut self, node: &Name, content: &Arc<DevicePool>) -> Undo {
        self.push_pool(Pool::local(content.clone(), node.clone()));
        Undo::RemovePool
    }

    fn local_pools(&self, node: &Name) -> impl Iterator<Item = PoolId> {
        self.local.get(node).into_iter().flatten().copied()
    }

    /// The node's own pools that are complete.
    pub fn usable_pools(&self, node: &Name) -> impl Iterator<Item = (PoolId, &Arc<DevicePool>)> {
        (self
            .local_pools(node)
            .filter(|id| self.pools[*id].is_usable))
        .map(|id| (id, &self.pools[id].content))
    }

    pub fn check(&self, demand: &Demand, node: &Node) -> Result<(), Refusal> {
        self.allocate(demand, node).map(drop)
    }

    /// Devices for each of the claims that has none.
    fn allocate(&self, demand: &Demand, node: &Node) -> Result<Vec<Allocated>, Refusal> {
        let (mut names, mut specs) = (Vec::new(), Vec::<&ClaimSpec>::new());
        let mut elsewhere = None;
        for claim in &demand.claims {
            let held = (claim.name.clone()).and_then(|name| self.held.get(&Holder::Claim(name)));
            match (held, &claim.name) {
                (Some(held), Some(name)) if !held.scopes.iter().all(|it| it.includes(node)) => {
                    elsewhere.get_or_insert(name);
                }
                (Some(_), _) => {}
                (None, name) => {
                    names.push(name.clone());
                    specs.push(&claim.spec);
                }
            }
        }
        for (resource, spec) in &demand.extended {
            if node.allocatable.get(resource).is_zero() {
                names.push(None);
                specs.push(spec);
            }
        }
        let mut pools: SmallVec<[PoolId; 4]> = self.local_pools(&node.name).collect();
        pools.extend_from_slice(&self.network);
        pools.sort_unstable();
        let picks = search::allocate(self, &specs, (node, &pools))?;
        // The scheduler gives this reason only if the other claims could be allocated.
        if let Some(claim) = elsewhere.cloned() {
            return Err(Refusal::ResourceClaimElsewhere { claim });
        }
        Ok(names.into_iter().zip(picks).collect())
    }

    /// Gives a pod its devices, if the node has them. `own` holds those that no other pod can use.
    fn hold(&mut self, demand: &Demand, node: &Node, own: Holder) -> Vec<Undo> {
        let (mut undo, mut own_picks) = (Vec::new(), Vec::new());
        for (name, picks) in self.allocate(demand, node).unwrap_or_default() {
            let Some(name) = name else {
                own_picks.extend(picks);
                continue;
            };
            let scopes = (picks.iter())
                .map(|pick| self.pools[pick.pool].scope(pick.device, node))
                .collect();
            let held = Held {
                picks,
                scopes,
                users: 0,
            };
            undo.push(self.set(Holder::Claim(name), Some(held)));
        }
        let held = Held {
            picks: own_picks,
            ..Held::default()
        };
        undo.push(self.set(own, Some(held)));
        self.count_user(demand, 1, &mut undo);
        undo
    }

    fn release(&mut self, demand: &Demand, own: Holder) -> Vec<Undo> {
        let mut undo = vec![self.set(own, None)];
        self.count_user(demand, -1, &mut undo);
        undo
    }

    /// A claim that loses its last user is deallocated.
    fn count_user(&mut self, demand: &Demand, more: i32, undo: &mut Vec<Undo>) {
        for name in demand.claims.iter().filter_map(|claim| claim.name.clone()) {
            let holder = Holder::Claim(name);
            if let Some(mut held) = self.held.get(&holder).cloned() {
                held.users = held.users.saturating_add_signed(more);
                undo.push(self.set(holder, Some(held).filter(|held| held.users > 0)));
            }
        }
    }

    pub fn admit(&mut self, pod: &Pod, node: &Node) {
        if pod.spec.unmodelled.is_none() && self.objects().classes.is_empty() {
            return;
        }
        let demand = self.present_demand(pod);
        if !demand.is_empty() {
            self.hold(&demand, node, Holder::Pod(pod.key.clone()));
        }
    }

    pub fn evict(&mut self, pod: &Pod) -> Vec<Undo> {
        match self.present_demand(pod) {
            demand if demand.is_empty() => Vec::new(),
            demand => self.release(&demand, Holder::Pod(pod.key.clone())),
        }
    }

    fn placed(&self, class: ClassId, node: NodeId) -> u32 {
        let is_held = |nth: &u32| self.held.contains_key(&Holder::Placed(class, node, *nth));
        (0..).take_while(is_held).count() as u32
    }

    pub fn place(
        &mut self,
        (class, demand): (ClassId, &Demand),
        (id, node): (NodeId, &Node),
    ) -> Vec<Undo> {
        self.hold(
            demand,
            node,
            Holder::Placed(class, id, self.placed(class, id)),
        )
    }

    pub fn unplace(&mut self, (class, demand): (ClassId, &Demand), node: NodeId) -> Vec<Undo> {
        match self.placed(class, node).checked_sub(1) {
            Some(last) => self.release(demand, Holder::Placed(class, node, last)),
            None => Vec::new(),
        }
    }

    /// What these real pods hold, with a claim that they share counted once.
    fn picks_of<'p>(&self, pods: impl Iterator<Item = &'p Pod>) -> Vec<&Pick> {
        let mut holders = Vec::new();
        for pod in pods {
            let claims = self.present_demand(pod).claims.into_iter();
            let named = claims.filter_map(|claim| claim.name.map(Holder::Claim));
            for holder in named.chain([Holder::Pod(pod.key.clone())]) {
                if self.held.contains_key(&holder) && !holders.contains(&holder) {
                    holders.push(holder);
                }
            }
        }
        (holders.iter().flat_map(|holder| &self.held[holder].picks)).collect()
    }

    /// The node's complete pools, each with what these pods hold of it.
    fn usage_by<'p>(
        &self,
        node: &Name,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<(&Arc<DevicePool>, PoolUsage)> {
        if self.usable_pools(node).next().is_none() {
            return Vec::new();
        }
        let picks = self.picks_of(pods);
        let with_usage = |(id, content): (PoolId, _)| {
            let (content, mut usage): (&Arc<DevicePool>, _) = (content, PoolUsage::default());
            (picks.iter().filter(|pick| pick.pool == id))
                .for_each(|pick| usage.take(content, pick, 1));
            (content, usage)
        };
        self.usable_pools(node).map(with_usage).collect()
    }

    pub fn utilization<'p>(
        &self,
        node: &Name,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<(Name, f64)> {
        (self.usage_by(node, pods).into_iter())
            .filter(|(content, _)| !content.devices.is_empty())
            .map(|(content, usage)| (content.driver.clone(), usage.utilization(content)))
            .collect()
    }

    pub fn pools_left_by<'p>(
        &self,
        node: &Name,
        pods: impl Iterator<Item = &'p Pod>,
    ) -> Vec<Arc<DevicePool>> {
        let left = |(content, usage): (&Arc<DevicePool>, PoolUsage)| {
            let mut content = content.clone();
            for taken in (0..content.devices.len())
                .rev()
                .filter(|it| usage.is_taken_whole(*it))
            {
                Arc::make_mut(&mut content).devices.remove(taken);
            }
            content
        };
        self.usage_by(node, pods).into_iter().map(left).collect()
    }
}
