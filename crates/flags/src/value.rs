//! Flag values in Go's syntax.

use std::{ops::RangeInclusive, path::PathBuf, time::Duration};

use plimsoll_model::{GoDuration, Name};

use crate::{LogFormat, LogSeverity};

/// Why a value was refused.
pub(crate) type Checked<T = ()> = Result<T, String>;

/// How a flag's value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Int,
    Float,
    Duration,
    Severity,
    Text,
    /// Every use adds one value.
    Repeated,
    /// Every use adds the values between its commas.
    List,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Duration => "duration",
            Self::Severity => "severity",
            Self::Text => "string",
            Self::Repeated => "repeated",
            Self::List => "list",
        }
    }

    /// A form in which two spellings of one value are equal.
    pub(crate) fn canonical(self, text: &str) -> Checked<String> {
        Ok(match self {
            Self::Bool => bool::read(text)?.to_string(),
            Self::Int => i64::read(text)?.to_string(),
            Self::Float => f64::read(text)?.to_string(),
            Self::Duration => format!("{:?}", Duration::read(text)?),
            Self::Severity => format!("{:?}", LogSeverity::read(text)?),
            Self::Text | Self::Repeated | Self::List => text.into(),
        })
    }
}

/// A type that a flag's text can be read as.
pub(crate) trait Read: Sized {
    fn read(text: &str) -> Checked<Self>;
}

pub(crate) fn set<T: Read>(field: &mut T, text: &str) -> Checked {
    *field = T::read(text)?;
    Ok(())
}

pub(crate) fn push<T: Read>(field: &mut Vec<T>, text: &str) -> Checked {
    field.push(T::read(text)?);
    Ok(())
}

/// Sets a period that something is repeated at, or divided by.
pub(crate) fn set_positive(field: &mut Duration, text: &str) -> Checked {
    set(field, text)?;
    if *field < Duration::from_millis(1) {
        return Err("it must be 1ms or more".into());
    }
    Ok(())
}

impl Read for bool {
    fn read(text: &str) -> Checked<Self> {
        match text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
            _ => Err("expected true or false".into()),
        }
    }
}

impl Read for i64 {
    fn read(text: &str) -> Checked<Self> {
        let unsigned = text
            .strip_prefix(['+', '-'])
            .unwrap_or(text)
            .to_ascii_lowercase();
        let (radix, digits) = [(16, "0x"), (2, "0b"), (8, "0o"), (8, "0")]
            .into_iter()
            .find_map(|(radix, prefix)| Some((radix, unsigned.strip_prefix(prefix)?)))
            .filter(|(_, digits)| !digits.is_empty())
            .unwrap_or((10, &unsigned));
        let well_formed = !unsigned.split('_').any(str::is_empty) && !digits.contains(['+', '-']);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Self::from_str_radix(&digits.replace('_', ""), radix)
            .ok()
            .filter(|_| well_formed)
            .map(|magnitude| sign * magnitude)
            .ok_or_else(|| "expected a whole number".into())
    }
}

macro_rules! read_narrower {
    ($($int:ty),*) => {$(
        impl Read for $int {
            fn read(text: &str) -> Checked<Self> {
                i64::read(text)?
                    .try_into()
                    .map_err(|_| format!("expected a number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}
read_narrower!(i32, u32, u64, usize);

impl Read for f64 {
    fn read(text: &str) -> Checked<Self> {
        text.parse()
            .ok()
            .filter(|number: &Self| number.is_finite())
            .ok_or_else(|| "expected a number".into())
    }
}

impl Read for Duration {
    fn read(text: &str) -> Checked<Self> {
        match text.parse::<GoDuration>() {
            Ok(duration) => Ok(duration.0),
            Err(_) => Err("expected a duration such as 90s, 10m or 1.5h".into()),
        }
    }
}

impl Read for String {
    fn read(text: &str) -> Checked<Self> {
        Ok(text.into())
    }
}

impl Read for Name {
    fn read(text: &str) -> Checked<Self> {
        Ok(text.into())
    }
}

impl Read for PathBuf {
    fn read(text: &str) -> Checked<Self> {
        Ok(text.into())
    }
}

/// Empty text is no value.
impl<T: Read> Read for Option<T> {
    fn read(text: &str) -> Checked<Self> {
        (!text.is_empty()).then(|| T::read(text)).transpose()
    }
}

impl Read for RangeInclusive<u64> {
    fn read(text: &str) -> Checked<Self> {
        let bounds = text
            .split_once(':')
            .and_then(|(min, max)| Some((min.parse().ok()?, max.parse().ok()?)));
        match bounds {
            Some((min, max)) if min <= max => Ok(min..=max),
            Some(_) => Err("the minimum is above the maximum".into()),
            None => Err("expected MIN:MAX".into()),
        }
    }
}

impl Read for plimsoll_planner::GpuLimit {
    fn read(text: &str) -> Checked<Self> {
        let limit = (text
            .split_once(':')
            .filter(|(gpu_type, _)| !gpu_type.is_empty()))
        .ok_or_else(|| format!("{text:?} is not TYPE:MIN:MAX, such as nvidia-a10g:0:16"))?;
        Ok(Self::new(limit.0.into(), Read::read(limit.1)?))
    }
}

impl Read for LogSeverity {
    fn read(text: &str) -> Checked<Self> {
        match text.to_ascii_lowercase().as_str() {
            "info" | "0" => Ok(Self::Info),
            "warning" | "1" => Ok(Self::Warning),
            "error" | "2" => Ok(Self::Error),
            "fatal" | "3" => Ok(Self::Fatal),
            _ => Err("expected info, warning, error or fatal".into()),
        }
    }
}

impl Read for LogFormat {
    fn read(text: &str) -> Checked<Self> {
        match text {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("expected text or json".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_read_as_in_go() {
        for (text, number) in [
            ("0", 0),
            ("-10", -10),
            ("+7", 7),
            ("010", 8),
            ("0x1F", 31),
            ("0b11", 3),
            ("1_000", 1000),
        ] {
            assert_eq!(i64::read(text), Ok(number), "{text}");
        }
        for text in [
            "",
            "-",
            "--1",
            "0x",
            "0x-1",
            "09",
            "1.0",
            "_1",
            "1__0",
            " 1",
            "9223372036854775808",
        ] {
            assert!(i64::read(text).is_err(), "{text}");
        }
    }
}
