//! Exact decimals in CEL, which has only 64-bit numbers of its own.
//!
//! CEL asks the left operand to carry out an operator, and its own numbers know nothing of
//! decimals: `100 == new.amount` would be quietly false. So conditions call these operators.

use std::any::Any;
use std::cmp::Ordering;

use cel::common::ast::operators;
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelDouble, CelInt, CelString, CelUInt, DYN_TYPE, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use pgwitness_sdk::Decimal;

type Outcome<T> = Result<T, ExecutionError>;

static DECIMAL_TYPE: Type = Type::simple_type(Kind::Opaque, "decimal");

#[derive(Clone, Debug)]
pub struct Exact(pub Decimal);

impl Val for Exact {
    fn get_type(&self) -> &Type {
        &DECIMAL_TYPE
    }

    fn cel_type() -> &'static Type {
        &DECIMAL_TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        decimal(other).is_some_and(|other| self.0 == other)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Exact {}

/// An operator on two decimals if either operand is one, and otherwise CEL's own.
macro_rules! arithmetic {
    ($operator:tt, $as_trait:ident, $method:ident) => {
        |args| match (decimals(&*args[0], &*args[1]), args[0].$as_trait()) {
            (Some((left, right)), _) => Ok(CowVal::owned(Exact(left $operator right))),
            (None, Some(left)) => Ok(CowVal::Owned(left.$method(&*args[1])?.into_owned())),
            (None, None) => Err(mismatch(stringify!($operator), &*args[0], &*args[1])),
        }
    };
}

const BINARY_OPERATORS: [(&str, Function); 10] = [
    (operators::EQUALS, |args| equal(&*args[0], &*args[1]).map(boolean)),
    (operators::NOT_EQUALS, |args| equal(&*args[0], &*args[1]).map(|equal| boolean(!equal))),
    (operators::LESS, |args| order(&args, Ordering::is_lt)),
    (operators::LESS_EQUALS, |args| order(&args, Ordering::is_le)),
    (operators::GREATER, |args| order(&args, Ordering::is_gt)),
    (operators::GREATER_EQUALS, |args| order(&args, Ordering::is_ge)),
    (operators::IN, |args| is_in(&*args[0], &*args[1]).map(boolean)),
    (operators::ADD, arithmetic!(+, as_adder, add)),
    (operators::SUBSTRACT, arithmetic!(-, as_subtractor, sub)),
    (operators::MULTIPLY, arithmetic!(*, as_multiplier, mul)),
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
    env.add_overload("decimal", "to_decimal", vec![DYN_TYPE], |args| {
        let parsed = args[0].downcast_ref::<CelString>().and_then(|text| text.inner().parse().ok());
        let number = parsed.or_else(|| decimal(&*args[0]));
        number.map(|number| CowVal::owned(Exact(number))).ok_or_else(|| not_a_number("decimal"))
    })?;
    env.add_overload("string", "decimal_to_string", vec![DECIMAL_TYPE.to_owned()], |args| {
        let number = decimal(&*args[0]).ok_or_else(|| not_a_number("string"))?;
        Ok(CowVal::owned(CelString::from(number.to_string())))
    })?;
    env.add_overload("double", "decimal_to_double", vec![DECIMAL_TYPE.to_owned()], |args| {
        let number = decimal(&*args[0]).and_then(|number| number.to_string().parse::<f64>().ok());
        number
            .map(|number| CowVal::owned(CelDouble::from(number)))
            .ok_or_else(|| not_a_number("double"))
    })
}

/// A double counts as its shortest decimal form, so the literal `0.1` is exactly a tenth.
fn decimal(value: &dyn Val) -> Option<Decimal> {
    match value.get_type().kind() {
        Kind::Int => value.downcast_ref::<CelInt>().map(|int| (*int.inner()).into()),
        Kind::UInt => value.downcast_ref::<CelUInt>().map(|uint| (*uint.inner()).into()),
        Kind::Double => value.downcast_ref::<CelDouble>()?.inner().to_string().parse().ok(),
        _ => value.downcast_ref::<Exact>().map(|exact| exact.0.clone()),
    }
}

/// Both operands as decimals, if they are numbers that CEL could not combine exactly itself.
fn decimals(left: &dyn Val, right: &dyn Val) -> Option<(Decimal, Decimal)> {
    let kinds = (left.get_type().kind(), right.get_type().kind());
    if kinds.0 == kinds.1 && kinds.0 != Kind::Opaque {
        return None;
    }
    decimal(left).zip(decimal(right))
}

/// Unlike CEL's, an error between a string and a number or boolean, which could never be equal.
fn equal(left: &dyn Val, right: &dyn Val) -> Outcome<bool> {
    if let Some((left, right)) = decimals(left, right) {
        return Ok(left == right);
    }
    let is_scalar =
        |kind| matches!(kind, Kind::Int | Kind::UInt | Kind::Double | Kind::Opaque | Kind::Boolean);
    match (left.get_type().kind(), right.get_type().kind()) {
        (Kind::String, other) | (other, Kind::String) if is_scalar(other) => {
            Err(mismatch("==", left, right))
        }
        _ => Ok(left.equals(right)),
    }
}

fn order<'b, 'v>(args: &[CowVal], holds: fn(Ordering) -> bool) -> Outcome<CowVal<'b, 'v>> {
    let (left, right) = (&*args[0], &*args[1]);
    let ordering = match decimals(left, right) {
        Some((left, right)) => Some(left.cmp(&right)),
        None => left.as_comparer().and_then(|left| left.compare(right).ok()),
    };
    ordering
        .map(|ordering| boolean(holds(ordering)))
        .ok_or_else(|| mismatch("a comparison", left, right))
}

fn is_in(item: &dyn Val, collection: &dyn Val) -> Outcome<bool> {
    let mut candidates =
        collection.as_iterable().ok_or_else(|| mismatch("in", item, collection))?.iter();
    let mut outcome = Ok(false);
    while let Some(candidate) = candidates.next() {
        match equal(item, candidate) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

fn negate<'b, 'v>(value: &(dyn Val + 'v)) -> Outcome<CowVal<'b, 'v>> {
    match (value.downcast_ref::<Exact>(), value.as_negator()) {
        (Some(exact), _) => Ok(CowVal::owned(Exact(-exact.0.clone()))),
        (None, Some(number)) => number.negate().map(CowVal::Owned),
        (None, None) => Err(not_a_number("-")),
    }
}

fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::Borrowed(if value { &CelBool::TRUE } else { &CelBool::FALSE })
}

fn mismatch(operator: &str, left: &dyn Val, right: &dyn Val) -> ExecutionError {
    let types = [left, right].map(|operand| operand.get_type().name().to_owned());
    ExecutionError::no_such_overload(operator, types.into())
}

fn not_a_number(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "expected a finite number")
}
