use crate::pod;

#[track_caller]
fn check(spec: &str, status: &str, expected: &str) {
    let pod = pod("", spec, status);
    let amounts = pod
        .spec
        .requests
        .iter()
        .map(|(name, amount)| format!("{name}={amount}"));
    assert_eq!(amounts.collect::<Vec<_>>().join(" "), expected);
}

fn asking(cpu: &str) -> String {
    format!("{{name: c, resources: {{requests: {{cpu: {cpu}}}}}}}")
}

fn sidecar(cpu: &str) -> String {
    format!("{{name: s, restartPolicy: Always, resources: {{requests: {{cpu: {cpu}}}}}}}")
}

#[test]
fn containers_add_up_and_overhead_comes_on_top() {
    let spec = format!(
        "containers: [{}, {}, {{resources: null}}], overhead: {{cpu: 10m, memory: 1Mi}}",
        asking("0.5"),
        asking("'1'")
    );
    check(&spec, "", "cpu=1510m memory=1Mi");
}

#[test]
fn memory_rounds_up_once_after_adding() {
    let half = "{resources: {requests: {memory: 400m}}}";
    check(
        &format!("containers: [{half}, {half}, {half}]"),
        "",
        "memory=2",
    );
}

#[test]
fn a_limit_stands_in_only_for_a_missing_request() {
    let spec = "containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 1}}}]";
    check(spec, "", "memory=1Gi nvidia.com/gpu=1");
}

#[test]
fn an_init_container_runs_beside_only_the_sidecars_before_it() {
    let spec = |init: [String; 2]| {
        format!(
            "initContainers: [{}], containers: [{}]",
            init.join(","),
            asking("1")
        )
    };
    check(&spec([asking("3"), asking("2")]), "", "cpu=3");
    check(&spec([sidecar("2"), asking("4")]), "", "cpu=6");
    check(&spec([asking("4"), sidecar("2")]), "", "cpu=4");
    check(&spec([asking("1"), sidecar("2")]), "", "cpu=3");
}

#[test]
fn pod_level_requests_replace_those_of_containers() {
    let containers = "containers: [{resources: {requests: {cpu: 1, ephemeral-storage: 1Gi}, limits: {hugepages-2Mi: 2Mi}}}]";
    let with =
        |resources: &str| format!("{containers}, overhead: {{cpu: 1}}, resources: {resources}");
    check(
        &with("{requests: {cpu: 4}}"),
        "",
        "cpu=5 ephemeral-storage=1Gi hugepages-2Mi=2Mi",
    );
    let limits = with("{limits: {cpu: 8, memory: 2Gi, hugepages-2Mi: 8Mi}}");
    check(
        &limits,
        "",
        "cpu=2 ephemeral-storage=1Gi hugepages-2Mi=8Mi memory=2Gi",
    );
}

#[test]
fn a_resize_counts_the_larger_size_unless_it_is_infeasible() {
    let spec = |cpu| format!("containers: [{}]", asking(cpu));
    let held = "containerStatuses: [{name: c, resources: {requests: {cpu: 2}}}]";
    let pending = |reason| {
        format!(
            "{held}, conditions: [{{type: PodResizePending, status: 'True', reason: {reason}}}]"
        )
    };
    check(&spec("1"), held, "cpu=2");
    check(&spec("3"), &pending("Deferred"), "cpu=3");
    check(&spec("3"), &pending("Infeasible"), "cpu=2");
    check(
        &spec("1"),
        &held.replace("name: c,", "name: c, allocatedResources: {cpu: 5},"),
        "cpu=5",
    );
    check(
        &spec("1"),
        "containerStatuses: [{name: c, allocatedResources: {cpu: 5}}]",
        "cpu=1",
    );
    let shrinking = "initContainerStatuses: [{name: s, resources: {requests: {cpu: 2}}}]";
    check(
        &format!("initContainers: [{}]", sidecar("1")),
        shrinking,
        "cpu=2",
    );
    check(
        "resources: {requests: {cpu: 1}}",
        "resources: {requests: {cpu: 2}}",
        "cpu=2",
    );
}
