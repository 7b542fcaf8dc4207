//! Postgres values as CEL values.

use cel::common::value::Val;
use pgwitness_sdk::{FromValue, Json, Result, Value};
use serde_json::Value as JsonValue;

use crate::exact::{Exact, Time};
use crate::reference::Fact;

/// How a date or timestamp column is given to a condition.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    AsText,
    /// Where it is compared with another time, which may be written another way.
    AsInstants,
}

pub fn to_cel(fact: Fact, times: Times) -> Result<Box<dyn Val>> {
    let value = match fact {
        Fact::Operation(operation) => operation.to_string().into(),
        Fact::Time(at) => return Ok(Box::new(Time::Timestamp(at))),
        Fact::Columns(columns) => columns.into(),
        Fact::Cell { value: Value::Null, .. } => cel::Value::Null,
        Fact::Cell { value, type_name } => match type_name {
            "numeric" => return Ok(Box::new(value.text()?.parse::<Exact>()?)),
            "date" | "timestamp" | "timestamptz" if times == Times::AsInstants => {
                return Ok(Box::new(Time::Timestamp(value.text()?.parse()?)));
            }
            "int2" | "int4" | "int8" | "oid" => cel::Value::Int(i64::from_value(value)?),
            "float4" | "float8" => cel::Value::Float(f64::from_value(value)?),
            "bool" => cel::Value::Bool(bool::from_value(value)?),
            "json" | "jsonb" => from_json(Json::from_value(value)?.0),
            _ => value.text()?.into(),
        },
    };
    Ok(value.try_into()?)
}

fn from_json(json: JsonValue) -> cel::Value {
    match json {
        JsonValue::Null => cel::Value::Null,
        JsonValue::Bool(flag) => cel::Value::Bool(flag),
        JsonValue::Number(number) => {
            let integer =
                number.as_i64().map(cel::Value::Int).or(number.as_u64().map(cel::Value::UInt));
            integer.unwrap_or(cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)))
        }
        JsonValue::String(text) => text.into(),
        JsonValue::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        JsonValue::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (name, from_json(value)));
            fields.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}
