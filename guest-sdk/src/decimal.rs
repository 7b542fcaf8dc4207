use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Mul, Neg, Sub};
use std::str::FromStr;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

/// Every number of this many digits fits an `i64`.
const MAX_SMALL_DIGITS: usize = 18;
/// Every decimal of this many digits survives a trip through `f64`.
const MAX_FLOAT_DIGITS: usize = 15;
/// Covers `float8`, and stops `1e999999999` from becoming a billion digits in a sum.
const MAX_EXPONENT: u32 = 1000;

/// An exact decimal of any size, for `numeric` columns and for limits on them.
///
/// As a setting it is an integer, a float of up to 15 digits, or a string of any length. It
/// serializes as a string. `NaN` and `Infinity` are not decimals, and reading them is an error.
///
/// ```
/// use pgwitness_sdk::Decimal;
///
/// let sum = "0.10".parse::<Decimal>()? + "0.2".parse::<Decimal>()?;
/// assert_eq!(sum, "0.3".parse()?);
/// assert_eq!(sum.to_string(), "0.30");
/// assert!("9007199254740993.01".parse::<Decimal>()? > Decimal::from(9007199254740993_i64));
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone)]
pub struct Decimal(Digits);

#[derive(Clone)]
enum Digits {
    /// `units / 10^scale`. Ordinary amounts are read and compared without allocating.
    Small {
        units: i64,
        scale: u32,
    },
    Big(BigDecimal),
}

impl Decimal {
    /// The distance from zero.
    pub fn abs(&self) -> Self {
        Self(Digits::Big(self.big().abs()))
    }

    fn big(&self) -> Cow<'_, BigDecimal> {
        match &self.0 {
            Digits::Small { units, scale } => {
                Cow::Owned(BigDecimal::new((*units).into(), (*scale).into()))
            }
            Digits::Big(big) => Cow::Borrowed(big),
        }
    }

    /// A sum or difference without allocating, if both numbers and the result are small.
    #[inline]
    fn combine_small(&self, other: &Self, combine: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let (
            Digits::Small { units: a, scale: a_scale },
            Digits::Small { units: b, scale: b_scale },
        ) = (&self.0, &other.0)
        else {
            return None;
        };
        // `BigDecimal` has rules of its own for the scale beside a zero.
        if a_scale != b_scale && (*a == 0 || *b == 0) {
            return None;
        }
        let scale = *a_scale.max(b_scale);
        let a = a.checked_mul(10_i64.pow(scale - a_scale))?;
        let b = b.checked_mul(10_i64.pow(scale - b_scale))?;
        Some(Self(Digits::Small { units: combine(a, b)?, scale }))
    }

    #[inline]
    fn parse_small(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if digits.len() > MAX_SMALL_DIGITS || matches!(digits, "" | ".") {
            return None;
        }
        let (mut units, mut scale) = (0, None);
        for (index, byte) in digits.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some((digits.len() - index - 1) as u32),
                _ => return None,
            }
        }
        let units = if digits.len() < text.len() { -units } else { units };
        Some(Self(Digits::Small { units, scale: scale.unwrap_or(0) }))
    }

    fn parse_big(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let digits = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        if exponent.parse::<i32>().ok()?.unsigned_abs() > MAX_EXPONENT
            || !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        {
            return None;
        }
        text.parse().ok().map(|big| Self(Digits::Big(big)))
    }
}

impl FromStr for Decimal {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        Self::parse_small(text)
            .or_else(|| Self::parse_big(text))
            .ok_or_else(|| Error::new("expected a finite number such as 12.50"))
    }
}

impl Default for Decimal {
    fn default() -> Self {
        Self::from(0)
    }
}

impl From<i32> for Decimal {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<i64> for Decimal {
    fn from(units: i64) -> Self {
        Self(Digits::Small { units, scale: 0 })
    }
}

impl From<u64> for Decimal {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or_else(|_| Self(Digits::Big(number.into())), Self::from)
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (
            Digits::Small { units: a, scale: a_scale },
            Digits::Small { units: b, scale: b_scale },
        ) = (&self.0, &other.0)
            && let Some(a) = a.checked_mul(10_i64.pow(b_scale.saturating_sub(*a_scale)))
            && let Some(b) = b.checked_mul(10_i64.pow(a_scale.saturating_sub(*b_scale)))
        {
            return a.cmp(&b);
        }
        self.big().cmp(&other.big())
    }
}

impl PartialOrd for Decimal {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

macro_rules! arithmetic {
    ($($operator:ident $method:ident $small:expr,)*) => {$(
        impl $operator for &Decimal {
            type Output = Decimal;

            fn $method(self, other: Self) -> Decimal {
                $small(self, other).unwrap_or_else(|| {
                    Decimal(Digits::Big(self.big().as_ref().$method(other.big().as_ref())))
                })
            }
        }

        impl $operator for Decimal {
            type Output = Decimal;

            fn $method(self, other: Self) -> Decimal {
                (&self).$method(&other)
            }
        }
    )*};
}

arithmetic! {
    Add add |a, b| Decimal::combine_small(a, b, i64::checked_add),
    Sub sub |a, b| Decimal::combine_small(a, b, i64::checked_sub),
    Mul mul |_, _| None,
}

impl Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        if let Digits::Small { units, scale } = self.0
            && let Some(units) = units.checked_neg()
        {
            return Self(Digits::Small { units, scale });
        }
        Self(Digits::Big(-self.big().into_owned()))
    }
}

impl Sum for Decimal {
    fn sum<I: Iterator<Item = Self>>(numbers: I) -> Self {
        numbers.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.big().write_plain_string(f)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DecimalVisitor)
    }
}

struct DecimalVisitor;

impl de::Visitor<'_> for DecimalVisitor {
    type Value = Decimal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number such as 12.50 or \"12.50\"")
    }

    fn visit_i64<E>(self, number: i64) -> Result<Decimal, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Decimal, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Decimal, E> {
        let text = number.to_string();
        let digits = text.bytes().filter(u8::is_ascii_digit).skip_while(|digit| *digit == b'0');
        if digits.count() > MAX_FLOAT_DIGITS {
            return Err(E::custom("a number this long loses digits as a float: put it in quotes"));
        }
        self.visit_str(&text)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Decimal, E> {
        text.parse().map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn order_and_text_are_exact_across_both_forms() {
        let ascending = [
            "-100000000000000000000.5",
            "-0.5",
            "0",
            "0.0000000000000001",
            "0.10",
            "999999999999999999",
            "999999999999999999.000000000000000001",
        ];
        for (i, a) in ascending.iter().enumerate() {
            let left: Decimal = a.parse().unwrap();
            assert_eq!(left.to_string(), *a);
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(left.cmp(&b.parse().unwrap()), i.cmp(&j), "{a} against {b}");
            }
        }
    }

    #[test]
    fn small_arithmetic_agrees_with_big_to_the_digit() {
        let texts =
            ["0", "0.00", "-0.5", "0.50", "12.345", ".00000000000000001", "999999999999999999"];
        let mut numbers = texts.map(|text| text.parse::<Decimal>().unwrap()).to_vec();
        numbers.extend([i64::MIN, i64::MAX].map(Decimal::from));
        for a in &numbers {
            assert_eq!((-a.clone()).to_string(), (-a.big().into_owned()).to_plain_string());
            for b in &numbers {
                assert_eq!((a + b).to_string(), (&*a.big() + &*b.big()).to_plain_string());
                assert_eq!((a - b).to_string(), (&*a.big() - &*b.big()).to_plain_string());
            }
        }
    }

    #[test]
    fn only_finite_numbers_parse() {
        for text in ["", "-", ".", "1.2.3", "1_000", "1.-5", "NaN", "Infinity", "1e999999999", "$5"]
        {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
        assert_eq!("1.5e+03".parse(), Ok(Decimal::from(1500)));
    }

    #[test]
    fn settings_may_be_integers_short_floats_or_strings() {
        let numbers: Vec<Decimal> =
            serde_json::from_str(r#"[5, 0.1, "1.000000000000000001"]"#).unwrap();
        assert_eq!(numbers.into_iter().sum::<Decimal>().to_string(), "6.100000000000000001");
        let error = serde_json::from_str::<Decimal>("100000000000000000001").unwrap_err();
        assert!(error.to_string().contains("put it in quotes"));
    }
}
