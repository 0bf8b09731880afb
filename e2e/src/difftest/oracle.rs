//! Gets a verdict for each node out of the real kube-scheduler.
//!
//! The scheduler hands the nodes that passed all its filters to an extender, served from here,
//! which refuses each by name. So no probe is ever bound, and its `PodScheduled` condition lists
//! the nodes that it fitted, with the scheduler's reasons for the rest.

use std::{collections::BTreeSet, net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result};
use axum::{Json, Router, routing::post};
use plimsoll_control_plane::{ControlPlane, Daemon, Options, tools::OLDER_VERSIONS, wait_for};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Question, Server,
    api::{Api, is, name},
    record::Record,
    simulate::{Disagreement, disagreements},
};

const FITS: &str = "fits=";
/// What is alpha in 1.34 and on by default from 1.36.
const DRA_GATES: &str =
    "--feature-gates=DRAPartitionableDevices=true,DRADeviceTaints=true,DRAExtendedResource=true";
const VERDICT_LIMIT: Duration = Duration::from_secs(120);

/// What the scheduler said of one probe.
#[derive(Clone, Debug)]
pub struct Answer {
    pub fits: BTreeSet<String>,
    /// Empty if only the nodes are known.
    pub message: String,
}

impl Answer {
    fn of(pod: &Value) -> Option<Self> {
        let conditions = pod["status"]["conditions"].as_array()?;
        let judged = |condition: &&Value| {
            condition["type"] == "PodScheduled" && condition["reason"] != "SchedulingGated"
        };
        let message = conditions.iter().find(judged)?["message"].as_str()?;
        let fits = message
            .split(FITS)
            .skip(1)
            .filter_map(|rest| rest.split(';').next());
        Some(Self {
            fits: fits.map(str::to_owned).collect(),
            message: message.to_owned(),
        })
    }
}

pub struct Reply {
    /// The question as it was written.
    pub written: Question,
    /// The same, after the API server's defaulting.
    pub stored: Question,
    pub answers: Vec<Answer>,
}

impl Reply {
    /// Plimsoll reads both manifests and stored objects, so both must give the scheduler's answers.
    pub fn disagreements(&self) -> Result<Vec<Disagreement>> {
        let mut found = disagreements(&self.written, &self.answers)?;
        found.extend(disagreements(&self.stored, &self.answers)?);
        Ok(found)
    }

    pub fn stored_record(&self) -> Record {
        Record::new("Generated.".into(), &self.stored, &self.answers)
    }
}

/// How long the scheduler gets to see a cluster before it is asked about it.
#[derive(Clone, Copy)]
pub enum Pace {
    Quick,
    Patient,
}

pub struct Oracle {
    api: Api,
    scheduler: Daemon,
    plane: ControlPlane,
    _extender: AbortOnDropHandle<std::io::Result<()>>,
    _config: tempfile::TempDir,
}

impl Oracle {
    pub async fn start(server: Server) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let extender_url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new().route("/filter", post(refuse_each_node));
        let extender =
            AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
        let mut options = Options {
            older_version: (OLDER_VERSIONS.iter().find(|it| it.0 == server.minor)).map(|it| it.1),
            // These would reject a priority or an overhead that no class stands behind.
            api_server_args: vec![
                "--disable-admission-plugins=Priority,RuntimeClass".into(),
                "--enable-priority-and-fairness=false".into(),
                "--delete-collection-workers=4".into(),
            ],
            ..Options::default()
        };
        if server.claims {
            let gates = format!(
                "{DRA_GATES},DRAConsumableCapacity={}",
                server.shared_devices
            );
            options.scheduler_args.push(gates.clone());
            // The scheduler watches DeviceTaintRules once device taints are on.
            let rules = "--runtime-config=resource.k8s.io/v1alpha3=true";
            options.api_server_args.extend([gates, rules.into()]);
        }
        let plane = ControlPlane::start(options).await?;
        let config = tempfile::tempdir()?;
        let scheduler = plane.start_scheduler(scheduler_config(&extender_url), config.path())?;
        Ok(Self {
            api: Api(plane.client()),
            scheduler,
            plane,
            _extender: extender,
            _config: config,
        })
    }

    /// Leaves the cluster empty again, even if the API server refuses an object.
    pub async fn ask(&mut self, question: &Question, pace: Pace) -> Result<Reply> {
        let reply = self.load_and_judge(question, pace).await;
        self.plane.check()?;
        self.scheduler.check()?;
        self.api
            .remove(&[&question.probes[..], &question.objects].concat())
            .await?;
        reply
    }

    async fn load_and_judge(&self, question: &Question, pace: Pace) -> Result<Reply> {
        let mut stored = question.clone();
        let has_owner = |object: &Value| object["metadata"]["ownerReferences"][0]["kind"] == "Pod";
        let owns_claim = |pod: &Value| {
            question
                .objects
                .iter()
                .any(|claim| claim["metadata"]["ownerReferences"][0]["name"] == name(pod))
        };
        for object in stored
            .objects
            .iter_mut()
            .filter(|object| !has_owner(object))
        {
            // A pending pod of the cluster must keep its nomination, so it is never let through.
            let pending = is("Pod", object) && object["spec"]["nodeName"].is_null();
            *object = self.api.create(object, pending).await?;
        }
        // An ephemeral claim must name its pod's UID, and be there before that pod is judged.
        for probe in stored.probes.iter_mut().filter(|probe| owns_claim(probe)) {
            *probe = self.api.create(probe, true).await?;
        }
        let pods: Vec<_> = stored
            .objects
            .iter()
            .chain(&stored.probes)
            .filter(|object| is("Pod", object))
            .cloned()
            .collect();
        for claim in stored.objects.iter_mut().filter(|object| has_owner(object)) {
            let owner = &mut claim["metadata"]["ownerReferences"][0];
            let pod = pods.iter().find(|pod| owner["name"] == name(pod));
            owner["uid"] = pod.map_or(json!("gone"), |pod| pod["metadata"]["uid"].clone());
            *claim = self.api.create(claim, false).await?;
        }
        tokio::time::sleep(Duration::from_millis(match pace {
            Pace::Quick => 100,
            Pace::Patient => 1000,
        }))
        .await;
        for probe in &mut stored.probes {
            if owns_claim(probe) {
                self.api.release(probe).await?;
            } else {
                *probe = self.api.create(probe, false).await?;
            }
        }
        let answers = self.answers(&stored.probes).await?;
        Ok(Reply {
            written: question.clone(),
            stored,
            answers,
        })
    }

    async fn answers(&self, probes: &[Value]) -> Result<Vec<Answer>> {
        let last = probes.last().context("there is no pod to ask about")?;
        // Pods are judged in order, and fetching one costs far less than listing all.
        wait_for("the scheduler's verdict", VERDICT_LIMIT, || async {
            Ok(Answer::of(&self.api.get(last).await?))
        })
        .await?;
        wait_for("the scheduler's verdicts", VERDICT_LIMIT, || async {
            let pods = self.api.unbound_pods().await?;
            let answer = |probe: &Value| {
                Answer::of(
                    pods.iter()
                        .find(|pod| pod["metadata"]["uid"] == probe["metadata"]["uid"])?,
                )
            };
            Ok(probes.iter().map(answer).collect())
        })
        .await
    }
}

/// The default profile, but for preemption.
fn scheduler_config(extender_url: &str) -> Value {
    json!({
        "clientConnection": {"qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": false},
        "parallelism": 1,
        // Each probe is judged once.
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        "profiles": [{"plugins": {"multiPoint": {"disabled": [{"name": "DefaultPreemption"}]}}}],
        "extenders": [{"urlPrefix": extender_url, "filterVerb": "filter", "nodeCacheCapable": true, "httpTimeout": "60s"}],
    })
}

async fn refuse_each_node(Json(request): Json<Value>) -> Json<Value> {
    let nodes = request["NodeNames"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let refused: Map<_, _> = nodes
        .map(|node| (node.to_owned(), json!(format!("{FITS}{node};"))))
        .collect();
    Json(json!({"NodeNames": [], "FailedAndUnresolvableNodes": refused}))
}
