//! The size that a write would give a group, or why it may not be made.

use std::ops::RangeInclusive;

use plimsoll_model::{Growth, WriteError};

/// `desired` is from a fresh read.
pub fn raised(
    desired: u32,
    growth: &Growth,
    bounds: RangeInclusive<u32>,
) -> Result<u32, WriteError> {
    let (to, max) = (desired.saturating_add(growth.units), *bounds.end());
    if desired > growth.from {
        Err(WriteError::Stale)
    } else if to > max {
        Err(WriteError::Refused(format!(
            "{to} is above the maximum of {max}"
        )))
    } else {
        Ok(to)
    }
}

/// `desired` is from a fresh read.
pub fn lowered(desired: u32, by: u32, bounds: RangeInclusive<u32>) -> Result<u32, WriteError> {
    let min = *bounds.start();
    (desired.checked_sub(by).filter(|to| *to >= min))
        .ok_or_else(|| WriteError::Refused(format!("that would go below the minimum of {min}")))
}
