//! Which groups to manage, and what may be done to them.

use std::{fmt, sync::Arc, time::Duration};

#[derive(Clone, Debug)]
pub struct Options {
    /// From `--nodes`.
    pub named: Vec<NamedGroup>,
    /// From `--node-group-auto-discovery`. A group must match all; with none, nothing is discovered.
    pub discovery: Vec<TagFilter>,
    /// Take instance types from the built-in table, without asking EC2.
    pub static_instance_list: bool,
    /// Launch into a named zone where IAM and the group allow it.
    pub launch_instances: bool,
    /// Protect busy instances from scale-in while unfilled demand is withdrawn.
    pub protect_during_withdrawal: bool,
    pub on_call: Option<CallObserver>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            named: Vec::new(),
            discovery: Vec::new(),
            static_instance_list: false,
            launch_instances: true,
            protect_during_withdrawal: false,
            on_call: None,
        }
    }
}

/// A group that is managed whatever its tags, within these bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGroup {
    pub min: u32,
    pub max: u32,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagFilter {
    pub key: String,
    /// `None`, like an empty value, matches any.
    pub value: Option<String>,
}

impl TagFilter {
    pub(crate) fn required_value(&self) -> Option<&str> {
        self.value.as_deref().filter(|value| !value.is_empty())
    }
}

/// One finished request to AWS.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Such as `DescribeAutoScalingGroups`.
    pub endpoint: &'static str,
    /// `success`, AWS's error code, or `error` where it gave none.
    pub status: &'a str,
    pub duration: Duration,
}

/// Hears of every request, for metrics.
#[derive(Clone)]
pub struct CallObserver(Arc<dyn Fn(Call<'_>) + Send + Sync>);

impl CallObserver {
    pub fn new(observe: impl Fn(Call<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observe))
    }

    pub(crate) fn notify(&self, call: Call<'_>) {
        (self.0)(call);
    }
}

impl fmt::Debug for CallObserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CallObserver")
    }
}
