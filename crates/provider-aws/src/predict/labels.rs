//! A machine's labels and taints, but for those of its zone.

use plimsoll_model::{Fact, Facts, Name, Source, Taint, keys};

use super::MachineInputs;
use crate::user_data::System;

const WINDOWS_BUILDS: [(&str, &str); 3] = [
    ("2019", "10.0.17763"),
    ("2022", "10.0.20348"),
    ("2025", "10.0.26100"),
];
/// The first minor version of Kubernetes at which nodeadm labels NVIDIA hardware.
const GPU_LABEL_SINCE: u32 = 35;

impl MachineInputs<'_> {
    pub(super) fn labels(&self) -> Facts<Name> {
        let mut labels = Facts::default();
        let mut offer = |key: &str, value: &str, source| labels.offer(key, value.into(), source);
        let (system, source) = self.system();
        let os = if system == Some(System::Windows) {
            "windows"
        } else {
            "linux"
        };
        let twins = [
            (keys::OS, keys::BETA_OS, os, source),
            (
                keys::ARCH,
                keys::BETA_ARCH,
                self.kind.architecture.label(),
                Source::MachineType,
            ),
            (
                keys::INSTANCE_TYPE,
                keys::BETA_INSTANCE_TYPE,
                &self.kind.name,
                Source::MachineType,
            ),
        ];
        for (stable, beta, value, source) in twins {
            // The node has both keys alike, so a tag for one speaks for the other.
            let tagged = self
                .declared
                .labels
                .get(stable)
                .or(self.declared.labels.get(beta));
            for key in [stable, beta] {
                offer(key, value, source);
                tagged
                    .into_iter()
                    .for_each(|value| offer(key, value, Source::Tag));
            }
        }
        if let Some(build) = self.windows_build().filter(|_| os == "windows") {
            offer("node.kubernetes.io/windows-build", build, Source::Image);
        }
        if self.labels_its_gpu() {
            offer("nvidia.com/gpu.present", "true", Source::Image);
        }
        self.kubelet
            .labels
            .iter()
            .for_each(|(key, value)| offer(key, value, Source::UserData));
        self.declared
            .labels
            .iter()
            .for_each(|(key, value)| offer(key, value, Source::Tag));
        self.managed_labels()
            .for_each(|(key, value)| offer(&key, value, Source::ManagedGroup));
        labels
    }

    fn managed_labels(&self) -> impl Iterator<Item = (String, &str)> {
        let group = self.base.node_group;
        let name = self
            .launch_settings
            .tags
            .get("eks:nodegroup-name")
            .map(String::as_str);
        let template = group.and_then(|group| group.source_template.as_ref());
        let by_eks = [
            ("nodegroup", name),
            ("nodegroup-image", name.and(self.base.image_id)),
            (
                "capacityType",
                group.and_then(|group| group.capacity_type.as_deref()),
            ),
            (
                "sourceLaunchTemplateId",
                template.map(|(id, _)| id.as_str()),
            ),
            (
                "sourceLaunchTemplateVersion",
                template.map(|(_, version)| version.as_str()),
            ),
        ];
        let by_operator = group
            .into_iter()
            .flat_map(|group| &group.labels)
            .map(|(key, value)| (key.clone(), value.as_str()));
        by_eks
            .into_iter()
            .filter_map(|(key, value)| Some((format!("eks.amazonaws.com/{key}"), value?)))
            .chain(by_operator)
    }

    fn image_name(&self) -> &str {
        self.base.image.map_or("", |image| &image.name)
    }

    fn windows_build(&self) -> Option<&'static str> {
        let mut words = self
            .base
            .ami_type()
            .unwrap_or(self.image_name())
            .split(['-', '_']);
        words
            .find_map(|word| WINDOWS_BUILDS.iter().find(|(year, _)| *year == word))
            .map(|(_, build)| *build)
    }

    fn labels_its_gpu(&self) -> bool {
        let of_image = self
            .image_name()
            .strip_prefix("amazon-eks-node-al2023-")
            .and_then(|rest| rest.split('-').find(|word| word.starts_with("1.")));
        let managed = self
            .base
            .node_group
            .filter(|group| group.ami_type.starts_with("AL2023"));
        let version = of_image.or(managed.and_then(|group| group.kubernetes_version.as_deref()));
        let minor = version.and_then(|version| version.strip_prefix("1.")?.parse::<u32>().ok());
        self.kind.gpu_maker == "nvidia" && minor >= Some(GPU_LABEL_SINCE)
    }

    pub(super) fn taints(&self) -> Vec<Fact<Taint>> {
        let managed = self
            .base
            .node_group
            .into_iter()
            .flat_map(|group| &group.taints);
        let source = |taint: &Taint| match self.base.boot() {
            Some(boot) if boot.conditional_taints.contains(&taint.key) => Source::Assumed,
            _ => Source::UserData,
        };
        let weakest_first = (self
            .kubelet
            .taints
            .iter()
            .flatten()
            .map(|taint| (taint, source(taint))))
        .chain(
            self.declared
                .taints
                .iter()
                .map(|taint| (taint, Source::Tag)),
        )
        .chain(managed.map(|taint| (taint, Source::ManagedGroup)));
        let mut taints = std::collections::BTreeMap::new();
        for (taint, source) in weakest_first {
            taints.insert(
                (&taint.key, taint.effect),
                Fact {
                    value: taint.clone(),
                    source,
                },
            );
        }
        taints.into_values().collect()
    }
}
