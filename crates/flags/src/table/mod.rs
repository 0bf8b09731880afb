//! Every flag: its syntax, its default, what it does and what help says of it.

mod general;
mod ignored;
mod provisioning;
mod scale_down;
mod scale_up;

use crate::{
    Config,
    value::{Checked, Kind},
};

/// One row of the table.
#[derive(Debug)]
pub struct Flag {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) default: &'static str,
    pub(crate) class: Class,
    pub(crate) help: &'static str,
    /// Cluster Autoscaler lacks it, so it must go before a rollback.
    pub(crate) own: bool,
}

type Apply = fn(&mut Config, &str) -> Checked;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Class {
    Honoured(Apply),
    /// It tunes Cluster Autoscaler's internals or another cloud.
    Harmless,
    /// It asks for something that Plimsoll does not do.
    Unsupported,
}

impl Flag {
    /// Without the leading dashes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn help(&self) -> &'static str {
        self.help
    }

    pub fn takes_value(&self) -> bool {
        self.kind != Kind::Bool
    }

    /// Whether setting it changes anything.
    pub fn is_honoured(&self) -> bool {
        matches!(self.class, Class::Honoured(_))
    }

    const fn new(
        name: &'static str,
        kind: Kind,
        default: &'static str,
        class: Class,
        help: &'static str,
    ) -> Self {
        Self {
            name,
            kind,
            default,
            class,
            help,
            own: false,
        }
    }

    const fn own(mut self) -> Self {
        self.own = true;
        self
    }
}

const fn honoured(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    help: &'static str,
    apply: Apply,
) -> Flag {
    Flag::new(name, kind, default, Class::Honoured(apply), help)
}

pub(crate) struct Section {
    pub title: &'static str,
    pub flags: &'static [Flag],
}

/// Flags take effect in this order, whatever their order on the command line. So a flag beats an
/// older name for it that stands above it, and can refine one above it.
pub(crate) const SECTIONS: &[Section] = &[
    Section {
        title: "Cloud and cluster",
        flags: general::CONNECTION,
    },
    Section {
        title: "Limits",
        flags: scale_up::LIMITS,
    },
    Section {
        title: "Scale-up",
        flags: scale_up::SCALE_UP,
    },
    Section {
        title: "ProvisioningRequests and CapacityBuffers",
        flags: provisioning::PROVISIONING,
    },
    Section {
        title: "Balancing",
        flags: scale_up::BALANCING,
    },
    Section {
        title: "Node health and backoff",
        flags: scale_up::HEALTH,
    },
    Section {
        title: "Scale-down",
        flags: scale_down::SCALE_DOWN,
    },
    Section {
        title: "Replacing nodes",
        flags: scale_down::REPLACING,
    },
    Section {
        title: "Draining",
        flags: scale_down::DRAINING,
    },
    Section {
        title: "Leader election",
        flags: general::ELECTION,
    },
    Section {
        title: "Status, metrics and health check",
        flags: general::REPORTING,
    },
    Section {
        title: "Logs",
        flags: general::LOGS,
    },
    Section {
        title: "Unsupported",
        flags: ignored::UNSUPPORTED,
    },
    Section {
        title: "Harmless",
        flags: ignored::HARMLESS,
    },
];

/// Every flag that is accepted.
pub fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|section| section.flags)
}

/// As in Go's pflag, `_` in a name is `-`.
pub(crate) fn find(name: &str) -> Option<&'static Flag> {
    let name = name.replace('_', "-");
    flags().find(|flag| flag.name == name)
}
