//! Which groups to manage, and what may be done to them.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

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

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("--nodes={given}: {why}")]
    Nodes { given: String, why: &'static str },
    #[error("--node-group-auto-discovery={0}: expected asg:tag=KEY[=VALUE][,KEY[=VALUE]...]")]
    Discovery(String),
}

impl Options {
    /// Reads the values of `--nodes` and `--node-group-auto-discovery`.
    pub fn parse(nodes: &[String], auto_discovery: &[String]) -> Result<Self, OptionError> {
        let mut options = Self::default();
        for given in nodes {
            let group = NamedGroup::parse(given).map_err(|why| OptionError::Nodes {
                given: given.clone(),
                why,
            })?;
            options.named.retain(|earlier| earlier.name != group.name);
            options.named.push(group);
        }
        for given in auto_discovery {
            let filters = TagFilter::parse_list(given);
            options
                .discovery
                .extend(filters.ok_or_else(|| OptionError::Discovery(given.clone()))?);
        }
        Ok(options)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&NamedGroup> {
        self.named.iter().find(|group| group.name == name)
    }

    pub(crate) fn discovers(&self, tags: &BTreeMap<String, String>) -> bool {
        let matches = |filter: &TagFilter| {
            tags.get(&filter.key)
                .is_some_and(|value| filter.required_value().is_none_or(|wanted| wanted == value))
        };
        !self.discovery.is_empty() && self.discovery.iter().all(matches)
    }
}

/// A group that is managed whatever its tags, within these bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGroup {
    pub min: u32,
    pub max: u32,
    pub name: String,
}

impl NamedGroup {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let [min, max, name] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err("expected MIN:MAX:NAME");
        };
        let size = |text: &str| text.parse().or(Err("MIN and MAX must be whole numbers"));
        match (size(min)?, size(max)?) {
            (min, max) if min > max => Err("MIN is above MAX"),
            _ if name.is_empty() => Err("the name is empty"),
            (min, max) => Ok(Self {
                min,
                max,
                name: name.into(),
            }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagFilter {
    pub key: String,
    /// `None`, like an empty value, matches any.
    pub value: Option<String>,
}

impl TagFilter {
    fn parse_list(text: &str) -> Option<Vec<Self>> {
        let one = |tag: &str| {
            let (key, value) = tag
                .split_once('=')
                .map_or((tag, None), |(k, v)| (k, Some(v.into())));
            (!key.is_empty()).then(|| Self {
                key: key.into(),
                value,
            })
        };
        text.strip_prefix("asg:tag=")?.split(',').map(one).collect()
    }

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
