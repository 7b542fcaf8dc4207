//! What conditions use in place of the `cel` crate's operators, to be exact and deterministic.
//!
//! The crate asks the left operand to carry out an operator, and its own values know nothing of
//! decimals: `[100] == [new.amount]` would be quietly false. Its maps are hash maps, whose order
//! varies by instance, so nothing here lets it iterate over one or print one in an error.

mod arithmetic;
mod comparison;
mod conversion;
mod keys;
mod number;
mod time;

use std::cmp::Ordering;

use cel::common::ast::operators;
use cel::common::functions::Function;
use cel::common::types::{CelBool, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use arithmetic::{Operator, calculate, negate};
use comparison::{equal, is_in, is_ordered};
pub use number::Exact;
pub use time::{Time, parse_duration};

type Outcome<T> = Result<T, ExecutionError>;

/// Wraps a map literal's key or an index.
pub const AS_KEY: &str = "@as_key";
/// Wraps the list or map that a macro visits.
pub const IN_ORDER: &str = "@in_order";
/// Wraps the argument of `string`.
pub const AS_PRINTABLE: &str = "@as_printable";

const WRAPPERS: [(&str, Function); 3] = [
    (AS_KEY, |mut args| keys::as_key(args.remove(0))),
    (IN_ORDER, |mut args| Ok(keys::in_order(args.remove(0)))),
    (AS_PRINTABLE, |mut args| Ok(conversion::as_printable(args.remove(0)))),
];

const BINARY_OPERATORS: [(&str, Function); 12] = [
    (operators::EQUALS, |args| equal(&*args[0], &*args[1]).map(boolean)),
    (operators::NOT_EQUALS, |args| equal(&*args[0], &*args[1]).map(|equal| boolean(!equal))),
    (operators::LESS, |args| order(&args, Ordering::is_lt)),
    (operators::LESS_EQUALS, |args| order(&args, Ordering::is_le)),
    (operators::GREATER, |args| order(&args, Ordering::is_gt)),
    (operators::GREATER_EQUALS, |args| order(&args, Ordering::is_ge)),
    (operators::IN, |args| is_in(&*args[0], &*args[1]).map(boolean)),
    (operators::ADD, |args| calculate(Operator::Add, &*args[0], &*args[1])),
    (operators::SUBSTRACT, |args| calculate(Operator::Subtract, &*args[0], &*args[1])),
    (operators::MULTIPLY, |args| calculate(Operator::Multiply, &*args[0], &*args[1])),
    (operators::DIVIDE, |args| calculate(Operator::Divide, &*args[0], &*args[1])),
    (operators::MODULO, |args| calculate(Operator::Remainder, &*args[0], &*args[1])),
];

/// The function to call in place of an operator, if it has an exact form.
pub fn replacement(operator: &str) -> Option<String> {
    let is_replaced =
        operator == operators::NEGATE || BINARY_OPERATORS.iter().any(|(name, _)| *name == operator);
    is_replaced.then(|| exact_name(operator))
}

fn exact_name(operator: &str) -> String {
    format!("@exact{operator}")
}

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    for (operator, function) in BINARY_OPERATORS {
        env.add_overload(&exact_name(operator), operator, vec![DYN_TYPE, DYN_TYPE], function)?;
    }
    env.add_overload(&exact_name(operators::NEGATE), "negate", vec![DYN_TYPE], |args| {
        negate(&*args[0])
    })?;
    for (name, function) in WRAPPERS {
        env.add_overload(name, name, vec![DYN_TYPE], function)?;
    }
    time::install(env)?;
    conversion::install(env)
}

fn order<'b, 'v>(args: &[CowVal], holds: fn(Ordering) -> bool) -> Outcome<CowVal<'b, 'v>> {
    is_ordered(&*args[0], &*args[1], holds).map(boolean)
}

fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::Borrowed(if value { &CelBool::TRUE } else { &CelBool::FALSE })
}

/// Names only the types: a value could be a map, which prints in no fixed order.
fn mismatch(operator: &str, left: &dyn Val, right: &dyn Val) -> ExecutionError {
    let types = [left, right].map(|operand| operand.get_type().name().to_owned());
    ExecutionError::no_such_overload(operator, types.into())
}

fn not_a_number(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "expected a number")
}
