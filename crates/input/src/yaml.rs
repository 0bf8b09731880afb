//! The YAML parser's settings, and its errors in our words.

use serde_saphyr::{
    Budget, Error, MessageFormatter, NonFiniteFloatPolicy, Options, UserMessageFormatter,
    budget::BudgetBreach,
};

use crate::{InputError, limits, nearest};

/// For a text of this many bytes. What can only grow with the text is left to the limits on size.
pub(crate) fn options(bytes: u64) -> Options {
    let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
    let mut budget = Budget::default();
    budget.max_reader_input_bytes = None;
    budget.max_events = usize::MAX;
    budget.max_nodes = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = limits::ALIASED_VALUES;
    budget.max_merge_keys = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget.max_depth = limits::NESTING;
    budget.max_recorded_anchor_events = limits::ALIASED_VALUES;
    budget.max_recorded_anchor_bytes = limits::ALIASED_BYTES;
    // Text from UTF-16 or from escapes can be half as long again as its source.
    budget.max_total_scalar_bytes = bytes
        .saturating_add(bytes / 2)
        .saturating_add(limits::ALIASED_BYTES);
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = limits::ALIASED_VALUES;
    options.emit_comments = false;
    options.with_snippet = false;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options
}

pub(crate) fn too_deep() -> String {
    format!(
        "it is nested deeper than the limit of {} levels",
        limits::NESTING
    )
}

/// `path` leads to the value at fault, as in `aws.groups.spot`; it may be empty.
pub(crate) fn explain(file: &str, path: &str, error: &Error) -> InputError {
    let line = error
        .location()
        .map(|at| at.line())
        .filter(|line| *line > 0);
    let mut error = error.without_snippet();
    while let Error::AliasError { error: inner, .. } = error {
        error = inner.without_snippet();
    }
    let about_value = |what: String| match path {
        "" => what,
        path => format!("{path}: {what}"),
    };
    let message = match error {
        Error::SerdeUnknownField {
            field, expected, ..
        } => unknown("key", field, expected),
        Error::SerdeUnknownVariant {
            variant, expected, ..
        } => unknown("value", variant, expected),
        Error::SerdeMissingField { field, .. } => {
            about_value(format!("the key `{field}` is missing"))
        }
        Error::InvalidScalar { ty, .. } => about_value(format!("expected {}", scalar(ty))),
        Error::Unexpected { expected, .. } => about_value(format!("expected {}", shape(expected))),
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("the key `{key}` is given twice")
        }
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => too_deep(),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => format!(
            "its aliases expand beyond the limit of {} values or {} MiB",
            limits::ALIASED_VALUES,
            limits::ALIASED_BYTES >> 20
        ),
        Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => too_deep(),
        // The parser points at the value before the tab.
        Error::ExternalMessage { msg, .. } if msg.ends_with("found a tab") => {
            "the line after this value is indented with a tab, and YAML allows only spaces".into()
        }
        Error::ExternalMessage { .. } => UserMessageFormatter.format_message(error).into(),
        _ => about_value(UserMessageFormatter.format_message(error).into()),
    };
    InputError::new(file, line, message)
}

fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None if known.is_empty() => format!("unknown {what} `{word}`; none is expected here"),
        None => format!(
            "unknown {what} `{word}`; expected one of {}",
            known.join(", ")
        ),
    }
}

fn scalar(rust_type: &str) -> &str {
    match rust_type {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, not below 0",
        "i8" | "i16" | "i32" | "i64" | "isize" => "a whole number",
        "f32" | "f64" | "floating point" => "a number",
        "bool" | "boolean" => "true or false",
        other => other,
    }
}

fn shape(event: &str) -> &str {
    match event {
        "mapping start" => "keys and values",
        "sequence start" => "a list",
        "string scalar" | "scalar" => "a single value",
        other => other,
    }
}
