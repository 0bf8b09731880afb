//! What an operator is told.

use plimsoll_model::{Problem, Severity};

use crate::{excerpt, messages::NodeGroup};

pub(crate) fn error(code: &'static str, message: String, fix: &str) -> Problem {
    Problem {
        severity: Severity::Error,
        code,
        message,
        fix: fix.into(),
    }
}

fn warning(code: &'static str, message: String, fix: &str) -> Problem {
    Problem {
        severity: Severity::Warning,
        ..error(code, message, fix)
    }
}

pub(crate) fn unknown_key(key: &str) -> Problem {
    warning(
        "unknown-config-key",
        format!(
            "--cloud-config has the key {:?}, which is ignored",
            excerpt(key)
        ),
        "the keys are address, cert, key, cacert and grpc_timeout",
    )
}

pub(crate) fn bad_group(NodeGroup { id, min, max }: &NodeGroup) -> Problem {
    error(
        "bad-bounds",
        format!(
            "the plugin's group {:?}, of {min} to {max} nodes, is not managed",
            excerpt(id)
        ),
        "give each group an id of its own, and a minimum from zero to its maximum",
    )
}

pub(crate) fn unreadable(why: &str) -> Problem {
    error(
        "group-unreadable",
        format!("the group is left as it is, since it cannot be read: {why}"),
        "see the plugin's log; if its calls are slow, raise grpc_timeout in --cloud-config",
    )
}

pub(crate) fn bad_template(why: &str) -> Problem {
    warning(
        "template-unreadable",
        format!("the plugin's template cannot be read: {why}"),
        "have NodeGroupTemplateNodeInfo return a valid Node, or Unimplemented",
    )
}

pub(crate) fn unknown_capacity() -> Problem {
    warning(
        "unknown-capacity",
        "its machines' CPU and memory are not known, so it grows from zero only once it has had a node".into(),
        "have NodeGroupTemplateNodeInfo return a Node with cpu and memory",
    )
}

pub(crate) fn zero_or_max() -> Problem {
    error(
        "zero-or-max-scaling",
        "the group is not resized: it asks for zeroOrMaxNodeScaling, which is not supported".into(),
        "turn that option off in the plugin, or resize the group yourself",
    )
}

pub(crate) fn disputed(instance: &str) -> Problem {
    warning(
        "disputed-instance",
        format!(
            "{} is not removed: the plugin lists it in this group, and also puts it in another or in none",
            excerpt(instance)
        ),
        "have NodeGroupNodes and NodeGroupForNode agree",
    )
}
