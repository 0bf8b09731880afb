//! Reading a command line as Go's pflag does.

use std::collections::BTreeMap;

use plimsoll_expanders::Expander;

use crate::{
    Config, Flag,
    table::{self, Class},
    value::{Kind, Read},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FlagError {
    #[error("unknown flag {given}{}", nearest.map(|name| format!("; did you mean --{name}?")).unwrap_or_default())]
    Unknown {
        given: String,
        nearest: Option<&'static str>,
    },
    #[error("--{flag} needs a value")]
    MissingValue { flag: &'static str },
    #[error("bad value {value:?} for --{flag}: {cause}")]
    BadValue {
        flag: &'static str,
        value: String,
        cause: String,
    },
    /// Flags that are each well formed do not go together.
    #[error("{0}")]
    Conflict(String),
}

/// Reads the arguments that follow the program's name.
pub fn parse(args: impl IntoIterator<Item: AsRef<str>>) -> Result<Config, FlagError> {
    let mut given = Given::default();
    let mut args = args.into_iter().map(|arg| arg.as_ref().to_owned());
    let mut bare_switch = None;
    while let Some(arg) = args.next() {
        let after = bare_switch.take();
        if arg == "--" {
            given
                .warnings
                .extend(args.by_ref().map(|word| stray(&word, None)));
        } else if let Some((flag, attached)) = recognise(&arg) {
            let value = match attached {
                Some(value) => value.to_owned(),
                None if flag.takes_value() => args
                    .next()
                    .ok_or(FlagError::MissingValue { flag: flag.name })?,
                None => {
                    bare_switch = Some(flag);
                    "true".to_owned()
                }
            };
            given.add(flag, value)?;
        } else if arg.starts_with('-') && arg != "-" {
            return Err(unknown(&arg));
        } else {
            given.warnings.push(stray(&arg, after));
        }
    }
    given.into_config()
}

/// Separates the table's flags, with their values, from other arguments, for a subcommand that
/// takes both.
pub fn split(args: impl IntoIterator<Item = String>) -> (Vec<String>, Vec<String>) {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    let mut args = args.into_iter();
    while let Some(arg) = args.next() {
        match recognise(&arg) {
            Some((flag, attached)) => {
                let value = (flag.takes_value() && attached.is_none()).then(|| args.next());
                flags.push(arg);
                flags.extend(value.flatten());
            }
            None => others.push(arg),
        }
    }
    (flags, others)
}

/// As [`split`], with each flag as its name in the table and its value. A switch has `true`.
pub fn pairs(
    args: impl IntoIterator<Item: AsRef<str>>,
) -> (Vec<(&'static str, String)>, Vec<String>) {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    let mut args = args.into_iter().map(|arg| arg.as_ref().to_owned());
    while let Some(arg) = args.next() {
        let pair = recognise(&arg).and_then(|(flag, attached)| match attached {
            Some(value) => Some((flag.name, value.to_owned())),
            None if flag.takes_value() => Some((flag.name, args.next()?)),
            None => Some((flag.name, "true".into())),
        });
        match pair {
            Some(pair) => flags.push(pair),
            None => others.push(arg),
        }
    }
    (flags, others)
}

/// The flags of `base` that `changes` does not name, and then those of `changes`, each as one word.
pub fn overlay(base: &[String], changes: &[String]) -> Vec<String> {
    let ((mut flags, _), (changes, _)) = (pairs(base), pairs(changes));
    flags.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    let words = flags.into_iter().chain(changes);
    words
        .map(|(name, value)| format!("--{name}={value}"))
        .collect()
}

/// The flag that an argument names, and the value attached to it.
fn recognise(arg: &str) -> Option<(&'static Flag, Option<&str>)> {
    if let Some(long) = arg.strip_prefix("--") {
        let (name, value) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        return Some((table::find(name)?, value));
    }
    let value = arg
        .strip_prefix("-v")
        .filter(|rest| !rest.starts_with(char::is_alphabetic))?;
    Some((
        table::find("v")?,
        (!value.is_empty()).then(|| value.strip_prefix('=').unwrap_or(value)),
    ))
}

/// Enough of an argument to find it by.
fn excerpt(text: &str) -> String {
    text.chars().take(100).collect()
}

fn unknown(arg: &str) -> FlagError {
    let given = excerpt(arg.split('=').next().unwrap_or(arg));
    let name = given.split(' ').next().unwrap_or_default();
    let nearest = plimsoll_input::nearest(name, table::flags().map(|flag| flag.name));
    FlagError::Unknown {
        given: given.escape_debug().to_string(),
        nearest,
    }
}

fn stray(word: &str, after_switch: Option<&Flag>) -> String {
    match after_switch.filter(|_| bool::read(word).is_ok()) {
        Some(Flag { name, .. }) => format!(
            "\"--{name} {word}\" sets the flag to true, as in Cluster Autoscaler; write --{name}={word}"
        ),
        None => format!(
            "the argument {:?} is not a flag and is ignored",
            excerpt(word)
        ),
    }
}

fn bad_value(flag: &Flag, value: &str, cause: String) -> FlagError {
    FlagError::BadValue {
        flag: flag.name,
        value: excerpt(value),
        cause,
    }
}

/// The values that count, by flag.
#[derive(Default)]
struct Given {
    values: BTreeMap<&'static str, Vec<String>>,
    warnings: Vec<String>,
}

impl Given {
    fn add(&mut self, flag: &'static Flag, value: String) -> Result<(), FlagError> {
        flag.kind
            .canonical(&value)
            .map_err(|cause| bad_value(flag, &value, cause))?;
        let values = self.values.entry(flag.name).or_default();
        match flag.kind {
            Kind::Repeated => values.push(value),
            Kind::List => values.extend(
                value
                    .split(',')
                    .filter(|item| !item.is_empty())
                    .map(String::from),
            ),
            _ => *values = vec![value],
        }
        Ok(())
    }

    fn of(&self, name: &str) -> &[String] {
        self.values.get(name).map_or(&[], Vec::as_slice)
    }

    fn into_config(self) -> Result<Config, FlagError> {
        let mut config = Config {
            warnings: self.warnings.clone(),
            ..Config::default()
        };
        for flag in table::flags() {
            let values = self.of(flag.name);
            match flag.class {
                Class::Honoured(apply) => {
                    for value in values {
                        apply(&mut config, value).map_err(|cause| bad_value(flag, value, cause))?;
                    }
                }
                Class::Unsupported if values.iter().any(|value| !is_default(flag, value)) => {
                    config.warnings.push(format!(
                        "--{} is not supported and has no effect. {}",
                        flag.name, flag.help
                    ));
                }
                Class::Unsupported | Class::Harmless => {}
            }
        }
        match self.conflict(&config) {
            Some(conflict) => Err(FlagError::Conflict(conflict.into())),
            None => Ok(config),
        }
    }

    fn conflict(&self, config: &Config) -> Option<&'static str> {
        let Config {
            election,
            grpc_expander,
            ..
        } = config;
        let grow = &config.planner.grow;
        let allowed =
            |name| grow.allowed_schedulers.is_empty() || grow.allowed_schedulers.contains(name);
        let is_set = |name| self.of(name).iter().any(|value| !value.is_empty());
        if is_set("drain-priority-config") && is_set("max-graceful-termination-sec") {
            Some("--drain-priority-config and --max-graceful-termination-sec cannot both be set")
        } else if !grow.bypassed_schedulers.iter().all(allowed) {
            Some("each of --bypassed-scheduler-names must be among --allowed-scheduler-names")
        } else if grow.expanders.contains(&Expander::Grpc)
            && (grpc_expander.url.is_none() || grpc_expander.cert.is_none())
        {
            Some("--expander=grpc needs --grpc-expander-url and --grpc-expander-cert")
        } else if election.enabled && election.lease_duration <= election.renew_deadline {
            Some("--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline")
        } else if election.enabled && election.renew_deadline <= election.retry_period {
            Some("--leader-elect-renew-deadline must be longer than --leader-elect-retry-period")
        } else {
            None
        }
    }
}

fn is_default(flag: &Flag, value: &str) -> bool {
    flag.kind.canonical(value) == flag.kind.canonical(flag.default)
}
