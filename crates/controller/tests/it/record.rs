//! `record` on the parts of the local rig: a whole control plane, and the fake account over HTTP.

use std::{
    fs::{self, File},
    process::Child,
    time::{Duration, Instant},
};

use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job, core::v1::Node};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use plimsoll_control_plane::{ControlPlane, Options};
use plimsoll_fake_asg::FakeCloud;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, time::sleep};

use crate::process::{Controller, SECRET, eventually, plimsoll};

const CLOUD: &str = "
timing: {boot: 6s, reaction: 1s, pending: 1s, terminating: 2s}
groups: {general: {min: 2, max: 9}}";
const FLAGS: &str = "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled --scan-interval=1s
    --scale-down-unneeded-time=8s --scale-down-delay-after-add=0s --node-delete-delay-after-taint=1s";

struct Recorder(Child);

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn template(annotations: Value) -> Value {
    let container = json!({"name": "main", "image": SECRET, "env": [{"name": "A", "value": SECRET}], "resources": {"requests": {"cpu": "1500m"}}});
    json!({"metadata": {"labels": {"app": "web"}, "annotations": annotations}, "spec": {"containers": [container]}})
}

/// What the account has really charged so far.
fn bill(cloud: FakeCloud) -> watch::Receiver<f64> {
    let (total, bill) = watch::channel(0.0);
    tokio::spawn(async move {
        loop {
            let (since, groups) = (Instant::now(), cloud.groups());
            let hourly: f64 = groups
                .iter()
                .flat_map(|it| &it.instances)
                .map(|it| it.hourly_price)
                .sum();
            sleep(Duration::from_millis(100)).await;
            total.send_modify(|total| *total += hourly * since.elapsed().as_secs_f64() / 3600.0);
        }
    });
    bill
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_recording_survives_an_outage_and_a_kill_and_replays_at_the_real_cost() {
    let mut plane = ControlPlane::start(Options::full()).await.unwrap();
    let home = tempfile::tempdir().unwrap();
    let cloud = FakeCloud::new(
        &plimsoll_input::parse("cloud", CLOUD).unwrap(),
        0,
        jiff::Timestamp::now(),
    )
    .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (endpoint, kubeconfig) = (
        format!("http://{}", listener.local_addr().unwrap()),
        plane.kubeconfig(),
    );
    tokio::spawn({
        let cloud = cloud.clone();
        async move { cloud.serve(listener).await }
    });
    tokio::spawn(plimsoll_fake_kubelet::run(plane.client(), cloud.clone()));
    let command = || {
        let mut command = plimsoll(home.path());
        command
            .env("AWS_ENDPOINT_URL", &endpoint)
            .env("KUBECONFIG", &kubeconfig);
        command
    };
    let client = plane.client();
    let nodes_reach = async |count: usize| {
        eventually(async || {
            match Api::<Node>::all(client.clone())
                .list(&Default::default())
                .await
            {
                Ok(nodes) if nodes.items.len() == count => Ok(()),
                other => Err(format!(
                    "{count} nodes, not {:?}",
                    other.map(|it| it.items.len())
                )),
            }
        })
        .await
    };
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    let scale = async |replicas: u32| {
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template(json!({"note": SECRET}))});
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
        deployments
            .patch("web", &PatchParams::apply("test"), &Patch::Apply(web))
            .await
            .unwrap();
    };
    nodes_reach(2).await;
    scale(2).await;
    let mut controller = Controller::start_as(command(), FLAGS).await;
    controller.logs("managing group general").await;

    let read = |name: &str| fs::read_to_string(home.path().join(name)).unwrap_or_default();
    let shows = async |name: &str, words: &str| {
        eventually(async || {
            read(name)
                .contains(words)
                .then_some(())
                .ok_or_else(|| format!("{words} in {}", read(name)))
        })
        .await
    };
    let record = |words: &str, name: &str| {
        let file = |name: String| File::create(home.path().join(name)).unwrap();
        let mut record = command();
        record.args(words.split(' ').chain(FLAGS.split_whitespace()));
        Recorder(
            record
                .stdout(file(format!("{name}.out")))
                .stderr(file(format!("{name}.log")))
                .spawn()
                .unwrap(),
        )
    };
    let (mut killed, mut stopped) = (
        record("record killed.yaml", "killed"),
        record("record -o json", "stopped"),
    );
    shows("killed.log", "recording to").await;
    let bill = bill(cloud);

    scale(5).await;
    nodes_reach(5).await;
    let mut job = template(json!({"sim.plimsoll.dev/run-time": "15s"}));
    (job["metadata"]["labels"], job["spec"]["restartPolicy"]) = (json!({}), "Never".into());
    let job = json!({"metadata": {"name": "report"}, "spec": {"template": job}});
    let jobs = Api::<Job>::default_namespaced(client.clone());
    jobs.create(&Default::default(), &serde_json::from_value(job).unwrap())
        .await
        .unwrap();
    nodes_reach(6).await;
    sleep(Duration::from_secs(25)).await;
    scale(2).await;
    nodes_reach(2).await;
    sleep(Duration::from_secs(15)).await;
    killed.0.kill().unwrap();
    let billed = *bill.borrow();

    plane.stop_api_server();
    shows("stopped.log", "will keep trying").await;
    plane.start_api_server().await.unwrap();
    scale(7).await;
    shows("stopped.out", "\":7}").await;
    shows("stopped.log", "can be read again").await;
    kill_process(Pid::from_child(&stopped.0), Signal::INT).unwrap();
    assert_eq!(stopped.0.wait().unwrap().code(), Some(0));
    serde_json::from_str::<Value>(&read("stopped.out")).unwrap();

    let replay = |name: &str| -> Value {
        assert!(!read(name).contains(SECRET), "{}", read(name));
        let output = command()
            .args(["compare", name, "-o", "json"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}\n{}", read(name));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    assert_eq!(replay("stopped.out")["runs"][0]["notes"], json!([]));
    let replayed = replay("killed.yaml");
    for cost in [&replayed["recordedCost"], &replayed["runs"][0]["cost"]] {
        let error = cost.as_f64().unwrap() / billed - 1.0;
        println!("{cost} against {billed} billed: {:+.1}%", error * 100.0);
        assert!(
            error.abs() < 0.05,
            "{replayed}\n{}\n{}",
            read("killed.yaml"),
            controller.log()
        );
    }
}
