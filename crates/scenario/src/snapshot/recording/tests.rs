use serde_json::json;

use super::*;

fn pod(name: &str, kind: &str, owner: &str) -> Value {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let owner = json!({"apiVersion": version, "kind": kind, "name": owner, "controller": true});
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": name, "ownerReferences": [owner]},
        "spec": {"containers": [{"image": "SECRET", "resources": {"requests": {"cpu": "1"}}}]},
    })
}

fn web(number: u32) -> Value {
    pod(&format!("web-{number}"), "ReplicaSet", "web")
}

fn evicted(mut pod: Value) -> Value {
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    pod["status"] = json!({"conditions": [{"type": "DisruptionTarget", "status": "True"}]});
    pod
}

fn begun() -> (Recording, Scenario) {
    let mut recording = Recording::new(Vec::new());
    (1..=2).for_each(|number| recording.put(&web(number)));
    let scenario = recording.begin(&[], &[]).unwrap();
    assert_eq!(told(&mut recording, 0), "");
    (recording, scenario)
}

fn told(recording: &mut Recording, seconds: u64) -> String {
    recording.advance(Duration::from_secs(seconds));
    let steps: Vec<_> = recording.steps().iter().map(Step::to_string).collect();
    steps.join("; ")
}

#[test]
fn an_evicted_pod_and_its_replacement_are_one_pod() {
    let (mut recording, _) = begun();
    recording.put(&evicted(web(1)));
    assert_eq!(told(&mut recording, 20), "");
    recording.remove(&evicted(web(1)));
    recording.put(&web(3));
    assert_eq!(told(&mut recording, 100), "");

    recording.put(&evicted(web(2)));
    assert_eq!(told(&mut recording, 159), "");
    assert_eq!(told(&mut recording, 160), "scale web to 1");
    recording.remove(&web(3));
    assert_eq!(told(&mut recording, 161), "delete ReplicaSet/web");
}

#[test]
fn a_list_after_an_outage_gives_only_what_changed() {
    let (mut recording, _) = begun();
    let budget = |uid: &str| json!({"kind": "PodDisruptionBudget", "metadata": {"name": "web", "namespace": "default", "uid": uid}, "spec": {"minAvailable": 1}});
    recording.put(&budget("old"));
    assert_eq!(told(&mut recording, 1), "apply PodDisruptionBudget/web");
    recording.put(&budget("old"));
    recording.list_started("Pod");
    (2..=4).for_each(|number| recording.put(&web(number)));
    assert_eq!(told(&mut recording, 2), "");
    recording.list_ended("Pod");
    assert_eq!(told(&mut recording, 3), "scale web to 3");

    for (listed, step) in [(Some("new"), "apply"), (None, "delete")] {
        recording.list_started("PodDisruptionBudget");
        listed
            .into_iter()
            .for_each(|uid| recording.put(&budget(uid)));
        recording.list_ended("PodDisruptionBudget");
        assert_eq!(
            told(&mut recording, 4),
            format!("{step} PodDisruptionBudget/web")
        );
    }
}

#[test]
fn a_week_of_jobs_leaves_nothing_in_memory_and_a_valid_scenario() {
    let (mut recording, mut scenario) = begun();
    let size = |it: &Recording| {
        let known: usize = it.known.values().map(HashMap::len).sum();
        [
            known,
            it.demands.len(),
            it.stirred.len(),
            it.changed.len(),
            it.written.len(),
            it.first_names.len(),
            it.ready_since.len(),
        ]
    };
    let before = size(&recording);
    for turn in 0..7 * 24 * 6 {
        // A Job may share its name with a ReplicaSet.
        let mut job = pod(&format!("job-{turn}"), "Job", "web");
        job["metadata"]["labels"] = json!({"turn": turn.to_string()});
        let node = json!({"kind": "Node", "metadata": {"name": "n", "uid": turn.to_string()}, "spec": {"providerID": turn.to_string()},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": format!("c{turn}"), "namespace": "default", "uid": turn.to_string()}, "spec": {}});
        for (seconds, change) in [
            (0, Recording::put as fn(&mut Recording, &Value)),
            (300, Recording::remove),
        ] {
            recording.advance(Duration::from_secs(turn * 600 + seconds));
            [&job, &node, &claim]
                .into_iter()
                .for_each(|object| change(&mut recording, object));
            scenario.timeline.extend(recording.steps());
        }
    }
    assert_eq!(size(&recording), before);
    assert_eq!(
        scenario.manifests().filter(|it| it.kind() == "Job").count(),
        7 * 24 * 6
    );
    assert_eq!(scenario.check(), Ok(()));
    assert!(!json!(scenario).to_string().contains("SECRET"));
}
