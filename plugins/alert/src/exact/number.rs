//! The CEL type `decimal`, which holds any value of a `numeric` column.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use cel::common::types::{CelDouble, CelInt, CelUInt, Kind, Type};
use cel::common::value::{StaticVal, Val};
use pgwitness_sdk::{Decimal, Error};

pub static DECIMAL_TYPE: Type = Type::simple_type(Kind::Opaque, "decimal");

#[derive(Clone, Debug, PartialEq)]
pub enum Exact {
    Finite(Decimal),
    /// An infinity or NaN, which compares and computes as a double does.
    NonFinite(f64),
}

pub fn is_number(value: &dyn Val) -> bool {
    matches!(value.get_type().kind(), Kind::Int | Kind::UInt | Kind::Double) || is_decimal(value)
}

pub fn is_decimal(value: &dyn Val) -> bool {
    value.downcast_ref::<Exact>().is_some()
}

pub fn as_double(value: &dyn Val) -> Option<f64> {
    value.downcast_ref::<CelDouble>().map(|double| *double.inner())
}

impl Exact {
    /// A number of any type as a decimal.
    pub fn of(value: &dyn Val) -> Option<Self> {
        match value.get_type().kind() {
            Kind::Int => Some(Self::Finite((*value.downcast_ref::<CelInt>()?.inner()).into())),
            Kind::UInt => Some(Self::Finite((*value.downcast_ref::<CelUInt>()?.inner()).into())),
            Kind::Double => as_double(value).map(Self::from),
            _ => value.downcast_ref::<Self>().cloned(),
        }
    }

    /// The nearest double, which is an infinity beyond the range of doubles.
    pub fn to_double(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Rounded toward zero, if that fits the integer type.
    pub fn truncated<Integer: FromStr>(&self) -> Option<Integer> {
        self.to_string().split('.').next()?.parse().ok()
    }

    pub fn is_whole(&self) -> bool {
        match self {
            Self::Finite(number) => number
                .to_string()
                .split_once('.')
                .is_none_or(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0')),
            Self::NonFinite(_) => false,
        }
    }

    /// A double that acts as this does beside an infinity or NaN, where only the sign matters.
    /// The nearest double would not, as it can overflow or vanish.
    pub fn stand_in(&self) -> f64 {
        match self {
            Self::NonFinite(double) => *double,
            Self::Finite(number) => match number.cmp(&Decimal::default()) {
                Ordering::Less => -1.0,
                Ordering::Equal => 0.0,
                Ordering::Greater => 1.0,
            },
        }
    }
}

/// A double counts as its shortest decimal form, so the literal `0.1` is exactly a tenth.
impl From<f64> for Exact {
    fn from(double: f64) -> Self {
        double.to_string().parse().map_or(Self::NonFinite(double), Self::Finite)
    }
}

impl FromStr for Exact {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "NaN" => Ok(Self::NonFinite(f64::NAN)),
            "Infinity" => Ok(Self::NonFinite(f64::INFINITY)),
            "-Infinity" => Ok(Self::NonFinite(f64::NEG_INFINITY)),
            _ => text.parse().map(Self::Finite),
        }
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finite(number) => number.fmt(f),
            Self::NonFinite(f64::INFINITY) => f.write_str("Infinity"),
            Self::NonFinite(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Self::NonFinite(_) => f.write_str("NaN"),
        }
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Finite(left), Self::Finite(right)) => Some(left.cmp(right)),
            _ => self.stand_in().partial_cmp(&other.stand_in()),
        }
    }
}

impl Val for Exact {
    fn get_type(&self) -> &Type {
        &DECIMAL_TYPE
    }

    fn cel_type() -> &'static Type {
        &DECIMAL_TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        Self::of(other).is_some_and(|other| *self == other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Exact {}
