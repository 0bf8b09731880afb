//! What the comparison with kube-scheduler leaves out: bad selectors, and what-ifs on devices.

use std::sync::Arc;

use plimsoll_model::*;
use plimsoll_simulator::Simulation;

use crate::fixture::*;

/// Node `a1` has two devices, and pod `p` claims one by this selector.
fn claiming(selector: &str) -> (Cluster, ClusterDetails) {
    let claimant = pod("p", "").spec(|spec| spec.unmodelled = Some(Unmodelled::ResourceClaims));
    let mut details = ClusterDetails::default();
    details
        .devices
        .classes
        .insert("any".into(), DeviceClass::default());

    let device = |index: i64| {
        let mut device = Device::default();
        device.name = format!("d{index}").into();
        device
            .attributes
            .insert("index".into(), Attribute::Int(index));
        Interned::new(device)
    };
    let mut pool = DevicePool::default();
    (pool.driver, pool.devices) = ("example.com".into(), (0..2).map(device).collect());
    let mut slice = ResourceSlice::default();
    (slice.slice_count, slice.content) = (1, Arc::new(pool));
    slice.nodes = Some(NodeScope::Node("a1".into()));
    details.devices.slices.insert("a1".into(), slice);

    let mut request = DeviceRequest::default();
    (request.class, request.count) = ("any".into(), Some(1));
    request.selectors = vec![selector.into()];
    let mut spec = ClaimSpec::default();
    spec.requests = vec![vec![request]];
    let mut claim = ResourceClaim::default();
    claim.spec = Interned::new(spec);
    details.devices.claims.insert(key("c"), claim);
    details.pods.entry(key("p")).or_default().claims = vec![PodClaim::Generated(key("c"))];
    (cluster([claimant]), details)
}

/// Why `a1` refuses the pod; empty if it does not.
fn refusal((cluster, details): &(Cluster, ClusterDetails)) -> String {
    let mut simulation = Simulation::with_details(cluster, details, CUTOFF, &[]);
    let class = simulation.classify(&cluster.pods[&key("p")]);
    let first = simulation.refusals(class, id(&simulation, "a1")).next();
    first.map(|it| it.to_string()).unwrap_or_default()
}

#[test]
fn a_bad_selector_is_refused_with_its_reason() {
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    let loops = (0..9).fold("true".to_owned(), |body, it| {
        format!("{ten}.all(v{it}, {body})")
    });
    let doubling = (0..40).fold("size(s) > 0".to_owned(), |body, _| {
        format!("cel.bind(s, s + s, {body})")
    });
    for (selector, reason) in [
        ("device.driver ==", "is malformed"),
        ("device.driver", "does not give true or false"),
        (
            "device.attributes['example.com'].absent == 1",
            "reads what a device lacks",
        ),
        ("1 / 0 == 1", "fails on a device"),
        ("isURL(device.driver)", "calls isURL"),
        (&loops, "too costly"),
        (&format!("cel.bind(s, 'x', {doubling})"), "too costly"),
        (
            &format!("{}true{}", "(".repeat(5000), ")".repeat(5000)),
            "is too long",
        ),
        (&format!("{}1 > 0", "1+".repeat(5000)), "nested too deeply"),
    ] {
        let said = refusal(&claiming(selector));
        assert!(said.contains(reason), "{selector:.60}: {said}");
    }
}

#[test]
fn the_deepest_selectors_that_are_let_through_fit_the_stack() {
    for selector in [
        format!("{}true{}", "(".repeat(160), ")".repeat(160)),
        format!("{}1 > 0", "1+".repeat(240)),
        format!("{}true", "!".repeat(240)),
    ] {
        assert_eq!(refusal(&claiming(&selector)), "");
    }
}

#[test]
fn a_claim_is_not_judged_while_slices_cannot_be_read() {
    let mut case = claiming("true");
    assert_eq!(refusal(&case), "");
    case.1.devices.unknown = true;
    assert!(refusal(&case).contains("does not simulate"));
}

#[test]
fn an_incomplete_pool_gives_nothing() {
    let mut case = claiming("true");
    case.1
        .devices
        .slices
        .values_mut()
        .for_each(|it| it.slice_count = 2);
    assert!(refusal(&case).contains("cannot allocate"));
}

#[test]
fn placed_pods_take_devices_until_a_rollback() {
    for (selector, room) in [
        ("true", 2),
        ("device.attributes['example.com'].index == 1", 1),
    ] {
        let (cluster, details) = claiming(selector);
        let mut simulation = Simulation::with_details(&cluster, &details, CUTOFF, &[]);
        let (class, node) = (
            simulation.classify(&cluster.pods[&key("p")]),
            id(&simulation, "a1"),
        );
        let before = simulation.checkpoint();
        assert_eq!(simulation.fill(class, node, 5), room);
        assert!(!simulation.fits(class, node));
        simulation.rollback(before);
        assert_eq!(simulation.fill(class, node, 5), room);
    }
}

#[test]
fn two_devices_differ_in_an_attribute_or_match_in_it() {
    for (distinct, fits) in [(true, true), (false, false)] {
        let mut case = claiming("true");
        let claim = case.1.devices.claims.get_mut(&key("c")).unwrap();
        let (mut spec, mut constraint) = ((*claim.spec).clone(), DeviceConstraint::default());
        (constraint.attribute, constraint.distinct) = ("example.com/index".into(), distinct);
        (spec.requests[0][0].count, spec.constraints) = (Some(2), vec![constraint]);
        claim.spec = Interned::new(spec);
        assert_eq!(refusal(&case).is_empty(), fits);
    }
}
