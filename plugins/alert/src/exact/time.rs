//! The CEL types `timestamp` and `duration`, to the microsecond.
//!
//! A time column is a string in a condition, and is read as a timestamp where it meets one of these.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;

use cel::common::types::{CelString, DYN_TYPE, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use pgwitness_sdk::{Error, Result, Timestamp};

use super::arithmetic::Operator;
use super::{Outcome, mismatch};

static TIMESTAMP_TYPE: Type = Type::simple_type(Kind::Opaque, "timestamp");
static DURATION_TYPE: Type = Type::simple_type(Kind::Opaque, "duration");

const MICROS_PER_SECOND: i64 = 1_000_000;
const UNITS: [(&str, i64); 6] = [
    ("d", 86_400 * MICROS_PER_SECOND),
    ("h", 3600 * MICROS_PER_SECOND),
    ("m", 60 * MICROS_PER_SECOND),
    ("s", MICROS_PER_SECOND),
    ("ms", 1000),
    ("us", 1),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    Timestamp(Timestamp),
    /// In microseconds.
    Duration(i64),
}

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    for time_type in [&TIMESTAMP_TYPE, &DURATION_TYPE] {
        env.add_type(time_type.to_owned())?;
        let id = format!("{}_to_string", time_type.name());
        env.add_overload("string", &id, vec![time_type.to_owned()], |args| {
            Ok(CowVal::owned(CelString::from(operand(&*args[0])?.to_string())))
        })?;
    }
    env.add_overload("timestamp", "to_timestamp", vec![DYN_TYPE], |args| {
        match operand(&*args[0])? {
            Time::Duration(_) => Err(failure("timestamp", "a duration is not a timestamp")),
            timestamp => Ok(CowVal::owned(timestamp)),
        }
    })?;
    env.add_overload("duration", "to_duration", vec![DYN_TYPE], |args| {
        let text = args[0].downcast_ref::<CelString>().map_or("", |text| text.inner());
        parse_duration(text).map(CowVal::owned).map_err(|cause| failure("duration", cause))
    })
}

pub fn is_time(value: &dyn Val) -> bool {
    value.downcast_ref::<Time>().is_some()
}

/// Whether an operator on these two is one on times. Two strings can only be subtracted as such.
pub fn is_time_arithmetic(operator: Operator, left: &dyn Val, right: &dyn Val) -> bool {
    let is_text = |value: &dyn Val| value.get_type().kind() == Kind::String;
    is_time(left)
        || is_time(right)
        || (operator == Operator::Subtract && is_text(left) && is_text(right))
}

pub fn compare(left: &dyn Val, right: &dyn Val) -> Outcome<Ordering> {
    match (operand(left)?, operand(right)?) {
        (Time::Timestamp(left), Time::Timestamp(right)) => Ok(left.cmp(&right)),
        (Time::Duration(left), Time::Duration(right)) => Ok(left.cmp(&right)),
        _ => Err(mismatch("a comparison", left, right)),
    }
}

pub fn calculate(operator: Operator, left: &dyn Val, right: &dyn Val) -> Outcome<Time> {
    use Operator::{Add, Subtract};
    let result = match (operand(left)?, operator, operand(right)?) {
        (Time::Timestamp(at), Add, Time::Duration(by))
        | (Time::Duration(by), Add, Time::Timestamp(at)) => shifted(at, by),
        (Time::Timestamp(at), Subtract, Time::Duration(by)) => {
            by.checked_neg().and_then(|by| shifted(at, by))
        }
        (Time::Timestamp(end), Subtract, Time::Timestamp(start)) => between(start, end),
        (Time::Duration(a), Add, Time::Duration(b)) => a.checked_add(b).map(Time::Duration),
        (Time::Duration(a), Subtract, Time::Duration(b)) => a.checked_sub(b).map(Time::Duration),
        _ => return Err(mismatch(operator.symbol(), left, right)),
    };
    result.ok_or_else(|| failure(operator.symbol(), "the time is out of range"))
}

/// Reads a signed series of numbers with units, such as `1h30m` or `-1.5s`.
pub fn parse_duration(text: &str) -> Result<Time> {
    let unsigned = text.strip_prefix('-');
    let micros = micros_in(unsigned.unwrap_or(text)).ok_or_else(|| {
        Error::new("expected a duration such as \"1h30m\", in d, h, m, s, ms or us")
    })?;
    Ok(Time::Duration(if unsigned.is_some() { -micros } else { micros }))
}

fn micros_in(mut rest: &str) -> Option<i64> {
    let is_numeral = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut total: i64 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|letter| !is_numeral(letter))?);
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let (_, unit_micros) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let micros = digits.checked_mul((*unit_micros).into())?
            / 10_i128.checked_pow(fraction.len() as u32)?;
        total = total.checked_add(micros.try_into().ok()?)?;
        if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}

fn operand(value: &dyn Val) -> Outcome<Time> {
    if let Some(time) = value.downcast_ref::<Time>() {
        return Ok(*time);
    }
    let Some(text) = value.downcast_ref::<CelString>() else {
        return Err(failure("timestamp", format!("{} is not a time", value.get_type().name())));
    };
    text.inner().parse().map(Time::Timestamp).map_err(|cause| failure("timestamp", cause))
}

fn is_infinite(at: Timestamp) -> bool {
    matches!(at.unix_micros(), i64::MIN | i64::MAX)
}

fn shifted(at: Timestamp, by: i64) -> Option<Time> {
    if is_infinite(at) {
        return Some(Time::Timestamp(at));
    }
    let moved = Timestamp::from_unix_micros(at.unix_micros().checked_add(by)?);
    (!is_infinite(moved)).then_some(Time::Timestamp(moved))
}

fn between(start: Timestamp, end: Timestamp) -> Option<Time> {
    if is_infinite(start) || is_infinite(end) {
        return None;
    }
    end.unix_micros().checked_sub(start.unix_micros()).map(Time::Duration)
}

fn failure(function: &str, cause: impl ToString) -> ExecutionError {
    ExecutionError::function_error(function, cause)
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timestamp(at) => at.fmt(f),
            Self::Duration(micros) => {
                let sign = if *micros < 0 { "-" } else { "" };
                let whole = (micros / MICROS_PER_SECOND).abs();
                let seconds = format!("{whole}.{:06}", (micros % MICROS_PER_SECOND).abs());
                write!(f, "{sign}{}s", seconds.trim_end_matches('0').trim_end_matches('.'))
            }
        }
    }
}

impl Val for Time {
    fn get_type(&self) -> &Type {
        match self {
            Self::Timestamp(_) => &TIMESTAMP_TYPE,
            Self::Duration(_) => &DURATION_TYPE,
        }
    }

    fn cel_type() -> &'static Type {
        &TIMESTAMP_TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Time {}
