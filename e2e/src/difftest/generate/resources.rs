//! Requests and allocatable amounts. They are a few steps of a coarse grid, now and then off by the
//! least amount there is, and spelled in many ways.

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::{Filter, Generator, container, push};

const HUGE_PAGES: &str = "hugepages-2Mi";
const DEVICE: &str = "example.com/device";
const MILLICORES_PER_STEP: u64 = 250;
const MEBIBYTES_PER_STEP: u64 = 256;

impl Generator {
    fn cpu(&mut self, steps: u64) -> String {
        let millis = steps * MILLICORES_PER_STEP;
        match self.rng.u32(..24) {
            0 => format!("{}m", millis + 1),
            1 if steps > 0 => format!("{}m", millis - 1),
            // Rounds up to the step.
            2 if steps > 0 => format!("{}u", millis * 1000 - 1),
            3 | 4 => format!("{millis}e-3"),
            5..=12 => format!("{}.{:03}", millis / 1000, millis % 1000),
            _ => format!("{millis}m"),
        }
    }

    fn bytes(&mut self, steps: u64) -> String {
        let mebibytes = steps * MEBIBYTES_PER_STEP;
        let bytes = mebibytes << 20;
        match self.rng.u32(..24) {
            0 => (bytes + 1).to_string(),
            1 if steps > 0 => (bytes - 1).to_string(),
            2 if steps > 0 => format!("{}m", bytes * 1000 - 500),
            3 => format!("{}.{:06}M", bytes / 1_000_000, bytes % 1_000_000),
            4 => format!("{}.{:03}e3", bytes / 1000, bytes % 1000),
            5..=8 => format!("{}.{:02}Gi", steps / 4, steps % 4 * 25),
            9..=11 => format!("{}Ki", mebibytes << 10),
            _ => format!("{mebibytes}Mi"),
        }
    }

    /// CPU, memory or both, each of `least` to `most` steps.
    fn compute(&mut self, least: u64, most: u64) -> Value {
        let mut amounts = json!({});
        let (cpu, memory) =
            self.one_of(&[(true, true), (true, true), (true, false), (false, true)]);
        let steps = [(); 2].map(|()| self.rng.u64(least..=most));
        if cpu {
            amounts[keys::CPU] = json!(self.cpu(steps[0]));
        }
        if memory {
            amounts[keys::MEMORY] = json!(self.bytes(steps[1]));
        }
        amounts
    }

    pub(super) fn allocatable(&mut self) -> Value {
        if !self.themes.resources {
            return json!({"pods": "110"});
        }
        let steps = [4..=10, 4..=10, 1..=4].map(|range| self.rng.u64(range));
        let mut amounts =
            json!({"pods": "110", "cpu": self.cpu(steps[0]), "memory": self.bytes(steps[1])});
        if self.may_use(25, Filter::Resources, "a low pod limit") {
            amounts[keys::PODS] = json!(self.rng.u32(1..=4).to_string());
        }
        for (resource, amount) in [
            (keys::EPHEMERAL_STORAGE, self.bytes(steps[2])),
            (HUGE_PAGES, format!("{}Mi", 2 * self.rng.u32(..=3))),
            (DEVICE, self.rng.u32(..=3).to_string()),
        ] {
            if self.chance(80) {
                amounts[resource] = json!(amount);
            }
        }
        amounts
    }

    pub(super) fn requests(&mut self, spec: &mut Value) {
        let pod_level =
            self.server.minor >= 34 && self.may_use(15, Filter::Resources, "pod-level resources");
        spec["containers"][0]["resources"] = self.container_resources();
        if pod_level {
            // The pod's own must cover its containers'.
            spec["resources"][self.one_of(&["requests", "limits"])] = self.compute(3, 5);
        } else {
            self.rare_resources(&mut spec["containers"][0]["resources"]);
            self.more_containers(spec);
        }
        if self.may_use(15, Filter::Resources, "overhead") {
            spec["overhead"] = self.compute(1, 1);
        }
    }

    fn container_resources(&mut self) -> Value {
        self.uses(Filter::Resources, "cpu and memory");
        if self.may_use(15, Filter::Resources, "limits without requests") {
            json!({"limits": self.compute(1, 2)})
        } else {
            json!({"requests": self.compute(0, 2)})
        }
    }

    fn rare_resources(&mut self, resources: &mut Value) {
        if self.may_use(15, Filter::Resources, "ephemeral storage") {
            let steps = self.rng.u64(1..=2);
            resources["requests"][keys::EPHEMERAL_STORAGE] = json!(self.bytes(steps));
        }
        // With its gate for extended resources on, 1.34 lets a pod onto a node that lacks either.
        if !self.server.claims && self.may_use(12, Filter::Resources, "huge pages") {
            resources["limits"][HUGE_PAGES] = json!(self.one_of(&["2Mi", "4Mi", "2097152"]));
        }
        if !self.server.claims && self.may_use(15, Filter::Resources, "an extended resource") {
            resources["limits"][DEVICE] = json!(self.one_of(&["0", "1", "1", "2"]));
        }
    }

    fn more_containers(&mut self, spec: &mut Value) {
        if self.may_use(20, Filter::Resources, "several containers") {
            let mut second = container("second");
            second["resources"] = self.container_resources();
            push(&mut spec["containers"], second);
        }
        for index in 0..self.one_of(&[0, 0, 0, 0, 1, 1, 2, 3]) {
            let mut init = container(&format!("init-{index}"));
            if self.may_use(45, Filter::Resources, "a sidecar") {
                init["restartPolicy"] = json!("Always");
                init["resources"]["requests"] = self.compute(1, 1);
            } else {
                self.uses(Filter::Resources, "an init container");
                init["resources"]["requests"] = self.compute(1, 4);
            }
            push(&mut spec["initContainers"], init);
        }
    }

    /// The status of a pod whose main container holds something other than what its spec asks for.
    pub(super) fn resize(&mut self) -> Value {
        let mut main = container("main");
        main["resources"]["requests"] = self.compute(1, 3);
        if self.chance(60) {
            main["allocatedResources"] = self.compute(1, 3);
        }
        let mut status = json!({"containerStatuses": [main]});
        if self.chance(60) {
            let reason = self.one_of(&["Deferred", "Infeasible"]);
            status["conditions"] =
                json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
        }
        status
    }
}
