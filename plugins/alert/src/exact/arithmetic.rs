//! Arithmetic. Two values of one of CEL's types follow CEL's rules. Any other two numbers give a
//! decimal, which every operator accepts in turn.

use bigdecimal::BigDecimal;
use cel::ExecutionError;
use cel::common::value::{CowVal, Val};
use pgwitness_sdk::Decimal;

use super::number::{Exact, as_double, is_decimal};
use super::{Outcome, mismatch, not_a_number, time};

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

pub fn calculate<'b, 'v>(
    operator: Operator,
    left: &(dyn Val + 'v),
    right: &(dyn Val + 'v),
) -> Outcome<CowVal<'b, 'v>> {
    if time::is_time_arithmetic(operator, left, right) {
        return time::calculate(operator, left, right).map(CowVal::owned);
    }
    if left.get_type().kind() == right.get_type().kind() && !is_decimal(left) {
        return on_one_type(operator, left, right);
    }
    let (Some(exact_left), Some(exact_right)) = (Exact::of(left), Exact::of(right)) else {
        return Err(mismatch(operator.symbol(), left, right));
    };
    let has_double = as_double(left).is_some() || as_double(right).is_some();
    if operator == Operator::Divide && has_double && is_double_division(&exact_left, &exact_right) {
        // A decimal has no negative zero, so a divisor that is a double is used as it came.
        let divisor = as_double(right).unwrap_or_else(|| exact_right.to_double());
        return Ok(CowVal::owned(Exact::from(exact_left.to_double() / divisor)));
    }
    let result = match (&exact_left, &exact_right) {
        (Exact::Finite(left), Exact::Finite(right)) => {
            let division_by_zero =
                || ExecutionError::function_error(operator.symbol(), "division by zero");
            Exact::Finite(on_finite(operator, left, right).ok_or_else(division_by_zero)?)
        }
        _ => on_non_finite(operator, &exact_left, &exact_right),
    };
    Ok(CowVal::owned(result))
}

pub fn negate<'b, 'v>(value: &(dyn Val + 'v)) -> Outcome<CowVal<'b, 'v>> {
    match (value.downcast_ref::<Exact>(), value.as_negator()) {
        (Some(Exact::Finite(number)), _) => Ok(CowVal::owned(Exact::Finite(-number.clone()))),
        (Some(Exact::NonFinite(double)), _) => Ok(CowVal::owned(Exact::NonFinite(-double))),
        (None, Some(number)) => number.negate().map(CowVal::Owned),
        (None, None) => Err(not_a_number("-")),
    }
}

fn on_one_type<'b, 'v>(
    operator: Operator,
    left: &(dyn Val + 'v),
    right: &(dyn Val + 'v),
) -> Outcome<CowVal<'b, 'v>> {
    let result = match operator {
        Operator::Add => left.as_adder().map(|left| left.add(right)),
        Operator::Subtract => left.as_subtractor().map(|left| left.sub(right)),
        Operator::Multiply => left.as_multiplier().map(|left| left.mul(right)),
        Operator::Divide => left.as_divider().map(|left| left.div(right)),
        Operator::Remainder => left.as_modder().map(|left| left.modulo(right)),
    };
    let value = result.ok_or_else(|| mismatch(operator.symbol(), left, right))??;
    Ok(CowVal::Owned(value.into_owned()))
}

/// `None` for a division by zero.
fn on_finite(operator: Operator, left: &Decimal, right: &Decimal) -> Option<Decimal> {
    match operator {
        Operator::Add => Some(left + right),
        Operator::Subtract => Some(left - right),
        Operator::Multiply => Some(left * right),
        Operator::Divide => divide(left, right, |left, right| left / right),
        Operator::Remainder => divide(left, right, |left, right| left % right),
    }
}

fn on_non_finite(operator: Operator, left: &Exact, right: &Exact) -> Exact {
    match operator {
        Operator::Add => Exact::from(left.stand_in() + right.stand_in()),
        Operator::Subtract => Exact::from(left.stand_in() - right.stand_in()),
        Operator::Multiply => Exact::from(left.stand_in() * right.stand_in()),
        Operator::Divide => Exact::from(left.stand_in() / right.stand_in()),
        Operator::Remainder if (left.stand_in() % right.stand_in()).is_nan() => {
            Exact::NonFinite(f64::NAN)
        }
        // An infinity goes into a finite number no times, and leaves all of it.
        Operator::Remainder => left.clone(),
    }
}

/// Whether a division that involves a double is best left to doubles: it has no exact answer, and
/// they lose nothing of the operands. Then `x * 2 / 3.0` agrees with `x * 2.0 / 3.0`.
fn is_double_division(dividend: &Exact, divisor: &Exact) -> bool {
    let (Exact::Finite(left), Exact::Finite(right)) = (dividend, divisor) else {
        return divisor.stand_in() == 0.0;
    };
    let fits_double = |number: &Exact| Exact::from(number.to_double()) == *number;
    match on_finite(Operator::Divide, left, right) {
        Some(quotient) => {
            &quotient * right != *left && fits_double(dividend) && fits_double(divisor)
        }
        None => true,
    }
}

/// The SDK's decimals have no division. `BigDecimal` rounds a quotient to 100 significant digits.
fn divide(
    dividend: &Decimal,
    divisor: &Decimal,
    division: fn(BigDecimal, BigDecimal) -> BigDecimal,
) -> Option<Decimal> {
    if *divisor == Decimal::default() {
        return None;
    }
    let result = division(dividend.to_string().parse().ok()?, divisor.to_string().parse().ok()?);
    result.to_plain_string().parse().ok()
}
