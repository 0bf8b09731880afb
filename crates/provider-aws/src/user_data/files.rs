//! Files that user data writes. What one is shows by its path, or by the `kind` that it declares.

use serde_json::Value;

use super::{
    Bootstrap, MAIN_CONFIG, MOST_BYTES, PageSize, Reader, Unread, file_name,
    kubelet::{Merge, Setting},
    parts::plain_text,
    shell::COMPUTED,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum File {
    KubeletConfig,
    KubeletDropIn,
    NodeadmDropIn,
    Rancher,
    Kops,
}

impl File {
    fn at(path: &str) -> Option<Self> {
        let has = |marks: &[&str]| marks.iter().any(|mark| path.contains(mark));
        let name = file_name(path);
        if has(&["/config.json.d/", "/kubelet.conf.d/"]) || name == "kubelet-extra.json" {
            Some(Self::KubeletDropIn)
        } else if has(&[
            "/kubelet-config.json",
            "/kubernetes/kubelet/config.json",
            "/kubelet/config.yaml",
        ]) {
            Some(Self::KubeletConfig)
        } else if has(&["/nodeadm.d/"]) {
            Some(Self::NodeadmDropIn)
        } else if has(&["/rke2/config.yaml", "/k3s/config.yaml"]) {
            Some(Self::Rancher)
        } else {
            ["cluster_spec.yaml", "ig_spec.yaml", "kube_env.yaml"]
                .contains(&name)
                .then_some(Self::Kops)
        }
    }
}

pub(super) fn is_configuration(path: &str) -> bool {
    File::at(path).is_some()
}

impl Reader {
    pub(super) fn write(&mut self, path: &str, content: &[u8], appends: bool, depth: u8) {
        // `tee` can write the same text many times over.
        self.written_bytes += content.len();
        if self.written_bytes > 4 * MOST_BYTES {
            return self.give_up(Unread::TooLarge);
        }
        let directory = self.directory.as_ref().filter(|_| !path.starts_with('/'));
        let path = &directory.map_or(path.into(), |it| {
            format!("{it}/{}", path.trim_start_matches("./"))
        });
        let (text, file) = (plain_text(content), File::at(path));
        if path.starts_with("/etc/eks") || path.contains("/config.json.d/") {
            self.shows(Bootstrap::Eks);
        }
        if path.starts_with("/var/lib/cloud/scripts/eksctl/") {
            // These only pass on what eksctl's two files say.
            self.shows(Bootstrap::Eks);
        } else if path == "/etc/fstab" {
            self.mounts(
                text.lines()
                    .filter_map(|line| line.split_whitespace().nth(1)),
            );
        } else if path == "/etc/eksctl/kubelet.env" {
            self.eksctl_environment(&text);
        } else if file_name(path) == "nr_hugepages" {
            let is_large = path.contains("1048576kB");
            let size = if is_large {
                PageSize::OneGib
            } else {
                PageSize::TwoMib
            };
            self.set_huge_pages(size, &text);
        } else if file == Some(File::KubeletConfig) {
            // Read at once, as `bootstrap.sh` may yet overwrite it. What `jq` prints has been read.
            if text.trim() != COMPUTED {
                self.kubelet_file(MAIN_CONFIG, &text, Merge::File);
            }
        } else if appends && let Some(held) = self.files.get_mut(path) {
            held.push_str(&String::from_utf8_lossy(content));
        } else if file.is_some() || declares_kind(&text) {
            self.files.insert(path.into(), text);
        } else {
            self.script(&text, depth + 1);
        }
    }

    /// In the order of their paths, as each program reads its drop-ins.
    pub(super) fn read_files(&mut self) {
        for (path, text) in std::mem::take(&mut self.files) {
            match File::at(&path) {
                _ if text.trim() == COMPUTED => self.give_up(Unread::Elsewhere),
                Some(File::KubeletDropIn)
                    if path.ends_with(".conf") || path.ends_with("-extra.json") =>
                {
                    self.kubelet_file(file_name(&path), &text, Merge::Keys);
                }
                // The kubelet skips a drop-in that is not named `*.conf`.
                Some(File::KubeletDropIn) => {}
                Some(File::Rancher) => {
                    let config = self.yaml(&text, "RKE2 or k3s configuration");
                    self.rancher(&config);
                }
                Some(File::Kops) => {
                    let spec = self.yaml(&text, "kOps configuration");
                    self.kops(&spec);
                }
                file => {
                    if !self.documents(&text) && file.is_some() {
                        self.give_up(Unread::Format);
                    }
                }
            }
        }
    }

    /// Null if it does not parse.
    pub(super) fn yaml(&mut self, text: &str, kind: &'static str) -> Value {
        // JSON may be indented with tabs, which YAML forbids.
        let parsed =
            (serde_json::from_str(text).ok()).or_else(|| serde_saphyr::from_str(text).ok());
        parsed.unwrap_or_else(|| {
            self.give_up(Unread::Document(kind));
            Value::Null
        })
    }

    fn kubelet_file(&mut self, name: &str, text: &str, merge: Merge) {
        let config = self.yaml(text, "kubelet configuration");
        self.config(name).set_config(&config, merge);
    }

    fn eksctl_environment(&mut self, text: &str) {
        // eksctl's helper script makes this of the rest, for an `overrideBootstrapCommand` to use.
        self.variables.assign("KUBELET_EXTRA_ARGS=");
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let value = value.trim().trim_matches(['"', '\'']);
            self.variables.assign(&format!("{name}={value}"));
            match name {
                _ if value.is_empty() => {}
                "NODE_LABELS" => self.flags.set_flag(Setting::Labels, value),
                "NODE_TAINTS" => self.flags.set_flag(Setting::Taints, value),
                "MAX_PODS" => self.flags.set_max_pods(value),
                _ => {}
            }
        }
    }
}

/// Not so a script that writes such a file.
fn declares_kind(text: &str) -> bool {
    let groups = ["node.eks.aws/", "kubelet.config.k8s.io/", "kubeadm.k8s.io/"];
    !text.starts_with("#!")
        && !text.contains("<<")
        && groups.iter().any(|group| text.contains(group))
}
