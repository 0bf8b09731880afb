//! A scenario while it is being put together.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Dice,
    fleet::{self, Group},
    workload,
};

/// Steps that nothing may come between.
pub type Turn = Vec<Value>;

#[derive(Default)]
pub struct Draft {
    pub groups: Vec<Group>,
    pub objects: Vec<Value>,
    pub dra_drivers: Vec<Value>,
    /// The names of those that can be scaled.
    pub workloads: Vec<String>,
    /// A later one replaces an earlier one of its name.
    pub flags: Vec<String>,
    /// Plimsoll runs with its default timeouts, and not with short ones.
    pub default_timers: bool,
    /// Steps that come before every turn.
    pub opening: Vec<Value>,
    /// Faults that begin again after the last `recover`.
    pub lasting: Vec<Value>,
    /// Launches may fail for good. Each backoff then ends in another try, so it never falls quiet.
    pub retries_for_ever: bool,
}

impl Draft {
    /// A time in seconds that suits the short timeouts, or five times that under the defaults.
    pub fn time(&self, seconds: u32) -> String {
        format!("{}s", seconds * if self.default_timers { 5 } else { 1 })
    }

    pub fn wait(&self, seconds: u32) -> Value {
        json!({"wait": self.time(seconds)})
    }

    /// One of this cluster's groups.
    pub fn any_group(&mut self, rng: &mut Rng) -> &mut Group {
        let mut ours: Vec<_> = self.groups.iter_mut().filter(|it| !it.foreign).collect();
        ours.swap_remove(rng.usize(..ours.len()))
    }

    /// Adds a plain group whose nodes have the label `pool: NAME`, as a tag says.
    pub fn add_pool(&mut self, name: &str, instance_type: &str, rng: &mut Rng) -> &mut Group {
        let mut group = fleet::plain(name, instance_type, rng);
        group.declare_label("pool", name);
        group.node()["labels"] = json!({"pool": name});
        self.groups.push_mut(group)
    }

    /// Adds a Deployment, and returns it for further changes.
    pub fn add_workload(&mut self, name: &str, replicas: u32, pod: Value) -> &mut Value {
        self.workloads.push(name.into());
        let template = json!({"spec": pod});
        self.objects
            .push_mut(workload::deployment(name, replicas, template))
    }

    /// Half the time, only nodes of this pool will do for the pod.
    pub fn pod_for(pool: &str, requests: Value, rng: &mut Rng) -> Value {
        let mut pod = workload::requesting(requests);
        if rng.percent(50) {
            pod["nodeSelector"] = json!({"pool": pool});
        }
        pod
    }
}

pub fn scale(workload: &str, replicas: u32) -> Value {
    json!({"scale": {workload: replicas}})
}

/// Shuffles the stories together, and keeps the order within each.
pub fn interleave(mut stories: Vec<Vec<Turn>>, rng: &mut Rng) -> Vec<Value> {
    let mut order: Vec<_> = (stories.iter().enumerate())
        .flat_map(|(index, story)| std::iter::repeat_n(index, story.len()))
        .collect();
    rng.shuffle(&mut order);
    order
        .into_iter()
        .flat_map(|index| stories[index].remove(0))
        .collect()
}
