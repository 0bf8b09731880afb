use plimsoll_cluster::{Change, Object, convert};
use plimsoll_model::{BindingMode, Labels, Quantity};

use crate::{change, object, yaml};

macro_rules! read {
    ($variant:ident, $($text:tt)*) => {
        match object(&format!($($text)*)) {
            Object::$variant(inner) => inner,
            other => panic!("{other:?}"),
        }
    };
}

#[test]
fn a_node_is_ready_only_when_pods_can_land() {
    let node = |condition: &str, taint: &str| {
        read!(
            Node,
            "{{kind: Node, metadata: {{name: m}}, spec: {{taints: [{taint}]}}, status: {{capacity: {{cpu: 2}}, conditions: [{{type: Ready, status: 'True'}}, {condition}]}}}}"
        )
    };
    let healthy = node(
        "{type: DiskPressure, status: 'False'}",
        "{key: k, effect: NoSchedule}",
    );
    assert!(healthy.ready);
    assert_eq!(healthy.allocatable.cpu(), Quantity::from_units(2));
    assert!(!node("{type: NetworkUnavailable, status: 'True'}", "").ready);
    assert!(
        !node(
            "",
            "{key: node.kubernetes.io/not-ready, effect: NoSchedule}"
        )
        .ready
    );
}

#[test]
fn a_nodes_annotations_are_read() {
    let annotations = "cluster-autoscaler.kubernetes.io/scale-down-disabled: 'true', delay-deletion.cluster-autoscaler.kubernetes.io/x: '', plimsoll.io/state: s";
    let node = read!(
        Node,
        "{{kind: Node, metadata: {{name: m, annotations: {{{annotations}}}}}}}"
    );
    assert!(node.scale_down_disabled && node.deletion_delayed && !node.ready);
    assert_eq!(node.state.as_deref(), Some("s"));
}

#[test]
fn unreadable_nodes_and_budgets_err_towards_keeping() {
    let node = change(
        "{kind: Node, metadata: {name: m}, spec: {providerID: 'aws:///z/i-1', taints: [{key: k, effect: Novel}]}}",
    );
    let Change::Unreadable {
        stand_in: Some(Object::Node(node)),
        ..
    } = node
    else {
        panic!()
    };
    assert!(node.scale_down_disabled && node.cordoned && node.provider_id.is_some());

    let budget = change(
        "{kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {matchExpressions: [{key: k, operator: Novel}]}}, status: {disruptionsAllowed: 5}}",
    );
    let Change::Unreadable {
        why,
        stand_in: Some(Object::Budget(budget)),
        ..
    } = budget
    else {
        panic!()
    };
    assert_eq!(why, "unknown selector operator \"Novel\"");
    assert!(
        budget.disruptions_allowed == 0 && budget.selector.unwrap().matches(&Labels::default())
    );
}

#[test]
fn a_budget_whose_status_lags_allows_nothing() {
    for (observed, allowed) in [(1, 0), (2, 3)] {
        let budget = read!(
            Budget,
            "{{kind: PodDisruptionBudget, metadata: {{name: b, generation: 2}}, status: {{observedGeneration: {observed}, disruptionsAllowed: 3}}}}"
        );
        assert_eq!(
            (budget.disruptions_allowed, budget.selector),
            (allowed, None)
        );
    }
}

#[test]
fn a_claim_has_its_volume_once_binding_has_completed() {
    let claim = |annotations: &str, spec: &str| {
        let claim = read!(
            Claim,
            "{{kind: PersistentVolumeClaim, metadata: {{name: c, annotations: {{{annotations}}}}}, spec: {{storageClassName: gp3, {spec}}}}}"
        );
        (claim.volume, claim.class)
    };
    assert_eq!(claim("", ""), (None, Some("gp3".into())));
    assert_eq!(
        claim("volume.beta.kubernetes.io/storage-class: old", "").1,
        Some("old".into())
    );
    assert_eq!(claim("", "volumeName: v"), (None, None));
    assert_eq!(
        claim("pv.kubernetes.io/bind-completed: 'yes'", "volumeName: v").0,
        Some("v".into())
    );
}

#[test]
fn an_in_tree_disk_is_judged_by_its_drivers_zone_key() {
    let affinity = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}]}}";
    for (labels, spec) in [
        ("failure-domain.beta.kubernetes.io/zone: a__c", ""),
        ("", affinity),
    ] {
        let volume = read!(
            Volume,
            "{{kind: PersistentVolume, metadata: {{name: v, labels: {{{labels}}}}}, spec: {{awsElasticBlockStore: {{}}, {spec}}}}}"
        );
        assert_eq!(volume.driver.as_deref(), Some("ebs.csi.aws.com"));
        let affinity = volume.affinity.unwrap();
        let fits = |key, zone| affinity.matches(&"m".into(), &[(key, zone)].into_iter().collect());
        assert!(fits("topology.ebs.csi.aws.com/zone", "a"));
        assert!(
            !fits("topology.ebs.csi.aws.com/zone", "b")
                && !fits("topology.kubernetes.io/zone", "a")
        );
    }
}

#[test]
fn classes_and_csi_nodes_are_read() {
    let class = read!(
        StorageClass,
        "{{kind: StorageClass, metadata: {{name: gp2}}, provisioner: kubernetes.io/aws-ebs, volumeBindingMode: WaitForFirstConsumer, allowedTopologies: []}}"
    );
    assert_eq!(
        (&*class.provisioner, class.binding),
        ("ebs.csi.aws.com", BindingMode::WaitForFirstConsumer)
    );
    assert_eq!(class.allowed_topologies, None);
    assert_eq!(
        read!(
            CsiNode,
            "{{kind: CSINode, metadata: {{name: m}}, spec: {{drivers: null}}}}"
        ),
        []
    );
    let drivers = read!(
        CsiNode,
        "{{kind: CSINode, metadata: {{name: m}}, spec: {{drivers: [{{name: b, topologyKeys: null}}, {{name: a, allocatable: {{count: 25}}}}]}}}}"
    );
    assert_eq!(
        drivers
            .iter()
            .map(|driver| driver.attach_limit)
            .collect::<Vec<_>>(),
        [Some(25), None]
    );
}

#[test]
fn a_daemon_set_template_gets_the_defaults_of_a_pod() {
    let spec = "priorityClassName: system-node-critical, nodeName: m, containers: [{resources: {limits: {cpu: 1}}}]";
    let daemons = read!(
        DaemonSet,
        "{{kind: DaemonSet, metadata: {{name: d}}, spec: {{template: {{spec: {{{spec}}}}}}}}}"
    );
    assert_eq!(
        (daemons.spec.requests.cpu().units(), daemons.spec.priority),
        (1, 2_000_001_000)
    );
    let runs_on = |node: &str| {
        daemons
            .spec
            .node_affinity
            .as_ref()
            .unwrap()
            .matches(&node.into(), &Labels::default())
    };
    assert!(runs_on("m") && !runs_on("other"));
}

#[test]
fn other_kinds_are_passed_over_and_a_nameless_object_is_not() {
    assert_eq!(
        convert::value(&yaml("{kind: Service, metadata: {name: s}}")),
        None
    );
    assert_eq!(
        convert::value(&yaml(
            "{apiVersion: longhorn.io/v1, kind: Node, metadata: {name: m}}"
        )),
        None
    );
    assert!(matches!(
        change("{kind: Node}"),
        Change::Unreadable { stand_in: None, .. }
    ));
}
