//! Fingerprints of launch configurations, and which instances were launched from the present one.

use std::collections::BTreeSet;

use plimsoll_model::LaunchId;

use super::resolve::{Base, Resolved};
use crate::record::{ConfigRef, Member, Version};

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub id: LaunchId,
    origins: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    /// As the group names it, such as `$Latest`.
    reference: Option<ConfigRef>,
    resolved: Option<ConfigRef>,
    image: Option<String>,
}

impl Identity {
    /// Covers what changes a node of a given type. Tags only describe nodes, so they are left out.
    pub fn new(resolved: &Resolved<'_>) -> Self {
        let mut origins: BTreeSet<_> = resolved
            .candidates
            .iter()
            .map(|candidate| Origin::new(candidate.base))
            .collect();
        if origins.is_empty() {
            origins.insert(Origin::new(resolved.base));
        }
        let mut parts = BTreeSet::new();
        for origin in &origins {
            parts.extend(
                origin
                    .resolved
                    .as_ref()
                    .or(origin.reference.as_ref())
                    .map(ToString::to_string),
            );
            parts.extend(origin.image.clone());
        }
        if let Some(group) = resolved.base.node_group {
            parts.extend(
                group
                    .labels
                    .iter()
                    .map(|(key, value)| format!("{key}={value}")),
            );
            parts.extend(group.taints.iter().map(ToString::to_string));
        }
        Self {
            id: fingerprint(parts),
            origins: origins.into_iter().collect(),
        }
    }

    pub fn of(&self, member: &Member) -> Option<LaunchId> {
        let config = member.config.as_ref()?;
        if self
            .origins
            .iter()
            .any(|origin| origin.launched(config, member.image.as_deref()))
        {
            return Some(self.id.clone());
        }
        Some(fingerprint(
            ["earlier".into(), config.to_string()]
                .into_iter()
                .chain(member.image.clone()),
        ))
    }
}

impl Origin {
    fn new(base: Base<'_>) -> Self {
        Self {
            reference: base.reference.cloned(),
            resolved: base.config.map(|config| config.identity.clone()),
            image: base.image_id.map(String::from),
        }
    }

    fn launched(&self, config: &ConfigRef, image: Option<&str>) -> bool {
        let same_config = match (self.resolved.as_ref().or(self.reference.as_ref()), config) {
            (Some(ConfigRef::Template(ours)), ConfigRef::Template(theirs)) => {
                ours.same_template(theirs)
                    && match (ours.version, theirs.version) {
                        (Version::Number(ours), Version::Number(theirs)) => ours == theirs,
                        // Nothing shows it to be out of date.
                        _ => true,
                    }
            }
            (ours, theirs) => ours == Some(theirs),
        };
        same_config
            && self
                .image
                .as_deref()
                .zip(image)
                .is_none_or(|(ours, theirs)| ours == theirs)
    }
}

fn fingerprint(parts: impl IntoIterator<Item = String>) -> LaunchId {
    LaunchId::new(&format!("{:016x}", stable_hash(parts)))
}

/// FNV-1a. Fingerprints are stored, so the hash must not change with the compiler or a dependency.
pub fn stable_hash(parts: impl IntoIterator<Item = String>) -> u64 {
    let bytes = parts
        .into_iter()
        .flat_map(|part| part.into_bytes().into_iter().chain([0]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
