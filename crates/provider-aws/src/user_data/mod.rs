//! What user data tells the kubelet.
//!
//! User data can hold secrets. Only the kubelet's settings leave this module: not the text, and not
//! a parser's complaint, which may quote it.
//!
//! `parts` unwraps it and tells formats apart. `script`, `cloud_config` and `bottlerocket` read
//! those, and hand the `files` that they write to the readers of `documents`.

mod bottlerocket;
mod cloud_config;
mod conditions;
mod documents;
mod edits;
mod expression;
mod files;
mod flags;
mod kubelet;
mod parts;
mod script;
mod shell;

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::{Name, Taint};
use serde_json::Value;

pub use self::{
    expression::Expression,
    kubelet::{Kubelet, Threshold},
};

/// EC2 allows 16 KiB, compressed. This bounds the sum of all that is unpacked from it.
const MOST_BYTES: usize = 1 << 20;
const DEEPEST_NESTING: u8 = 8;
/// In `Reader::configs`, the kubelet's main configuration file, which every drop-in overrides.
const MAIN_CONFIG: &str = "";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Boot {
    pub system: Option<System>,
    pub bootstrap: Option<Bootstrap>,
    /// It has a script or a cloud-config, whatever that does.
    pub runs_commands: bool,
    pub kubelet: Kubelet,
    /// nodeadm's `maxPodsExpression`.
    pub pod_formula: Option<Expression>,
    /// `--use-max-pods false`: the image leaves the kubelet's own default.
    pub skips_eni_limit: bool,
    pub kubelet_disk: KubeletDisk,
    /// How many pages of each size.
    pub huge_pages: BTreeMap<PageSize, u32>,
    pub time_slicing: Option<TimeSlicing>,
    /// The keys of the taints that a script names under a condition.
    pub conditional_taints: BTreeSet<Name>,
    pub unread: BTreeSet<Unread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Bottlerocket,
    Windows,
}

/// What sets the kubelet up, and so decides its defaults. Where user data shows several, the last
/// in this list counts, as the others can run on an EKS image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bootstrap {
    /// `bootstrap.sh`, nodeadm, Bottlerocket or `Start-EKSBootstrap.ps1`.
    Eks,
    Kubeadm,
    Kops,
    /// RKE2 or k3s.
    Rancher,
    Talos,
}

/// What holds the kubelet's directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KubeletDisk {
    #[default]
    Usual,
    Raid0,
    Raid10,
    /// A script mounts something there.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PageSize {
    TwoMib,
    OneGib,
}

/// How NVIDIA's device plugin offers each GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeSlicing {
    pub replicas: u32,
    /// As `nvidia.com/gpu.shared`.
    pub renamed: bool,
}

/// Why some of it could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unread {
    Encoding,
    TooLarge,
    Format,
    /// It names a URL or a file to take settings from.
    Elsewhere,
    Document(&'static str),
    /// Malformed, or computed at boot.
    Setting(&'static str),
    Conditional,
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Encoding => f.write_str("it is not valid base64 or gzip"),
            Self::TooLarge => f.write_str("it unpacks to over 1 MiB or is nested too deeply"),
            Self::Format => f.write_str("some or all of it is in an unknown format"),
            Self::Elsewhere => f.write_str("it fetches or generates configuration at boot"),
            Self::Conditional => {
                f.write_str("it sets labels or taints under a condition, which is taken to hold")
            }
            Self::Document(kind) => write!(f, "its {kind} does not parse"),
            Self::Setting(name) => write!(f, "part of its {name} is malformed or computed at boot"),
        }
    }
}

impl Boot {
    pub fn from_base64(encoded: &str) -> Self {
        let mut reader = Reader::default();
        match parts::decode(encoded.as_bytes()) {
            Some(bytes) => reader.part(&bytes, "", 0),
            None => reader.give_up(Unread::Encoding),
        }
        reader.finish()
    }
}

/// Keeps each source of settings apart, as their precedence is not their order in the text.
#[derive(Default)]
struct Reader {
    boot: Boot,
    /// The kubelet's configuration files by name, which is the order in which it merges them.
    configs: BTreeMap<String, Kubelet>,
    flags: Kubelet,
    /// What `sed` adds to `bootstrap.sh`. It follows the flags that the script is called with.
    patched_flags: Vec<String>,
    /// The list options of RKE2 and k3s, from their files and from their command line.
    rancher_config: BTreeMap<String, Vec<String>>,
    rancher_flags: BTreeMap<String, Vec<String>>,
    /// Put on the Node beside those that the kubelet registers with.
    added_taints: BTreeSet<Taint>,
    /// Configuration files by path, to be read once nothing more can be appended to them.
    files: BTreeMap<String, String>,
    variables: shell::Variables,
    conditions: conditions::Conditions,
    /// Where the script last went with `cd`.
    directory: Option<String>,
    /// What the commands since a `{` have printed.
    printed: Option<Vec<u8>>,
    fetches_script: bool,
    unpacked_bytes: usize,
    written_bytes: usize,
}

impl Reader {
    fn give_up(&mut self, why: Unread) {
        self.boot.unread.insert(why);
    }

    fn shows(&mut self, bootstrap: Bootstrap) {
        self.boot.bootstrap = self.boot.bootstrap.max(Some(bootstrap));
    }

    fn config(&mut self, name: &str) -> &mut Kubelet {
        self.configs.entry(name.into()).or_default()
    }

    fn set_huge_pages(&mut self, size: PageSize, count: &str) {
        match count.trim().parse() {
            Ok(count) => drop(self.boot.huge_pages.insert(size, count)),
            Err(_) => self.give_up(Unread::Setting("nr_hugepages")),
        }
    }

    fn sysctls(&mut self, table: &Value) {
        for key in ["vm.nr_hugepages", "vm/nr_hugepages"] {
            if let Some(count) = table.get(key) {
                self.set_huge_pages(PageSize::TwoMib, &text_of(count));
            }
        }
    }

    fn finish(mut self) -> Boot {
        self.read_files();
        self.apply_rancher_options();
        for text in std::mem::take(&mut self.patched_flags) {
            self.flags_in(&text);
        }
        let mut boot = self.boot;
        for stronger in self.configs.into_values().chain([self.flags]) {
            boot.kubelet.extend(stronger);
        }
        let taints = boot.kubelet.taints.get_or_insert_default();
        taints.extend(self.added_taints);
        let is_conditional = |key: &&Name| self.conditions.mention(key);
        boot.conditional_taints = (taints
            .iter()
            .map(|it| &it.key)
            .filter(is_conditional)
            .cloned())
        .collect();
        if !boot.conditional_taints.is_empty() || self.conditions.mention("node-label") {
            boot.unread.insert(Unread::Conditional);
        }
        if self.fetches_script && boot.bootstrap.is_none() {
            boot.unread.insert(Unread::Elsewhere);
        }
        boot.unread.append(&mut boot.kubelet.unread);
        boot
    }
}

/// A list, or a single value in place of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn texts(value: &Value) -> Vec<String> {
    items(value).iter().map(text_of).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
