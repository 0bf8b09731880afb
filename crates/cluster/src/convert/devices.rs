//! ResourceSlices, DeviceClasses and ResourceClaims, in `v1` and in the beta versions that dumps have.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_model::{
    self as model, AllocatedDevice, Attribute, CounterName, DeviceCapacity, DeviceClass,
    DeviceConstraint, DevicePool, DeviceRequest, Effect, Interned, Name, NodeScope, Quantity,
    ResourceClaim, ResourceSlice, Taint,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    pod_spec::Tolerating,
    selector::{NodeTerms, Unknown},
    wire::{List, Map, Metadata, Present, Text},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SliceSpec<'a> {
    #[serde(borrow)]
    driver: Text<'a>,
    pool: Pool<'a>,
    node_name: Text<'a>,
    node_selector: Option<NodeTerms<'a>>,
    all_nodes: Option<bool>,
    devices: List<Device<'a>>,
    shared_counters: List<Counters<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pool<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    generation: i64,
    resource_slice_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    /// `v1beta1` has all but the name in here.
    basic: Option<Box<Device<'a>>>,
    attributes: Map<'a, Value<'a>>,
    capacity: Map<'a, Capacity>,
    consumes_counters: List<Counters<'a>>,
    taints: List<DeviceTaint<'a>>,
    allow_multiple_allocations: Option<bool>,
    binds_to_node: Option<bool>,
    node_name: Text<'a>,
    node_selector: Option<NodeTerms<'a>>,
    all_nodes: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Value<'a> {
    #[serde(borrow)]
    string: Option<Text<'a>>,
    version: Option<Text<'a>>,
    int: Option<i64>,
    bool: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Capacity {
    value: Quantity,
    request_policy: Option<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    default: Option<Quantity>,
    valid_values: List<Quantity>,
    valid_range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    min: Option<Quantity>,
    max: Option<Quantity>,
    step: Option<Quantity>,
}

/// A counter set, or what a device consumes of one.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Counters<'a> {
    #[serde(borrow, alias = "counterSet")]
    name: Text<'a>,
    counters: Map<'a, Capacity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceTaint<'a> {
    #[serde(borrow)]
    key: Text<'a>,
    value: Text<'a>,
    effect: Text<'a>,
}

fn counters(sets: &[Counters<'_>]) -> BTreeMap<CounterName, Quantity> {
    let mut all = BTreeMap::new();
    for set in sets {
        let named =
            |(name, counter): (&str, &Capacity)| ((set.name.name(), name.into()), counter.value);
        all.extend(set.counters.iter().map(named));
    }
    all
}

fn amounts(map: &Map<'_, Quantity>) -> BTreeMap<Name, Quantity> {
    (map.iter().map(|(name, amount)| (name.into(), *amount))).collect()
}

fn scope(
    node: &Text<'_>,
    selector: Option<&NodeTerms<'_>>,
    all: Option<bool>,
) -> Result<Option<NodeScope>, Unknown> {
    Ok(match (node.non_empty(), selector) {
        (Some(node), _) => Some(NodeScope::Node(node)),
        (None, Some(selector)) => Some(NodeScope::Selector(selector.convert()?)),
        (None, None) => (all == Some(true)).then_some(NodeScope::All),
    })
}

impl SliceSpec<'_> {
    pub fn convert(&self) -> Result<ResourceSlice, Unknown> {
        let mut content = DevicePool::default();
        content.driver = self.driver.name();
        content.devices = (self.devices.iter().map(Device::convert)).collect::<Result<_, _>>()?;
        content.counters = counters(&self.shared_counters);
        let mut slice = ResourceSlice::default();
        slice.pool = self.pool.name.name();
        slice.generation = self.pool.generation;
        slice.slice_count = self.pool.resource_slice_count.max(1);
        slice.nodes = scope(&self.node_name, self.node_selector.as_ref(), self.all_nodes)?;
        slice.content = Arc::new(content);
        Ok(slice)
    }
}

impl Device<'_> {
    fn convert(&self) -> Result<Interned<model::Device>, Unknown> {
        let given = self.basic.as_deref().unwrap_or(self);
        let mut device = model::Device::default();
        device.name = self.name.name();
        // One of a newer type is left out, so that only a selector that reads it fails.
        device.attributes = (given.attributes.iter())
            .filter_map(|(name, value)| Some((name.into(), value.convert()?)))
            .collect();
        device.capacity = (given.capacity.iter())
            .map(|(name, capacity)| (name.into(), capacity.convert()))
            .collect();
        device.consumes = counters(&given.consumes_counters);
        // The scheduler ignores an effect that it does not know.
        device.taints = (given.taints.iter())
            .filter_map(|it| Some(Taint::new(&it.key, &it.value, Effect::parse(&it.effect)?)))
            .collect();
        device.shareable = given.allow_multiple_allocations == Some(true);
        device.binds_to_node = given.binds_to_node == Some(true);
        device.nodes = scope(
            &given.node_name,
            given.node_selector.as_ref(),
            given.all_nodes,
        )?;
        Ok(Interned::new(device))
    }
}

impl Value<'_> {
    fn convert(&self) -> Option<Attribute> {
        (self.int.map(Attribute::Int))
            .or(self.bool.map(Attribute::Bool))
            .or_else(|| Some(Attribute::String(self.string.as_ref()?.name())))
            .or_else(|| Some(Attribute::Version(self.version.as_ref()?.name())))
    }
}

impl Capacity {
    fn convert(&self) -> DeviceCapacity {
        let mut capacity = DeviceCapacity::from(self.value);
        if let Some(policy) = &self.request_policy {
            capacity.default = policy.default;
            capacity.valid_values = policy.valid_values.to_vec();
            if let Some(range) = &policy.valid_range {
                (capacity.min, capacity.max, capacity.step) = (range.min, range.max, range.step);
            }
        }
        capacity
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClassSpec<'a> {
    #[serde(borrow)]
    selectors: List<Selector<'a>>,
    extended_resource_name: Text<'a>,
}

#[derive(Deserialize)]
struct Selector<'a> {
    #[serde(borrow)]
    cel: Option<Cel<'a>>,
}

#[derive(Deserialize)]
struct Cel<'a> {
    #[serde(borrow)]
    expression: Text<'a>,
}

fn expressions(selectors: &[Selector<'_>]) -> Result<Vec<Name>, Unknown> {
    (selectors.iter())
        .map(|selector| Some(selector.cel.as_ref()?.expression.name()))
        .collect::<Option<_>>()
        .ok_or_else(|| Unknown("device selector that is not CEL".into()))
}

impl ClassSpec<'_> {
    pub fn convert(&self, metadata: &Metadata<'_>) -> Result<DeviceClass, Unknown> {
        let mut class = DeviceClass::default();
        class.created = metadata.creation_timestamp.unwrap_or_default();
        class.selectors = expressions(&self.selectors)?;
        class.extended_resource = self.extended_resource_name.non_empty();
        Ok(class)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TemplateSpec<'a> {
    #[serde(borrow)]
    pub spec: ClaimSpec<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ClaimSpec<'a> {
    #[serde(borrow)]
    devices: Option<Wanted<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted<'a> {
    #[serde(borrow)]
    requests: List<Request<'a>>,
    constraints: List<Constraint<'a>>,
}

/// A request, its `exactly` or a subrequest. `v1beta1` has the fields of `exactly` in the request.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    exactly: Option<Box<Request<'a>>>,
    first_available: List<Request<'a>>,
    device_class_name: Text<'a>,
    selectors: List<Selector<'a>>,
    allocation_mode: Text<'a>,
    count: Option<u64>,
    admin_access: Option<bool>,
    tolerations: List<Tolerating<'a>>,
    capacity: Option<CapacityRequests<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CapacityRequests<'a> {
    #[serde(borrow)]
    requests: Map<'a, Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint<'a> {
    #[serde(borrow)]
    requests: List<Text<'a>>,
    match_attribute: Text<'a>,
    distinct_attribute: Text<'a>,
}

impl ClaimSpec<'_> {
    /// What cannot be judged is noted, as the claim may be allocated and hold devices all the same.
    pub fn convert(&self) -> Interned<model::ClaimSpec> {
        let mut spec = model::ClaimSpec::default();
        if let Some(Err(Unknown(what))) = self.devices.as_ref().map(|it| it.fill(&mut spec)) {
            spec.unknown = Some(what.into());
        }
        Interned::new(spec)
    }
}

impl Wanted<'_> {
    fn fill(&self, spec: &mut model::ClaimSpec) -> Result<(), Unknown> {
        for request in self.requests.iter() {
            let exact = request.exactly.as_deref().unwrap_or(request);
            spec.requests.push(match &*request.first_available {
                [] => vec![exact.convert(request.name.name())?],
                alternatives => (alternatives.iter())
                    .map(|it| it.convert(format!("{}/{}", &*request.name, &*it.name).into()))
                    .collect::<Result<_, _>>()?,
            });
        }
        for given in self.constraints.iter() {
            let mut constraint = DeviceConstraint::default();
            constraint.requests = given.requests.iter().map(Text::name).collect();
            constraint.distinct = given.match_attribute.is_empty();
            constraint.attribute = (given.match_attribute.non_empty())
                .or(given.distinct_attribute.non_empty())
                .ok_or_else(|| Unknown("a device constraint of a newer type".into()))?;
            spec.constraints.push(constraint);
        }
        Ok(())
    }
}

impl Request<'_> {
    fn convert(&self, name: Name) -> Result<DeviceRequest, Unknown> {
        let mut request = DeviceRequest::default();
        request.name = name;
        request.class = (self.device_class_name.non_empty())
            .ok_or_else(|| Unknown("a device request without a class".into()))?;
        request.selectors = expressions(&self.selectors)?;
        request.count = match &*self.allocation_mode {
            "" | "ExactCount" => Some(self.count.unwrap_or(1).clamp(1, u32::MAX.into()) as u32),
            "All" => None,
            other => return Err(Unknown(format!("allocationMode {other:?}"))),
        };
        request.admin_access = self.admin_access == Some(true);
        request.tolerations =
            (self.tolerations.iter().map(Tolerating::convert)).collect::<Result<_, _>>()?;
        request.capacity =
            (self.capacity.as_ref().map(|it| amounts(&it.requests))).unwrap_or_default();
        Ok(request)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimStatus<'a> {
    #[serde(borrow)]
    allocation: Option<Allocation<'a>>,
    reserved_for: List<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocation<'a> {
    #[serde(borrow)]
    devices: Results<'a>,
    node_selector: Option<NodeTerms<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Results<'a> {
    #[serde(borrow)]
    results: List<Allocated<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allocated<'a> {
    #[serde(borrow)]
    driver: Text<'a>,
    pool: Text<'a>,
    device: Text<'a>,
    admin_access: Option<bool>,
    #[serde(rename = "shareID")]
    share_id: Present,
    consumed_capacity: Map<'a, Quantity>,
}

impl Allocation<'_> {
    fn convert(&self) -> Result<model::Allocation, Unknown> {
        let device = |result: &Allocated<'_>| {
            let mut device = AllocatedDevice::default();
            device.driver = result.driver.name();
            device.pool = result.pool.name();
            device.device = result.device.name();
            device.admin_access = result.admin_access == Some(true);
            device.share = result.share_id.map(|_| amounts(&result.consumed_capacity));
            device
        };
        let mut allocation = model::Allocation::default();
        allocation.devices = self.devices.results.iter().map(device).collect();
        if let Some(selector) = &self.node_selector {
            allocation.nodes = NodeScope::Selector(selector.convert()?);
        }
        Ok(allocation)
    }
}

pub(super) fn claim(
    metadata: &Metadata<'_>,
    spec: &ClaimSpec<'_>,
    status: &ClaimStatus<'_>,
) -> Result<ResourceClaim, Unknown> {
    let mut claim = ResourceClaim::default();
    claim.spec = spec.convert();
    claim.allocation = (status.allocation.as_ref().map(Allocation::convert)).transpose()?;
    claim.reserved = status.reserved_for.len() as u32;
    claim.deleted = metadata.deletion_timestamp.is_some();
    Ok(claim)
}
