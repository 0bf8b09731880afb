//! Each row is a cluster, a pod, the nodes it fits, and what the first other node says.

use plimsoll_model::{Inclusion::Ignore, keys::HOSTNAME, *};
use plimsoll_simulator::Simulation;

use crate::fixture::*;

#[track_caller]
fn check(cluster: &Cluster, Draft(probe): Draft, fits: &str, why_not: &str) {
    let mut simulation = Simulation::new(cluster, CUTOFF, std::slice::from_ref(&probe));
    assert_eq!(fitting(&mut simulation, &probe), fits);
    let class = simulation.classify(&probe);
    let refusal = simulation
        .node_ids()
        .find_map(|node| simulation.refusal(class, node));
    assert_eq!(
        refusal
            .map(|refusal| refusal.to_string())
            .unwrap_or_default(),
        why_not
    );
}

fn probe() -> Draft {
    pod("probe", "app=web")
}

fn edit_node(cluster: &mut Cluster, name: &str, edit: impl FnOnce(&mut Node)) {
    edit(cluster.nodes.get_mut(&name.into()).unwrap());
}

#[test]
fn resources_are_exact() {
    let busy = cluster([pod("big", "").requests("cpu=3 memory=7Gi").on("a1")]);
    check(&busy, probe().requests("cpu=1 memory=1Gi"), "a1 a2 b1", "");
    check(
        &busy,
        probe().requests("cpu=1001m"),
        "a2 b1",
        "Insufficient cpu",
    );
    check(
        &busy,
        probe().requests("memory=1073741824001m"),
        "a2 b1",
        "Insufficient memory",
    );
    check(
        &busy,
        probe().requests("example.com/device=1"),
        "",
        "Insufficient example.com/device",
    );
    let full = cluster((0..10).map(|index| pod(&format!("p{index}"), "").on("a1")));
    check(&full, probe(), "a2 b1", "Too many pods");
}

#[test]
fn only_requested_resources_are_checked_on_an_overcommitted_node() {
    let huge = |name| pod(name, "").requests("cpu=8E").on("a1");
    let over = cluster([huge("one"), huge("two"), huge("three")]);
    check(&over, probe().requests("memory=1Gi"), "a1 a2 b1", "");
    check(
        &over,
        probe().requests("cpu=1m"),
        "a2 b1",
        "Insufficient cpu",
    );
}

#[test]
fn a_pod_that_requests_slots_takes_them() {
    check(
        &cluster([pod("unreadable", "").requests("pods=1000").on("a1")]),
        probe(),
        "a2 b1",
        "Too many pods",
    );
}

#[test]
fn a_nominated_pod_holds_its_room() {
    let mut nominee = pod("nominee", "").requests("cpu=4");
    nominee.0.placement = Placement::Nominated("a1".into());
    check(
        &cluster([nominee]),
        probe().requests("cpu=1"),
        "a2 b1",
        "Insufficient cpu",
    );
}

#[test]
fn expendable_pods_make_way_only_for_pods_that_preempt() {
    let filler = |priority| {
        cluster([pod("filler", "")
            .requests("cpu=4")
            .spec(|spec| spec.priority = priority)
            .on("a1")])
    };
    let polite = probe()
        .requests("cpu=1")
        .spec(|spec| spec.preemption = Preemption::Never);
    check(
        &filler(CUTOFF - 1),
        probe().requests("cpu=1"),
        "a1 a2 b1",
        "",
    );
    check(&filler(CUTOFF - 1), polite, "a2 b1", "Insufficient cpu");
    check(
        &filler(CUTOFF),
        probe().requests("cpu=1"),
        "a2 b1",
        "Insufficient cpu",
    );
}

#[test]
fn nodes_repel_and_pods_select() {
    let mut cluster = cluster([pod("server", "").port(80).on("b1")]);
    check(
        &cluster,
        probe().port(80),
        "a1 a2",
        "node(s) didn't have free ports for the requested pod ports",
    );
    let in_b = probe().spec(|spec| spec.node_selector = selector("zone=b"));
    check(
        &cluster,
        in_b,
        "b1",
        "node(s) didn't match Pod's node affinity/selector",
    );
    edit_node(&mut cluster, "a2", |node| {
        node.taints = vec![Taint::new("gpu", "yes", Effect::NoExecute)]
    });
    check(
        &cluster,
        probe(),
        "a1 b1",
        "node(s) had untolerated taint {gpu: yes}",
    );
    edit_node(&mut cluster, "a1", |node| node.cordoned = true);
    check(&cluster, probe(), "b1", "node(s) were unschedulable");
    check(
        &cluster,
        probe().spec(|spec| spec.tolerations = [Toleration::default()].into()),
        "a1 a2 b1",
        "",
    );
}

#[test]
fn pods_attract_and_repel() {
    let db = cluster([pod("db", "app=db").on("a2")]);
    check(
        &db,
        probe().near("app=db", "zone"),
        "a1 a2",
        "node(s) didn't match pod affinity rules",
    );
    check(&db, probe().near("app=web", "zone"), "a1 a2 b1", "");
    check(
        &db,
        probe().avoids("app=db", "zone"),
        "b1",
        "node(s) didn't match pod anti-affinity rules",
    );
    let loner = cluster([pod("loner", "")
        .avoids("app=web", HOSTNAME)
        .terminating()
        .on("a1")]);
    check(
        &loner,
        probe(),
        "a2 b1",
        "node(s) didn't satisfy existing pods anti-affinity rules",
    );
}

#[test]
fn spread_counts_running_pods() {
    let skewed = "node(s) didn't match pod topology spread constraints";
    let web = |name| pod(name, "app=web");
    let by = |key| probe().spreads("app=web", key, Ignore);
    check(&cluster([web("one").on("a1")]), by("zone"), "b1", skewed);
    check(
        &cluster([web("one").on("a1"), web("two").on("b1")]),
        by("zone"),
        "a1 a2 b1",
        "",
    );
    check(
        &cluster([web("one").terminating().on("a1")]),
        by("zone"),
        "a1 a2 b1",
        "",
    );
    check(
        &cluster([]),
        by("rack"),
        "",
        &format!("{skewed} (missing required label)"),
    );
}

#[test]
fn volumes_pin_their_pods() {
    let mut cluster = cluster([]);
    add_disk(&mut cluster, "disk", "zone=b");
    check(
        &cluster,
        probe().mounts("disk"),
        "b1",
        "node(s) didn't match PersistentVolume's node affinity",
    );
    check(
        &cluster,
        probe().mounts("new"),
        "",
        "persistentvolumeclaim \"new\" not found",
    );
    cluster.claims.insert(
        key("new"),
        Claim {
            class: Some("zonal".into()),
            ..Claim::default()
        },
    );
    check(
        &cluster,
        probe().mounts("new"),
        "",
        "pod has unbound immediate PersistentVolumeClaims",
    );
    add_delayed_class(&mut cluster, "zonal", EBS, "zone=a");
    check(
        &cluster,
        probe().mounts("new"),
        "a1 a2",
        "node(s) didn't find available persistent volumes to bind",
    );
}

#[test]
fn a_shared_volume_is_attached_once() {
    let mut cluster = cluster([
        pod("one", "").mounts("shared").on("a1"),
        pod("two", "").mounts("shared").on("a1"),
    ]);
    for name in ["shared", "own", "another"] {
        add_disk(&mut cluster, name, "");
    }
    cluster.csi_nodes.insert("a1".into(), ebs(2));
    check(&cluster, probe().mounts("shared own own"), "a1 a2 b1", "");
    check(
        &cluster,
        probe().mounts("own another"),
        "a2 b1",
        "node(s) exceed max volume count",
    );
}

#[test]
fn what_is_not_modelled_fits_nowhere_and_says_so() {
    let unmodelled = |what| format!("pod uses {what}, which Plimsoll does not simulate");
    let mut cluster = cluster([]);
    let with_claims = probe().spec(|spec| spec.unmodelled = Some(Unmodelled::ResourceClaims));
    check(
        &cluster,
        with_claims,
        "",
        &unmodelled(Unmodelled::ResourceClaims),
    );
    add_delayed_class(&mut cluster, "local", "kubernetes.io/no-provisioner", "");
    cluster.claims.insert(
        key("local"),
        Claim {
            class: Some("local".into()),
            ..Claim::default()
        },
    );
    check(
        &cluster,
        probe().mounts("local"),
        "",
        &unmodelled(Unmodelled::StaticBinding),
    );
}

#[test]
fn unreadable_namespaces_err_towards_refusing() {
    let avoiding = |pod: Draft, namespaces| {
        let term = AffinityTerm {
            namespaces: [].into(),
            namespace_selector: Some(selector(namespaces)),
            ..term("app=web", "zone")
        };
        pod.spec(|spec| spec.anti_affinity = [term].into())
    };
    let mut guarded = cluster([avoiding(pod("guard", ""), "team=x").on("a1")]);
    check(
        &guarded,
        probe(),
        "b1",
        "node(s) didn't satisfy existing pods anti-affinity rules",
    );
    let unmodelled = Refusal::Unmodelled {
        what: Unmodelled::NamespaceLabels,
    };
    check(
        &cluster([]),
        avoiding(probe(), "team=x"),
        "",
        &unmodelled.to_string(),
    );
    check(
        &cluster([]),
        avoiding(probe(), "kubernetes.io/metadata.name=other"),
        "a1 a2 b1",
        "",
    );
    guarded.namespaces = Some([("default".into(), labels("team=y"))].into());
    check(&guarded, probe(), "a1 a2 b1", "");
}

#[test]
fn a_refusal_names_what_the_closest_term_lacks() {
    let terms = ["zone=c disk=ssd", "zone=a rack=7"].map(|text| NodeTerm {
        labels: selector(text),
        name: [].into(),
    });
    let probe = probe()
        .spec(|spec| spec.node_affinity = Some(NodeSelector(terms.into())))
        .requests("cpu=5")
        .0;
    let cluster = cluster([]);
    let mut simulation = Simulation::new(&cluster, CUTOFF, &[]);
    let class = simulation.classify(&probe);
    let (wanted, free) = (Quantity::from_units(5), Quantity::from_units(4));
    assert_eq!(
        simulation
            .refusals(class, id(&simulation, "a1"))
            .collect::<Vec<_>>(),
        [
            Refusal::NodeAffinity {
                unmet: Some(Requirement::equals("rack", "7"))
            },
            Refusal::Insufficient {
                resource: "cpu".into(),
                wanted,
                free
            },
        ]
    );
}
