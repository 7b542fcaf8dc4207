//! The regular expressions of `matches`, compiled once, with the condition.

use std::any::Any;
use std::sync::Arc;

use cel::common::types::{CelBool, CelString, DYN_TYPE, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use pgwitness_sdk::{Error, Result};
use regex_lite::Regex;

/// Takes a string and a [`Pattern`].
pub const MATCHES: &str = "@matches";

static PATTERN_TYPE: Type = Type::simple_type(Kind::Opaque, "pattern");

#[derive(Clone, Debug)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn compile(source: &str) -> Result<Self> {
        let regex = Regex::new(source).map_err(|cause| {
            Error::new(format!("`{source}` is not a regular expression: {cause}"))
        })?;
        Ok(Self(Arc::new(regex)))
    }
}

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(MATCHES, MATCHES, vec![DYN_TYPE, DYN_TYPE], |args| {
        match (args[0].downcast_ref::<CelString>(), args[1].downcast_ref::<Pattern>()) {
            (Some(text), Some(Pattern(regex))) => {
                Ok(CowVal::owned(CelBool::from(regex.is_match(text.inner()))))
            }
            _ => {
                let cause = format!("expected a string, not {}", args[0].get_type().name());
                Err(ExecutionError::function_error("matches", cause))
            }
        }
    })
}

impl Val for Pattern {
    fn get_type(&self) -> &Type {
        &PATTERN_TYPE
    }

    fn cel_type() -> &'static Type {
        &PATTERN_TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Pattern {}
