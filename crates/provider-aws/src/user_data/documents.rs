//! Structured user data: nodeadm, Bottlerocket and cloud-config.

use serde_json::Value;

use super::{Expression, Reader, System, Unread, kubelet::Setting};

impl Reader {
    pub(super) fn node_configs(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().collect();
        for document in lines
            .split(|line| line.trim_end() == "---")
            .map(|lines| lines.join("\n"))
        {
            if document.contains("NodeConfig") {
                match serde_saphyr::from_str::<Value>(&document) {
                    Ok(config) => self.node_config(&config["spec"]),
                    Err(_) => self.give_up(Unread::Document("NodeConfig")),
                }
            }
        }
    }

    fn node_config(&mut self, spec: &Value) {
        let kubelet = &spec["kubelet"];
        self.kubelet_config(&kubelet["config"]);
        for flag in items(&kubelet["flags"]) {
            // They pass through a shell-like environment file, which fills in variables.
            self.flags_in(&text_of(flag).replace(['"', '\''], ""));
        }
        if let Some(formula) = kubelet["maxPodsExpression"].as_str() {
            self.boot.pod_formula = Expression::parse(formula);
            if self.boot.pod_formula.is_none() {
                self.give_up(Unread::Setting("maxPodsExpression"));
            }
        }
        if let Some(strategy) = spec["instance"]["localStorage"]["strategy"].as_str() {
            self.boot.local_disks = strategy == "RAID0";
        }
    }

    fn kubelet_config(&mut self, config: &Value) {
        self.max_pods(&config["maxPods"]);
        self.table(Setting::KubeReserved, &config["kubeReserved"]);
        self.table(Setting::SystemReserved, &config["systemReserved"]);
        self.table(Setting::Eviction, &config["evictionHard"]);
        if let Some(taints) = config["registerWithTaints"].as_array() {
            self.boot.kubelet.taints.clear();
            for taint in taints {
                let value = format!("{}:{}", text_of(&taint["value"]), text_of(&taint["effect"]));
                self.boot
                    .kubelet
                    .set(Setting::Taints, &text_of(&taint["key"]), &value);
            }
        }
    }

    pub(super) fn bottlerocket(&mut self, text: &str) {
        let Ok(document) = toml::from_str::<Value>(text) else {
            return self.give_up(Unread::Document("TOML"));
        };
        self.boot.system = Some(System::Bottlerocket);
        let settings = &document["settings"]["kubernetes"];
        self.max_pods(&settings["max-pods"]);
        self.table(Setting::Labels, &settings["node-labels"]);
        self.table(Setting::Taints, &settings["node-taints"]);
        self.table(Setting::KubeReserved, &settings["kube-reserved"]);
        self.table(Setting::SystemReserved, &settings["system-reserved"]);
        self.table(Setting::Eviction, &settings["eviction-hard"]);
    }

    pub(super) fn cloud_config(&mut self, text: &str, depth: u8) {
        let Ok(document) = serde_saphyr::from_str::<Value>(text) else {
            return self.give_up(Unread::Document("cloud-config"));
        };
        for file in items(&document["write_files"]) {
            let (path, content) = (text_of(&file["path"]), text_of(&file["content"]));
            if text_of(&file["encoding"]).contains("64") {
                self.encoded(&content, depth + 1);
            } else if path == "/etc/eksctl/kubelet.env" {
                self.eksctl_environment(&content);
            } else if path == "/etc/eksctl/kubelet-extra.json" {
                self.kubelet_config(&serde_json::from_str(&content).unwrap_or_default());
            } else if !is_eksctl_script(&path) {
                self.part(content.as_bytes(), depth + 1);
            }
        }
        for command in items(&document["bootcmd"])
            .iter()
            .chain(items(&document["runcmd"]))
        {
            self.script(
                &items(command)
                    .iter()
                    .map(text_of)
                    .collect::<Vec<_>>()
                    .join(" "),
            );
        }
    }

    fn eksctl_environment(&mut self, text: &str) {
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let flag = match name {
                "NODE_LABELS" => Setting::Labels.flag(),
                "NODE_TAINTS" => Setting::Taints.flag(),
                "MAX_PODS" => "max-pods",
                _ => continue,
            };
            self.flag(flag, value.trim().trim_matches(['"', '\'']));
        }
    }

    fn max_pods(&mut self, limit: &Value) {
        if !limit.is_null() {
            self.boot.kubelet.set_max_pods(&text_of(limit));
        }
    }

    fn table(&mut self, setting: Setting, table: &Value) {
        for (key, values) in table.as_object().into_iter().flatten() {
            for value in items(values) {
                self.boot.kubelet.set(setting, key, &text_of(value));
            }
        }
    }
}

/// These only pass on what eksctl's two files say.
fn is_eksctl_script(path: &str) -> bool {
    path.starts_with("/var/lib/cloud/scripts/eksctl/")
}

/// A list, or a single value in place of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
