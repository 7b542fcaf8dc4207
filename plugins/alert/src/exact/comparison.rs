//! Equality, order and `in`, with numbers of every type on one line.

use std::cmp::Ordering;

use cel::ExecutionError;
use cel::common::types::{CelList, CelMap, Kind};
use cel::common::value::Val;

use super::number::{Exact, as_double, is_decimal, is_number};
use super::time::{self, is_time};
use super::{Outcome, keys, mismatch};

/// From 2^53 on, a double's shortest decimal form can be a different whole number.
const LARGE_DOUBLE: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Unlike CEL's, an error between a string and a number or boolean. They could never be equal,
/// and a column that is unexpectedly a string, such as a domain, would silence its rule.
pub fn equal(left: &dyn Val, right: &dyn Val) -> Outcome<bool> {
    if is_text_against_scalar(left, right) {
        return Err(mismatch("==", left, right));
    }
    if involves_time(left, right) {
        return time::compare(left, right).map(Ordering::is_eq);
    }
    Ok(is_same(left, right))
}

/// NaN is in no order with anything, so no comparison with it holds. CEL says so only of doubles,
/// and Postgres puts NaN above all else, so an amount that is NaN must not slip under a limit.
pub fn is_ordered(left: &dyn Val, right: &dyn Val, holds: fn(Ordering) -> bool) -> Outcome<bool> {
    if is_number(left) && is_number(right) {
        let is_decimal_nan = |it: &dyn Val| is_decimal(it) && compare_numbers(it, it).is_none();
        if is_decimal_nan(left) || is_decimal_nan(right) {
            return Err(ExecutionError::function_error(
                "a comparison",
                "a numeric NaN has no order",
            ));
        }
        return Ok(compare_numbers(left, right).is_some_and(holds));
    }
    if involves_time(left, right) {
        return time::compare(left, right).map(holds);
    }
    let ordering = left.as_comparer().and_then(|left| left.compare(right).ok());
    ordering.map(holds).ok_or_else(|| mismatch("a comparison", left, right))
}

/// Fails as `equal` does, unless some candidate's type shows that the mix is meant.
pub fn is_in(item: &dyn Val, collection: &dyn Val) -> Outcome<bool> {
    let candidates = if let Some(list) = collection.downcast_ref::<CelList>() {
        list.inner().iter().map(|element| &**element).collect()
    } else if let Some(map) = collection.downcast_ref::<CelMap>() {
        keys::sorted(map)
    } else {
        return Err(mismatch("in", item, collection));
    };
    if candidates.iter().any(|candidate| is_same(item, *candidate)) {
        return Ok(true);
    }
    for candidate in candidates.iter().filter(|candidate| involves_time(item, **candidate)) {
        time::compare(item, *candidate)?;
    }
    if candidates.iter().any(|candidate| is_alike(item, *candidate)) {
        return Ok(false);
    }
    match candidates.iter().find(|candidate| is_text_against_scalar(item, **candidate)) {
        Some(candidate) => Err(mismatch("==", item, *candidate)),
        None => Ok(false),
    }
}

/// A time is simply unequal to null, as any value is.
fn involves_time(left: &dyn Val, right: &dyn Val) -> bool {
    let is_null = |value: &dyn Val| value.get_type().kind() == Kind::NullType;
    (is_time(left) || is_time(right)) && !is_null(left) && !is_null(right)
}

fn is_alike(left: &dyn Val, right: &dyn Val) -> bool {
    left.get_type().kind() == right.get_type().kind() || (is_number(left) && is_number(right))
}

fn is_text_against_scalar(left: &dyn Val, right: &dyn Val) -> bool {
    let is_text = |value: &dyn Val| value.get_type().kind() == Kind::String;
    let is_scalar = |value: &dyn Val| is_number(value) || value.get_type().kind() == Kind::Boolean;
    (is_text(left) && is_scalar(right)) || (is_scalar(left) && is_text(right))
}

/// CEL's equality, in which values of unlike types are unequal.
fn is_same(left: &dyn Val, right: &dyn Val) -> bool {
    if is_number(left) && is_number(right) {
        return compare_numbers(left, right) == Some(Ordering::Equal);
    }
    if involves_time(left, right) {
        return time::compare(left, right).is_ok_and(Ordering::is_eq);
    }
    if let Some(left) = left.downcast_ref::<CelList>()
        && let Some(right) = right.downcast_ref::<CelList>()
    {
        let (left, right) = (left.inner(), right.inner());
        return left.len() == right.len()
            && left.iter().zip(right).all(|(left, right)| is_same(&**left, &**right));
    }
    if let Some(left) = left.downcast_ref::<CelMap>()
        && let Some(right) = right.downcast_ref::<CelMap>()
    {
        return left.len() == right.len()
            && left.inner().iter().all(|(key, value)| has_entry(right, key.inner(), &**value));
    }
    left.equals(right)
}

fn has_entry(map: &CelMap, key: &dyn Val, value: &dyn Val) -> bool {
    let found = map.as_indexer().and_then(|map| map.get(key).ok());
    found.is_some_and(|found| is_same(value, &*found))
}

fn compare_numbers(left: &dyn Val, right: &dyn Val) -> Option<Ordering> {
    match (as_double(left), as_double(right)) {
        (Some(left), Some(right)) => left.partial_cmp(&right),
        (Some(left), None) => compare_with_double(right, left).map(Ordering::reverse),
        (None, Some(right)) => compare_with_double(left, right),
        (None, None) => Exact::of(left)?.partial_cmp(&Exact::of(right)?),
    }
}

/// An integer meets a large double's true value, as CEL requires. A decimal equals that too, and
/// otherwise meets the shortest form, which is how a literal such as `1e23` was meant.
fn compare_with_double(number: &dyn Val, double: f64) -> Option<Ordering> {
    let exact = Exact::of(number)?;
    if double.is_finite() && double.abs() >= LARGE_DOUBLE {
        let true_value: Exact = format!("{double:.0}").parse().ok()?;
        if !is_decimal(number) || exact == true_value {
            return exact.partial_cmp(&true_value);
        }
    }
    exact.partial_cmp(&Exact::from(double))
}
