//! Kubernetes quantities, exact to a thousandth.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, Mul, Sub},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An amount of a resource in thousandths, the precision that the API server keeps. Finer values
/// round up as they do there. Arithmetic saturates, at about 8 PiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Quantity(i64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 500m, 2, 1.5Gi or 1e3")]
pub struct BadQuantity(String);

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn from_units(units: i64) -> Self {
        Self(units.saturating_mul(1000))
    }

    pub const fn from_mebibytes(mebibytes: i64) -> Self {
        Self::from_units(mebibytes.saturating_mul(1 << 20))
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Whole units, rounded up: how the scheduler counts everything but CPU.
    pub const fn units(self) -> i64 {
        self.0 / 1000 + (self.0 % 1000 > 0) as i64
    }

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// This amount as a share of `whole`, or 0 of nothing.
    pub fn share_of(self, whole: Self) -> f64 {
        if whole.0 <= 0 {
            0.0
        } else {
            self.0 as f64 / whole.0 as f64
        }
    }
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, u32)> {
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, 10 * (index as u32 + 1)));
    }
    let exponent = match suffix {
        "n" => -9,
        "u" => -6,
        "m" => -3,
        "" => 0,
        "k" => 3,
        "M" => 6,
        "G" => 9,
        "T" => 12,
        "P" => 15,
        "E" => 18,
        _ => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    Some((exponent, 0))
}

/// `digits × 10^tens × 2^twos`, rounded up. It works on decimal digits so that no length overflows.
fn scaled(digits: impl DoubleEndedIterator<Item = u8>, tens: i64, twos: u32) -> i64 {
    let mut lowest_first = smallvec::SmallVec::<[u8; 48]>::new();
    let mut carry = 0u128;
    for digit in digits.rev() {
        carry += u128::from(digit - b'0') << twos;
        lowest_first.push((carry % 10) as u8);
        carry /= 10;
    }
    while carry > 0 {
        lowest_first.push((carry % 10) as u8);
        carry /= 10;
    }
    let cut = usize::try_from(-tens).unwrap_or(0).min(lowest_first.len());
    let (fraction, whole) = lowest_first.split_at(cut);
    whole
        .iter()
        .rfold(0i64, |sum, digit| {
            sum.saturating_mul(10).saturating_add((*digit).into())
        })
        .saturating_mul(10i64.saturating_pow(tens.clamp(0, 19) as u32))
        .saturating_add(fraction.iter().any(|digit| *digit > 0).into())
}

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let bad = || BadQuantity(text.chars().take(64).collect());
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let number_ends = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(number_ends.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(bad());
        }
        let (tens, twos) = scale(suffix).ok_or_else(bad)?;
        let tens = tens + 3 - fraction.len() as i64;
        let millis = scaled(whole.bytes().chain(fraction.bytes()), tens, twos);
        Ok(Self(if text.starts_with('-') {
            -millis
        } else {
            millis
        }))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return f.pad(&format!("{}m", self.0));
        }
        let (mut units, mut suffix) = (self.0 / 1000, "");
        for larger in BINARY_SUFFIXES {
            if units == 0 || units % 1024 != 0 {
                break;
            }
            (units, suffix) = (units / 1024, larger);
        }
        f.pad(&format!("{units}{suffix}"))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Takes a string or, as manifests often have it, a bare number.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Spelling;
        impl de::Visitor<'_> for Spelling {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.trim().parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, units: i64) -> Result<Quantity, E> {
                Ok(Quantity::from_units(units))
            }

            fn visit_u64<E: de::Error>(self, units: u64) -> Result<Quantity, E> {
                self.visit_i64(units.try_into().unwrap_or(i64::MAX))
            }

            fn visit_f64<E: de::Error>(self, units: f64) -> Result<Quantity, E> {
                self.visit_str(&units.to_string())
            }
        }
        deserializer.deserialize_any(Spelling)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_spelling_is_exact() {
        for (text, millis) in [
            ("1", 1000),
            ("0.1", 100),
            (".5", 500),
            ("5.", 5000),
            ("+250m", 250),
            ("-1k", -1_000_000),
            ("1.5Gi", 1_610_612_736_000),
            ("0.1Ki", 102_400),
            ("129e6", 129_000_000_000),
            ("12E-1", 1200),
            ("1n", 1),
            ("1001u", 2),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("9007199254740993m", 9_007_199_254_740_993),
            ("1E", i64::MAX),
            ("8Ei", i64::MAX),
        ] {
            assert_eq!(text.parse(), Ok(Quantity(millis)), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "", "Gi", "1.2.3", "1K", "1gi", "1 Gi", "1e", "1e1.5", "--1", ".",
        ] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn printing_loses_nothing(millis in -i64::MAX..i64::MAX, shift in 0..40u32) {
            for quantity in [Quantity(millis), Quantity::from_units((millis % 4096) << shift)] {
                prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
        }
    }
}
