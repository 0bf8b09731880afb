//! Durations written as Go writes them.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A duration that reads and writes as `90s`, `1h30m` or `250ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(pub Duration);

/// Long enough for any test, and short enough that sums of durations stay within the calendar.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

impl GoDuration {
    pub const ZERO: Self = Self(Duration::ZERO);

    pub const fn secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<GoDuration> for Duration {
    fn from(duration: GoDuration) -> Self {
        duration.0
    }
}

impl From<Duration> for GoDuration {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = plimsoll_model::GoDuration::parse_signed(text).ok();
        match parsed.and_then(|signed| Duration::try_from(signed).ok()) {
            Some(duration) if duration <= LONGEST => Ok(Self(duration)),
            Some(_) => Err(format!("`{text}` is longer than ten years")),
            None => Err(format!("`{text}` is not a duration such as 90s or 1h30m")),
        }
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_zero() {
            return f.write_str("0s");
        }
        let (seconds, nanos) = (self.0.as_secs(), u64::from(self.0.subsec_nanos()));
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (nanos / 1_000_000, "ms"),
            (nanos % 1_000_000, "ns"),
        ];
        parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = crate::spec::Text::deserialize(deserializer)?;
        text.0.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_it_writes() {
        for text in ["0s", "45s", "1h30m", "2m5s250ms", "72h"] {
            assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn reads_what_a_flag_does() {
        for text in ["90s", "1m 30s", "30s1m", ".025h", "PT90S"] {
            assert_eq!(text.parse(), Ok(GoDuration::secs(90)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_usable_duration() {
        for text in ["", "5", "-1s", "soon", "9999999h"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
