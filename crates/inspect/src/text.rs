//! Small pieces of prose and layout.

use std::fmt::{self, Display};

use plimsoll_model::{Quantity, keys};

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(crate) fn few<T: Display>(items: &[T]) -> String {
    const SHOWN: usize = 3;
    let shown = joined(items.iter().take(SHOWN));
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub(crate) fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Bytes are rounded down to mebibytes, which people can compare at a glance.
pub(crate) fn amount(resource: &str, quantity: Quantity) -> String {
    match (resource, quantity.units() >> 20) {
        (keys::MEMORY | keys::EPHEMERAL_STORAGE, mebibytes @ 1..) => {
            Quantity::from_mebibytes(mebibytes).to_string()
        }
        _ => quantity.to_string(),
    }
}

/// An indented `name: value` line, if there is a value.
pub(crate) fn field(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    value: Option<impl Display>,
) -> fmt::Result {
    value.map_or(Ok(()), |value| {
        writeln!(f, "  {:<8}{value}", format!("{name}:"))
    })
}
