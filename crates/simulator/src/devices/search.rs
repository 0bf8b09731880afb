//! Finds devices for claims on one node, by backtracking in the scheduler's order.

use std::collections::BTreeMap;

use plimsoll_model::{
    Attribute, ClaimSpec, Device, DeviceCapacity, DeviceConstraint, DeviceRequest, Name, Node,
    Quantity, Refusal, Unmodelled,
};

use super::{
    Devices,
    pools::{Pick, PoolId},
};

/// The API's limit for one claim.
const MOST_DEVICES: usize = 32;
/// Bounds the depth of the recursion.
const MOST_DEVICES_OF_POD: usize = 256;
/// Devices that one search may try. The scheduler's own limit is ten seconds.
const MOST_STEPS: u32 = 20_000;

/// A device that a request's selectors do not rule out.
struct Candidate<'d> {
    pool: PoolId,
    index: usize,
    device: &'d Device,
    /// It counts only if the search gets to this device.
    error: Option<Refusal>,
}

struct Alternative<'d> {
    request: &'d DeviceRequest,
    candidates: Vec<Candidate<'d>>,
    count: usize,
}

/// One request of one claim.
struct Slot<'d> {
    claim: usize,
    constraints: &'d [DeviceConstraint],
    alternatives: Vec<Alternative<'d>>,
}

struct Chosen<'d> {
    claim: usize,
    request: &'d DeviceRequest,
    device: &'d Device,
    pick: Pick,
}

struct Search<'d> {
    devices: &'d Devices<'d>,
    chosen: Vec<Chosen<'d>>,
    steps: u32,
    furthest: usize,
}

/// The devices for each claim.
pub(super) fn allocate<'d>(
    devices: &'d Devices<'d>,
    claims: &[&'d ClaimSpec],
    (node, pools): (&Node, &[PoolId]),
) -> Result<Vec<Vec<Pick>>, Refusal> {
    let mut slots = Vec::new();
    for (claim, spec) in claims.iter().enumerate() {
        for requests in &spec.requests {
            let alternatives = (requests.iter())
                .map(|request| Alternative::new(devices, request, node, pools))
                .collect::<Result<Vec<_>, _>>()?;
            // Most nodes are refused here, before any search.
            if alternatives.iter().all(Alternative::is_hopeless) {
                return Err(no_devices(&alternatives));
            }
            slots.push(Slot {
                claim,
                constraints: &spec.constraints,
                alternatives,
            });
        }
    }
    let mut search = Search {
        devices,
        chosen: Vec::new(),
        steps: 0,
        furthest: 0,
    };
    if !search.fill(&slots, 0)? {
        return Err(no_devices(&slots[search.furthest].alternatives));
    }
    let mut picks = vec![Vec::new(); claims.len()];
    for chosen in search.chosen {
        picks[chosen.claim].push(chosen.pick);
    }
    Ok(picks)
}

fn no_devices(alternatives: &[Alternative<'_>]) -> Refusal {
    let class = alternatives.first().map(|it| it.request.class.clone());
    Refusal::NoDevices {
        class: class.unwrap_or_default(),
    }
}

impl<'d> Alternative<'d> {
    fn new(
        devices: &'d Devices<'d>,
        request: &'d DeviceRequest,
        node: &Node,
        pools: &[PoolId],
    ) -> Result<Self, Refusal> {
        let class = || request.class.clone();
        let of_class = (devices.objects().classes.get(&request.class))
            .ok_or_else(|| Refusal::DeviceClassMissing { class: class() })?;
        let wants_all = request.count.is_none();
        let mut candidates = Vec::new();
        for &id in pools {
            let pool = &devices.pools[id];
            for (index, device) in pool.content.devices.iter().enumerate() {
                let is_taken = !request.admin_access && pool.usage().is_taken_whole(index);
                if (is_taken && !wants_all) || !pool.reaches(index, node) {
                    continue;
                }
                if !pool.is_usable {
                    match wants_all {
                        true => return Err(Refusal::NoDevices { class: class() }),
                        false => break,
                    }
                }
                let verdict = (of_class.selectors.iter().chain(&request.selectors))
                    .map(|expression| devices.selectors.matches(expression, &pool.content, device))
                    .find(|verdict| *verdict != Ok(true));
                let has_room = || {
                    let taken = |capacity| pool.usage().capacity_taken(index, capacity);
                    share(request, device, pool.content.hoped, taken).is_some()
                };
                let error = match verdict {
                    Some(Err(error)) if wants_all => return Err(error),
                    Some(Err(error)) => Some(error),
                    None if has_room() => None,
                    _ => continue,
                };
                candidates.push(Candidate {
                    pool: id,
                    index,
                    device,
                    error,
                });
            }
        }
        Ok(Self {
            request,
            count: (request.count).map_or(candidates.len().max(1), |count| count as usize),
            candidates,
        })
    }

    fn is_hopeless(&self) -> bool {
        self.candidates.len() < self.count && self.candidates.iter().all(|it| it.error.is_none())
    }
}

impl<'d> Search<'d> {
    /// Whether this slot and all after it can be filled. If so, they stay so.
    fn fill(&mut self, slots: &[Slot<'d>], slot: usize) -> Result<bool, Refusal> {
        let Some(Slot {
            claim,
            alternatives,
            ..
        }) = slots.get(slot)
        else {
            return Ok(true);
        };
        self.furthest = self.furthest.max(slot);
        let held = self.chosen.iter().filter(|it| it.claim == *claim).count();
        for alternative in alternatives {
            if held + alternative.count <= MOST_DEVICES
                && self.choose((slots, slot), alternative, 0, alternative.count)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Chooses `left` more of the candidates from `first` on, and then fills the later slots.
    fn choose(
        &mut self,
        (slots, slot): (&[Slot<'d>], usize),
        alternative: &Alternative<'d>,
        first: usize,
        left: usize,
    ) -> Result<bool, Refusal> {
        if left == 0 {
            return self.fill(slots, slot + 1);
        }
        let candidates = &alternative.candidates;
        for (place, candidate) in candidates.iter().enumerate().skip(first) {
            self.steps += 1;
            if self.steps > MOST_STEPS || self.chosen.len() >= MOST_DEVICES_OF_POD {
                let what = Unmodelled::Field("claims that need too long a search".into());
                return Err(Refusal::Unmodelled { what });
            }
            if self.is_chosen(&slots[slot], alternative.request, candidate) {
                continue;
            }
            if let Some(error) = &candidate.error {
                return Err(error.clone());
            }
            if candidates.len() - place < left {
                continue;
            }
            let Some(chosen) = self.try_device(&slots[slot], alternative.request, candidate) else {
                continue;
            };
            self.chosen.push(chosen);
            if self.choose((slots, slot), alternative, place + 1, left - 1)? {
                return Ok(true);
            }
            self.chosen.pop();
        }
        Ok(false)
    }

    /// The choices of this very device.
    fn on(&self, candidate: &Candidate<'_>) -> impl Iterator<Item = &Chosen<'d>> {
        let id = (candidate.pool, candidate.index);
        (self.chosen.iter()).filter(move |it| (it.pick.pool, it.pick.device) == id)
    }

    /// Admin access may have a device that another claim has, but not one that its own has.
    fn is_chosen(
        &self,
        slot: &Slot<'_>,
        request: &DeviceRequest,
        candidate: &Candidate<'_>,
    ) -> bool {
        self.on(candidate)
            .any(|it| it.pick.share.is_none() && (!request.admin_access || it.claim == slot.claim))
    }

    fn try_device(
        &self,
        slot: &Slot<'d>,
        request: &'d DeviceRequest,
        candidate: &Candidate<'d>,
    ) -> Option<Chosen<'d>> {
        let (pool, device) = (&self.devices.pools[candidate.pool], candidate.device);
        let taken = |capacity: usize| {
            let shares = self.on(candidate).filter_map(|it| it.pick.share.as_ref());
            pool.usage().capacity_taken(candidate.index, capacity)
                + (shares.map(|it| i128::from(it[capacity].millis()))).sum::<i128>()
        };
        let amounts = share(request, device, pool.content.hoped, taken)?;
        let is_free = request.admin_access || !pool.usage().is_taken_whole(candidate.index);
        let fits = is_free
            && !(device.taints.iter()).any(|taint| taint.repels(&request.tolerations))
            && self.has_counters(candidate)
            && (slot.constraints.iter())
                .all(|it| self.keeps_to(it, slot.claim, request, candidate));
        fits.then(|| Chosen {
            claim: slot.claim,
            request,
            device,
            pick: Pick {
                pool: candidate.pool,
                device: candidate.index,
                admin_access: request.admin_access,
                share: device.shareable.then_some(amounts),
            },
        })
    }

    /// A shared device consumes its counters once, however many use it.
    fn has_counters(&self, candidate: &Candidate<'_>) -> bool {
        let pool = &self.devices.pools[candidate.pool];
        let is_counted = |device: &Device, index| device.shareable && pool.usage().is_shared(index);
        if candidate.device.consumes.is_empty()
            || is_counted(candidate.device, candidate.index)
            || (candidate.device.shareable && self.on(candidate).next().is_some())
        {
            return true;
        }
        let others: BTreeMap<usize, &Device> = (self.chosen.iter())
            .filter(|it| it.pick.pool == candidate.pool && !is_counted(it.device, it.pick.device))
            .map(|it| (it.pick.device, it.device))
            .collect();
        candidate.device.consumes.iter().all(|(name, amount)| {
            let chosen = others.values().filter_map(|it| it.consumes.get(name));
            let wanted: i128 = chosen
                .chain([amount])
                .map(|it| i128::from(it.millis()))
                .sum();
            let all = pool.content.counters.get(name).copied().unwrap_or_default();
            pool.usage().counter_taken(name) + wanted <= all.millis().into()
        })
    }

    fn keeps_to(
        &self,
        constraint: &DeviceConstraint,
        claim: usize,
        request: &DeviceRequest,
        candidate: &Candidate<'d>,
    ) -> bool {
        let covers = |request: &DeviceRequest| {
            let parent = request.name.split('/').next();
            let is_named = |name: &Name| *name == request.name || Some(name.as_str()) == parent;
            constraint.requests.is_empty() || constraint.requests.iter().any(is_named)
        };
        if !covers(request) {
            return true;
        }
        let value = |pool: PoolId, device: &'d Device| -> Option<&'d Attribute> {
            device.attribute(
                &self.devices.pools[pool].content.driver,
                &constraint.attribute,
            )
        };
        let Some(own) = value(candidate.pool, candidate.device) else {
            return self.devices.pools[candidate.pool].content.hoped;
        };
        (self
            .chosen
            .iter()
            .filter(|it| it.claim == claim && covers(it.request)))
        .filter_map(|it| value(it.pick.pool, it.device))
        .all(|other| (other == own) != constraint.distinct)
    }
}

/// What the request takes of each of the device's capacities, if that much is left.
fn share(
    request: &DeviceRequest,
    device: &Device,
    hoped: bool,
    taken: impl Fn(usize) -> i128,
) -> Option<Vec<Quantity>> {
    if !hoped && !(request.capacity.keys()).all(|name| device.capacity.contains_key(name)) {
        return None;
    }
    let amount = |(place, (name, capacity)): (usize, (&Name, &DeviceCapacity))| {
        let amount = match request.capacity.get(name) {
            Some(asked) => rounded(*asked, capacity)?,
            None => capacity.default.unwrap_or(capacity.value),
        };
        (taken(place) + i128::from(amount.millis()) <= capacity.value.millis().into())
            .then_some(amount)
    };
    device.capacity.iter().enumerate().map(amount).collect()
}

/// The least amount that the capacity's policy allows, and that is enough.
fn rounded(asked: Quantity, capacity: &DeviceCapacity) -> Option<Quantity> {
    let Some(min) = capacity.min else {
        let mut valid = capacity.valid_values.iter().copied();
        return (valid.find(|it| *it >= asked))
            .or(capacity.valid_values.is_empty().then_some(asked));
    };
    let above = (asked - min).max(Quantity::ZERO);
    let amount = match capacity.step.filter(|step| step.millis() > 0) {
        Some(step) => min + step * (above.millis() as u64).div_ceil(step.millis() as u64) as i64,
        None => min + above,
    };
    capacity
        .max
        .is_none_or(|max| amount <= max)
        .then_some(amount)
}
