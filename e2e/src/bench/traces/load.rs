//! Work that arrives over time, and the groups that it is played on.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// Seconds between the workloads that are there at the start, so that they are not packed as one.
pub const WARM_UP_GAP: u64 = 20;

const GENERAL: &str =
    "c5.2xlarge c5.4xlarge m5.xlarge m5.2xlarge m5.4xlarge m5.8xlarge r5.2xlarge r5.4xlarge";
const WITH_GPUS: &str = "c5.9xlarge m5.4xlarge m5.12xlarge g4dn.xlarge g4dn.2xlarge g4dn.4xlarge \
     g4dn.8xlarge g4dn.12xlarge g4dn.metal";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requests {
    pub millicores: u64,
    pub mebibytes: u64,
    pub gpus: u64,
}

impl Requests {
    /// Whether the largest type holds it, with something to spare for the kubelet and DaemonSets.
    pub fn fit_a_group(self, has_gpus: bool) -> bool {
        let (cores, gibibytes) = match (has_gpus, self.gpus) {
            (false, _) => (32, 128),
            (true, 0) => (48, 192),
            (true, _) => (96, 384),
        };
        self.millicores <= cores * 1000 - 600 && self.mebibytes <= gibibytes * 940 && self.gpus <= 8
    }

    pub fn template(self, annotations: Value) -> Value {
        let requests = json!({"cpu": format!("{}m", self.millicores), "memory": format!("{}Mi", self.mebibytes)});
        let mut spec = json!({"containers": [{"resources": {"requests": requests}}]});
        if self.gpus > 0 {
            spec["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": self.gpus});
            spec["containers"][0]["resources"]["requests"]["nvidia.com/gpu"] = json!(self.gpus);
            spec["tolerations"] = json!([{"key": "nvidia.com/gpu", "operator": "Exists"}]);
        }
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    }
}

#[derive(Default)]
pub struct Load {
    pub objects: Vec<Value>,
    /// By the second at which they are taken.
    pub steps: BTreeMap<u64, Vec<Value>>,
    pub has_gpus: bool,
    pub seconds: u64,
}

impl Load {
    pub fn add_job(&mut self, at: u64, name: &str, requests: Requests, seconds: u64) {
        let template =
            requests.template(json!({"sim.plimsoll.dev/run-time": format!("{seconds}s")}));
        let job = json!({"kind": "Job", "metadata": {"name": name}, "spec": {"completions": 1, "template": template}});
        (self.steps.entry(at).or_default()).push(json!({"apply": [job]}));
    }

    pub fn into_scenario(mut self) -> Value {
        let types = if self.has_gpus { WITH_GPUS } else { GENERAL };
        let groups: Map<_, _> = types.split_whitespace().map(group).collect();
        let agent = Requests {
            millicores: 200,
            mebibytes: 300,
            gpus: 0,
        };
        let mut template = agent.template(json!({}));
        template["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        self.objects.push(
            json!({"kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"template": template}}),
        );
        self.steps.entry(self.seconds).or_default();
        let timeline = (self.steps.into_iter())
            .flat_map(|(at, steps)| [json!({"at": format!("{at}s")})].into_iter().chain(steps));
        json!({
            "version": 1,
            "name": "trace",
            "aws": {"groups": groups},
            "objects": self.objects,
            "timeline": timeline.collect::<Value>(),
        })
    }
}

fn group(instance_type: &str) -> (String, Value) {
    let mut group = json!({"max": 500, "launchTemplate": {"instanceType": instance_type}});
    if instance_type.starts_with('g') {
        group["tags"] = json!({"k8s.io/cluster-autoscaler/node-template/taint/nvidia.com/gpu": "true:NoSchedule"});
        group["launchTemplate"]["node"] = json!({"taints": ["nvidia.com/gpu=true:NoSchedule"]});
    }
    (instance_type.replace('.', "-"), group)
}
