//! DRA: device classes, the slices that drivers publish, and the claims of pods.
//!
//! Left out is what 1.34 does differently from later releases, which the simulator follows:
//! incomplete pools, constraints on a request for all devices, and a node whose allocatable lists
//! none of a resource that a class serves. So are these faults of 1.34.3:
//!
//! - With `DRAConsumableCapacity` it takes the nth device of a request to be the nth of its slice,
//!   and panics if there is none. So shared devices are tried apart, one to a slice and a request.
//! - It keeps the counters of a partition that a taint or a constraint then rules out.
//! - `distinctAttribute` compares the addresses of values.
//! - A pod with claims of its own is refused where a device plugin has its extended resource.

use plimsoll_model::keys;
use serde_json::{Value, json};

use super::{Filter, Generator, NAMESPACES, container, nodes::ZONES, push};

const API: &str = "resource.k8s.io/v1";
const GPU: &str = "gpu.example.com";
const NIC: &str = "nic.example.com";
/// The extended resource that class `gpu` serves.
pub const SERVED: &str = "example.com/gpu";
/// An attribute that both drivers publish.
const ROOT: &str = "example.com/root";

/// A published device that no claim holds yet.
pub struct Unclaimed {
    driver: &'static str,
    pool: String,
    device: String,
    shareable: bool,
    /// The `nodeSelector` of an allocation that has it.
    reach: Value,
}

impl Generator {
    fn device_feature(&mut self, percent: u32, feature: &'static str) -> bool {
        self.may_use(percent, Filter::Devices, feature)
    }

    pub(super) fn devices(&mut self) {
        self.has_partitions = !self.server.shared_devices && self.chance(30);
        let of = |driver| json!([cel(format!("device.driver == '{driver}'"))]);
        for (name, spec) in [
            (
                "gpu",
                json!({"selectors": of(GPU), "extendedResourceName": SERVED}),
            ),
            ("nic", json!({"selectors": of(NIC)})),
            ("any", json!({})),
        ] {
            self.objects.push(json!({"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}));
        }
        let mut unclaimed = Vec::new();
        for node in (0..self.node_count).map(|index| format!("n{index}")) {
            let reach = json!({"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]});
            for (percent, driver) in [(85, GPU), (55, NIC)] {
                if self.chance(percent) {
                    let pool = format!("{node}-{}", &driver[..3]);
                    unclaimed.extend(self.pool(driver, &pool, json!({"nodeName": node}), &reach));
                }
            }
        }
        if self.device_feature(20, "devices of a zone") {
            let zone =
                json!({"key": keys::ZONE, "operator": "In", "values": [self.one_of(&ZONES)]});
            let reach = json!({"nodeSelectorTerms": [{"matchExpressions": [zone]}]});
            unclaimed.extend(self.pool(NIC, "zonal", json!({"nodeSelector": reach}), &reach));
        }
        if self.device_feature(10, "devices of all nodes") {
            unclaimed.extend(self.pool(NIC, "global", json!({"allNodes": true}), &Value::Null));
        }
        for (index, device) in unclaimed.into_iter().enumerate() {
            if self.chance(22) {
                self.holder(&format!("holder-{index}"), device);
            }
        }
    }

    fn pool(
        &mut self,
        driver: &'static str,
        name: &str,
        place: Value,
        reach: &Value,
    ) -> Vec<Unclaimed> {
        let partitioned =
            driver == GPU && self.has_partitions && self.device_feature(60, "partitioned devices");
        let devices: Vec<_> = (0..self.rng.usize(1..=4))
            .map(|index| self.device(index, partitioned))
            .collect();
        // In 1.34 a device's counters must be in its own slice.
        let split =
            !partitioned && devices.len() > 1 && self.device_feature(20, "a pool of two slices");
        let each = match self.server.shared_devices {
            true => 1,
            false => devices.len().div_ceil(1 + usize::from(split)),
        };
        let mut slices: Vec<_> = (devices.chunks(each))
            .map(|devices| (2, devices.to_vec()))
            .collect();
        let count = slices.len();
        if self.device_feature(10, "an outdated slice") {
            slices.push((1, vec![self.device(9, false)]));
        }
        for (index, (generation, devices)) in slices.into_iter().enumerate() {
            let mut spec = place.clone();
            spec["driver"] = json!(driver);
            spec["pool"] =
                json!({"name": name, "generation": generation, "resourceSliceCount": count});
            spec["devices"] = json!(devices);
            if partitioned {
                spec["sharedCounters"] =
                    json!([{"name": "card", "counters": {"units": {"value": "4"}}}]);
            }
            let metadata = json!({"name": format!("{name}-{index}")});
            self.objects.push(json!({"apiVersion": API, "kind": "ResourceSlice", "metadata": metadata, "spec": spec}));
        }
        let unclaimed = |device: &Value| Unclaimed {
            driver,
            pool: name.into(),
            device: device["name"].as_str().unwrap_or_default().into(),
            shareable: device["allowMultipleAllocations"] == true,
            reach: reach.clone(),
        };
        // Two partitions might take more than their card has, which no scheduler would have allowed.
        let most = if partitioned { 1 } else { devices.len() };
        devices.iter().take(most).map(unclaimed).collect()
    }

    fn device(&mut self, index: usize, partitioned: bool) -> Value {
        let mut device = json!({
            "name": format!("d{index}"),
            "attributes": {
                "model": {"string": self.one_of(&["A100", "A10G", "T4"])},
                "index": {"int": index},
                "fast": {"bool": self.chance(50)},
                "firmware": {"version": self.one_of(&["1.9.0", "1.10.0", "1.10.0-rc.1"])},
            },
            "capacity": {"memory": {"value": self.one_of(&["8Gi", "16Gi", "16384Mi", "24Gi"])}},
        });
        if self.chance(85) {
            device["attributes"][ROOT] = json!({"int": self.rng.u32(..2)});
        }
        if self.chance(60) {
            device["attributes"]["rare"] = json!({"int": self.rng.u32(..2)});
        }
        if !partitioned && self.device_feature(12, "a tainted device") {
            let effect = self.one_of(&["NoSchedule", "NoExecute"]);
            device["taints"] =
                json!([{"key": "unwell", "value": self.one_of(&["a", "b"]), "effect": effect}]);
        }
        if partitioned {
            let units = json!({"units": {"value": self.one_of(&["1", "2", "2", "4"])}});
            device["consumesCounters"] = json!([{"counterSet": "card", "counters": units}]);
        } else if self.server.shared_devices && self.device_feature(50, "a shareable device") {
            device["allowMultipleAllocations"] = json!(true);
            let policy = match self.rng.u32(..3) {
                0 => json!({"default": "4Gi", "validValues": ["4Gi", "8Gi"]}),
                1 => json!({"default": "2Gi", "validRange": {"min": "2Gi", "step": "3Gi"}}),
                _ => return device,
            };
            device["capacity"]["memory"]["requestPolicy"] = policy;
        }
        device
    }

    /// An allocated claim. It is reserved, or the scheduler would deallocate it for a probe's sake.
    fn holder(&mut self, name: &str, held: Unclaimed) {
        let mut request = json!({"deviceClassName": "any"});
        let mut result = json!({"request": "r", "driver": held.driver, "pool": held.pool, "device": held.device});
        if self.device_feature(15, "a device held with admin access") {
            request["adminAccess"] = json!(true);
            result["adminAccess"] = json!(true);
        } else if held.shareable {
            result["shareID"] = json!(format!(
                "00000000-0000-4000-8000-{:012}",
                self.objects.len()
            ));
            result["consumedCapacity"] = json!({"memory": self.one_of(&["4Gi", "8Gi"])});
        } else {
            self.uses(Filter::Devices, "an allocated device");
        }
        let namespace = NAMESPACES[0].0;
        let mut claim = claim(
            name,
            namespace,
            json!({"requests": [{"name": "r", "exactly": request}]}),
        );
        claim["status"] = json!({
            "allocation": {"devices": {"results": [result]}},
            "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
        });
        let node = &held.reach["nodeSelectorTerms"][0]["matchFields"][0]["values"][0];
        if node.is_string() && self.chance(70) {
            let spec = json!({"nodeName": node, "containers": [container("main")], "resourceClaims": [{"name": "c", "resourceClaimName": name}]});
            let metadata = json!({"name": name, "namespace": namespace});
            self.objects.push(
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
            );
        }
        if !held.reach.is_null() {
            claim["status"]["allocation"]["nodeSelector"] = held.reach;
        }
        self.objects.push(claim);
        self.allocated_claims.push(name.into());
    }

    pub(super) fn resource_claims(&mut self, pod: &str, namespace: &str, spec: &mut Value) {
        if !self.server.shared_devices
            && spec["resources"].is_null()
            && self.device_feature(12, "a resource that a class serves")
        {
            spec["containers"][0]["resources"]["limits"][SERVED] =
                json!(self.one_of(&["1", "1", "2", "3"]));
            let has_plugin = |it: &Value| it["status"]["allocatable"][SERVED].is_string();
            if self.objects.iter().any(has_plugin) || self.chance(50) {
                return;
            }
        }
        let mut names = Vec::new();
        let may_share = namespace == NAMESPACES[0].0 && !self.allocated_claims.is_empty();
        if may_share && self.device_feature(12, "a claim that is allocated") {
            names
                .push(self.allocated_claims[self.rng.usize(..self.allocated_claims.len())].clone());
        }
        let alone = spec["containers"][0]["resources"]["limits"][SERVED].is_null();
        let count = match names.is_empty() {
            true => 1 + usize::from(self.device_feature(12, "two claims")),
            false => self.rng.usize(..2),
        };
        for name in (0..count).map(|index| format!("{pod}-{index}")) {
            let devices = self.claim_devices(alone && count == 1);
            self.objects.push(claim(&name, namespace, devices));
            names.push(name);
        }
        for name in names {
            push(
                &mut spec["resourceClaims"],
                json!({"name": name, "resourceClaimName": name}),
            );
        }
    }

    fn claim_devices(&mut self, alone: bool) -> Value {
        // Which device a selector fails on first depends on the order of the search. With one
        // request that nothing satisfies, every order comes to it.
        if alone && self.device_feature(2, "a selector that fails") {
            let selector = cel(format!("device.attributes['{GPU}'].rare == 7"));
            return json!({"requests": [{"name": "r0", "exactly": {"deviceClassName": "gpu", "selectors": [selector]}}]});
        }
        if !self.server.shared_devices && self.device_feature(7, "all devices") {
            let mut request = self.request();
            request["allocationMode"] = json!("All");
            request.as_object_mut().map(|it| it.shift_remove("count"));
            return json!({"requests": [{"name": "r0", "exactly": request}]});
        }
        let mut requests = Vec::new();
        for index in 0..=usize::from(self.device_feature(30, "two requests")) {
            let mut request = json!({"name": format!("r{index}")});
            if self.device_feature(20, "firstAvailable") {
                for name in ["first", "second"] {
                    let mut choice = self.request();
                    choice["name"] = json!(name);
                    push(&mut request["firstAvailable"], choice);
                }
            } else {
                request["exactly"] = self.request();
                if self.device_feature(7, "admin access") {
                    request["exactly"]["adminAccess"] = json!(true);
                }
            }
            requests.push(request);
        }
        let mut devices = json!({"requests": requests});
        if !self.has_partitions && self.device_feature(25, "matchAttribute") {
            let attribute = self.one_of(&[ROOT, ROOT, "gpu.example.com/model"]);
            devices["constraints"] = json!([{"matchAttribute": attribute}]);
            if self.chance(30) {
                devices["constraints"][0]["requests"] = json!(["r0"]);
            }
        }
        devices
    }

    fn request(&mut self) -> Value {
        let (class, domain) = self.one_of(&[
            ("gpu", "'gpu.example.com'"),
            ("gpu", "'gpu.example.com'"),
            ("nic", "'nic.example.com'"),
            ("any", "device.driver"),
        ]);
        let mut request = json!({"deviceClassName": class});
        if self.device_feature(1, "a missing class") {
            request["deviceClassName"] = json!("missing");
        }
        if !self.server.shared_devices && self.device_feature(30, "a count") {
            request["count"] = json!(self.one_of(&[2, 2, 3]));
        }
        if self.device_feature(55, "a selector") {
            request["selectors"] = json!(self.few(|it| cel(it.expression(domain))));
        }
        if self.device_feature(25, "a toleration of a device's taint") {
            request["tolerations"] = match self.rng.u32(..3) {
                0 => json!([{"key": "unwell", "operator": "Exists"}]),
                1 => json!([{"key": "unwell", "value": "a"}]),
                _ => json!([{"operator": "Exists", "effect": "NoSchedule"}]),
            };
        }
        if self.server.shared_devices && self.device_feature(50, "a request for capacity") {
            let amount = self.one_of(&["1Gi", "4Gi", "5Gi", "8Gi", "12Gi", "20Gi"]);
            request["capacity"] = json!({"requests": {"memory": amount}});
        }
        request
    }

    fn expression(&mut self, domain: &str) -> String {
        let mut text = self.test().to_owned();
        if self.chance(25) {
            text = format!("!({text}) {} ({})", self.one_of(&["&&", "||"]), self.test());
        }
        text.replace('@', &format!("device.attributes[{domain}]"))
            .replace('#', &format!("device.capacity[{domain}]"))
    }

    /// `@` stands for the driver's attributes, and `#` for its capacities.
    fn test(&mut self) -> &'static str {
        if self.server.shared_devices && self.chance(10) {
            return "device.allowMultipleAllocations";
        }
        self.one_of(&[
            "@.model == 'A100'",
            "@['model'] != \"T4\"",
            "@.model in ['T4', 'A10G']",
            "@.model.startsWith('A10')",
            "@.model.lowerAscii().matches('^a[0-9]+g?$')",
            "@.model.contains('10') ? @.fast : true",
            "size(@.model) == 4",
            "['0', 'G'].exists(end, @.model.endsWith(end))",
            "@.fast",
            "@.index < 2",
            "@.index % 2 == 1",
            "has(@.rare) && @.rare == 1",
            "'rare' in @",
            "@.?rare.orValue(1) == 1",
            "device.attributes['example.com'].?root.orValue(0) == 0",
            "size(device.attributes['other.example.com']) == 0",
            "cel.bind(it, @, it.fast || it.index == 0)",
            "@.firmware.isGreaterThan(semver('1.9.0'))",
            "@.firmware.compareTo(semver('1.10.0')) >= 0",
            "@.firmware.minor() == 10",
            "#.memory.compareTo(quantity('16Gi')) >= 0",
            "#.memory.isLessThan(quantity('17G'))",
            "#.memory == quantity('16Gi')",
            "sign(#.memory.sub(quantity('8Gi'))) > 0",
            "#.memory.asInteger() > 17179869184",
        ])
    }
}

fn cel(expression: String) -> Value {
    json!({"cel": {"expression": expression}})
}

fn claim(name: &str, namespace: &str, devices: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": API, "kind": "ResourceClaim", "metadata": metadata, "spec": {"devices": devices}})
}
