//! Conversions to and from `decimal`.

use cel::common::functions::Function;
use cel::common::types::{CelDouble, CelInt, CelString, CelUInt, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use super::number::{DECIMAL_TYPE, Exact, as_double};
use super::{Outcome, not_a_number};

const FROM_DECIMAL: [(&str, Function); 4] = [
    ("int", |args| convert("int", &*args[0], to_int)),
    ("uint", |args| convert("uint", &*args[0], to_uint)),
    ("double", |args| convert("double", &*args[0], to_double)),
    ("string", |args| convert("string", &*args[0], to_string)),
];

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_type(DECIMAL_TYPE.to_owned())?;
    for (name, function) in FROM_DECIMAL {
        let id = format!("decimal_to_{name}");
        env.add_overload(name, &id, vec![DECIMAL_TYPE.to_owned()], function)?;
    }
    env.add_overload("decimal", "to_decimal", vec![DYN_TYPE], |args| {
        to_decimal(&*args[0]).map(CowVal::owned).ok_or_else(|| not_a_number("decimal"))
    })
}

/// Lets a double's infinity print as the column shows it, and not as Rust's `inf`.
pub fn as_printable<'b, 'v>(value: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
    match as_double(&*value) {
        Some(double) if double.is_infinite() => CowVal::owned(Exact::NonFinite(double)),
        _ => value,
    }
}

fn to_decimal(value: &dyn Val) -> Option<Exact> {
    match value.downcast_ref::<CelString>() {
        Some(text) => text.inner().parse().ok(),
        None => Exact::of(value),
    }
}

fn convert<'b, 'v, Target: Val + 'v>(
    function: &str,
    value: &dyn Val,
    conversion: fn(&Exact) -> Option<Target>,
) -> Outcome<CowVal<'b, 'v>> {
    let number = value.downcast_ref::<Exact>().ok_or_else(|| not_a_number(function))?;
    let out_of_range = || ExecutionError::function_error(function, "the number is out of range");
    conversion(number).map(CowVal::owned).ok_or_else(out_of_range)
}

fn to_int(number: &Exact) -> Option<CelInt> {
    number.truncated::<i64>().map(CelInt::from)
}

/// As for a double, anything below zero is out of range, even if it would round to zero.
fn to_uint(number: &Exact) -> Option<CelUInt> {
    number.truncated::<u64>().map(CelUInt::from)
}

fn to_double(number: &Exact) -> Option<CelDouble> {
    let double = number.to_double();
    let has_overflowed = matches!(number, Exact::Finite(_)) && double.is_infinite();
    (!has_overflowed).then(|| CelDouble::from(double))
}

fn to_string(number: &Exact) -> Option<CelString<'static>> {
    Some(CelString::from(number.to_string()))
}
