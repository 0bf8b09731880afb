//! Small pieces of prose and layout.

use std::fmt::{self, Display};

use plimsoll_model::{Quantity, keys};

/// Writes one line, after a blank one if it starts with a line break. The names in it stay on it.
macro_rules! say {
    ($f:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        let (blank, line) = text.split_at(usize::from(text.starts_with('\n')));
        writeln!($f, "{blank}{}", plimsoll_model::Printable(line))
    }};
}

/// To the cent, or to a tenth of one below a dollar, where that tells machines apart.
pub(crate) fn dollars(amount: f64) -> String {
    let exact = format!("{amount:.3}");
    match amount < 1.0 && !exact.ends_with('0') {
        true => format!("${exact}"),
        false => format!("${amount:.2}"),
    }
}

/// Columns as wide as their cells. That of the `names` is aligned left, and the others right.
pub(crate) fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    names: usize,
    rows: &[[String; N]],
) -> fmt::Result {
    let rows: Vec<_> = (rows.iter())
        .map(|row| {
            row.each_ref()
                .map(|cell| plimsoll_model::Printable(cell).to_string())
        })
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    for row in &rows {
        let cells = row.iter().zip(widths).enumerate();
        let cells = cells.map(|(column, (cell, width))| match column == names {
            true => format!("{cell:<width$}"),
            false => format!("{cell:>width$}"),
        });
        writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
    }
    Ok(())
}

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
        say!(f, "  {:<8}{value}", format!("{name}:"))
    })
}
