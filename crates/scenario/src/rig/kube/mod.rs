//! Kubernetes in memory: the API server's objects, and the controllers that act on them.
//!
//! Nothing runs in the background. [`Kube::advance`] does whatever has come due.

mod budgets;
mod devices;
mod nodes;
mod objects;
mod pods;
mod requests;
mod scheduler;
mod volumes;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use plimsoll_cluster::{Change, Kind, Object, Source};
use plimsoll_model::{Cluster, ClusterDetails, Interned, Name, ObjectKey, PodSpec, Time, Uid};
use serde_json::Value;
use tokio::sync::mpsc;

use self::{nodes::Host, pods::Process, workloads::Workload};
use crate::{
    History, KubernetesSpec, LateBinding, ObjectRef, WorkloadName,
    history::{Event, Inside},
};

/// How long the controllers and the scheduler take to react.
const REACTION: Duration = Duration::from_millis(50);

pub(crate) struct Kube {
    /// Its present cluster is what the API server holds.
    pub history: History,
    pub now: Time,
    /// While the API server is down, nothing in the cluster moves.
    pub api_up: bool,
    spec: KubernetesSpec,
    /// What a fresh list would deliver.
    listing: BTreeMap<(Kind, ObjectKey), Change>,
    watch: Option<Watch>,
    /// Until when the watch of each kind is stale.
    stale: BTreeMap<Kind, Time>,
    timers: BTreeMap<(Time, u64), Timer>,
    serial: u64,
    /// When the controllers next run, if anything has changed.
    reconcile_at: Option<Time>,
    manifests: BTreeMap<ObjectRef, Value>,
    hosts: BTreeMap<Name, Host>,
    workloads: BTreeMap<WorkloadName, Workload>,
    /// Workloads whose controllers have something to look at.
    stirred: BTreeSet<WorkloadName>,
    processes: BTreeMap<ObjectKey, Process>,
    pending: BTreeSet<ObjectKey>,
    /// The pods other than DaemonSets' that have come (1) or gone (-1), until the meter takes them.
    pub demand_changes: Vec<(Interned<PodSpec>, i32)>,
    /// Evictions of such pods.
    pub pods_moved: u64,
    /// How long the Jobs' pods among them had run.
    pub work_discarded: Duration,
    late_bindings: VecDeque<LateBinding>,
}

struct Watch {
    sender: mpsc::Sender<Change>,
    /// `None` until the first list has been taken.
    queue: Option<VecDeque<(Time, Change)>>,
    /// What stale watches have not delivered.
    withheld: BTreeMap<Kind, Vec<Change>>,
}

enum Timer {
    Ready(ObjectKey, Uid),
    Succeed(ObjectKey, Uid),
    Stopped(ObjectKey, Uid),
    /// Pods have tolerated their silent node for long enough.
    Abandon(Name),
    BindLate(LateBinding, Name),
    /// A DRA driver has started on the node, and has this slice.
    Publish(Name, Value),
}

impl Kube {
    pub fn new(history: History, spec: KubernetesSpec) -> Self {
        Self {
            now: history.origin(),
            history,
            api_up: true,
            spec,
            listing: BTreeMap::new(),
            watch: None,
            stale: BTreeMap::new(),
            timers: BTreeMap::new(),
            serial: 0,
            reconcile_at: None,
            manifests: BTreeMap::new(),
            hosts: BTreeMap::new(),
            workloads: BTreeMap::new(),
            stirred: BTreeSet::new(),
            processes: BTreeMap::new(),
            pending: BTreeSet::new(),
            demand_changes: Vec::new(),
            pods_moved: 0,
            work_discarded: Duration::ZERO,
            late_bindings: VecDeque::new(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        self.history.cluster()
    }

    fn details(&self) -> &ClusterDetails {
        self.history.scene().details()
    }

    pub fn pending_pods(&self) -> usize {
        self.pending.len()
    }

    pub fn record(&mut self, event: Event) {
        self.history.push(self.now, event);
    }

    /// Starts a watch in place of any earlier one.
    pub fn watch(&mut self) -> mpsc::Receiver<Change> {
        // The channel takes memory only as it fills, so it can be too large ever to.
        let (sender, receiver) = mpsc::channel(1 << 28);
        self.watch = Some(Watch {
            sender,
            queue: None,
            withheld: BTreeMap::new(),
        });
        self.record(Event::Inside(Inside::Synced(false)));
        receiver
    }

    /// Watches of these kinds deliver nothing for this long, or until they are revived.
    pub fn stall_watches(&mut self, kinds: &[Kind], lasts: Option<Duration>) {
        let until = lasts.map_or(Time::from_unix_millis(i64::MAX), |lasts| self.now + lasts);
        for kind in kinds {
            let known = self.stale.entry(*kind).or_insert(until);
            *known = until.max(*known);
        }
    }

    /// Delivers every object of a kind afresh. A stale watch stays so afterwards.
    pub fn relist(&mut self, kind: Kind) {
        let Some(Watch {
            sender,
            queue: Some(queue),
            withheld,
        }) = self.watch.as_mut().filter(|_| self.api_up)
        else {
            return;
        };
        withheld.remove(&kind);
        // What a sound watch has on its way arrives first.
        let is_sound = !self.stale.contains_key(&kind);
        let on_its_way = queue
            .iter()
            .filter(|(_, change)| is_sound && kind_of(change) == Some(kind));
        on_its_way.for_each(|(_, change)| drop(sender.try_send(change.clone())));
        queue.retain(|(_, change)| kind_of(change) != Some(kind));
        let objects = (self.listing.range((kind, ObjectKey::new("", ""))..))
            .take_while(|((listed, _), _)| *listed == kind)
            .map(|(_, change)| change.clone());
        let list = [Change::ListStarted(Source::All(kind))]
            .into_iter()
            .chain(objects);
        for change in list.chain([Change::ListEnded(Source::All(kind))]) {
            drop(sender.try_send(change));
        }
    }

    pub fn revive_watches(&mut self) {
        self.stale.clear();
    }

    pub fn next_wake(&self) -> Option<Time> {
        let timer = self.timers.keys().next().map(|(at, _)| *at);
        let delivery = self.watch.as_ref().and_then(|watch| match &watch.queue {
            Some(queue) => queue.front().map(|(at, _)| *at),
            None => Some(self.now),
        });
        let revival = self.stale.values().min().copied();
        [timer, delivery, revival, self.reconcile_at]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.api_up)
    }

    /// Does what is due by [`Self::now`].
    pub fn advance(&mut self) {
        if !self.api_up {
            return;
        }
        while let Some(due) = self
            .timers
            .first_entry()
            .filter(|entry| entry.key().0 <= self.now)
        {
            match due.remove() {
                Timer::Ready(pod, uid) => self.become_ready(&pod, &uid),
                Timer::Succeed(pod, uid) => self.succeed(&pod, &uid),
                Timer::Stopped(pod, uid) => self.finish_stopping(&pod, &uid),
                Timer::Publish(node, slice) => self.publish(&node, &slice),
                Timer::Abandon(node) => self.abandon(&node),
                Timer::BindLate(late, node) => self.bind_late(&late, &node),
            }
        }
        if self.reconcile_at.is_some_and(|at| at <= self.now) {
            self.reconcile();
        }
        self.deliver();
    }

    /// Runs every controller once. What they change brings on another round.
    pub fn reconcile(&mut self) {
        self.reconcile_at = None;
        self.reconcile_workloads();
        self.bind_claims();
        self.schedule();
        self.refresh_budgets();
    }

    fn deliver(&mut self) {
        self.stale.retain(|_, until| self.now < *until);
        let Some(watch) = &mut self.watch else { return };
        // Sending fails only once Plimsoll has gone.
        let send = |change| drop(watch.sender.try_send(change));
        if let Some(queue) = &mut watch.queue {
            let revived = watch
                .withheld
                .extract_if(.., |kind, _| !self.stale.contains_key(kind));
            revived.flat_map(|(_, changes)| changes).for_each(send);
            while let Some((_, change)) = queue.pop_front_if(|(at, _)| *at <= self.now) {
                match kind_of(&change) {
                    Some(kind) if self.stale.contains_key(&kind) => {
                        watch.withheld.entry(kind).or_default().push(change);
                    }
                    _ => send(change),
                }
            }
        } else {
            self.listing
                .values()
                .cloned()
                .chain(Change::all_listed())
                .for_each(send);
            watch.queue = Some(VecDeque::new());
            self.record(Event::Inside(Inside::Synced(true)));
        }
    }

    fn commit(&mut self, change: Change) {
        match &change {
            Change::Upsert(kind, key, _) | Change::Unreadable { kind, key, .. } => {
                let before = self.listing.insert((*kind, key.clone()), change.clone());
                if before.as_ref() == Some(&change) {
                    return;
                }
            }
            Change::Delete(kind, key) => drop(self.listing.remove(&(*kind, key.clone()))),
            _ => {}
        }
        if let Some(queue) = self.watch.as_mut().and_then(|watch| watch.queue.as_mut()) {
            queue.push_back((self.now + self.spec.watch_lag.0, change.clone()));
        }
        self.stir();
        self.record(Event::Cluster(change));
    }

    fn put(&mut self, kind: Kind, key: ObjectKey, object: Object) {
        self.commit(Change::Upsert(kind, key, object));
    }

    fn stir(&mut self) {
        self.reconcile_at.get_or_insert(self.now + REACTION);
    }

    fn after(&mut self, delay: Duration, timer: Timer) {
        let serial = self.next_serial();
        self.timers.insert((self.now + delay, serial), timer);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

fn kind_of(change: &Change) -> Option<Kind> {
    match change {
        Change::Upsert(kind, ..) | Change::Delete(kind, _) | Change::Unreadable { kind, .. } => {
            Some(*kind)
        }
        _ => None,
    }
}
