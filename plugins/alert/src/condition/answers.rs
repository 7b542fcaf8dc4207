//! Carries lookups between a condition and the host.
//!
//! A CEL function cannot borrow the transaction. So a lookup that has no answer yet notes its key
//! and fails, and the condition is evaluated again once the host has answered. As `false && x` is
//! false whatever `x` is, the host is asked only while the outcome is open.

use std::any::Any;
use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cel::common::types::{CelBool, CelInt, CelList, CelString, DYN_TYPE, Kind, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};
use pgwitness_sdk::{Result, Transaction};

use super::lookup::{self, Key, Lookup};
use crate::exact::Exact;

/// Takes the [`Answers`], the index of a [`Lookup`], and a list of the key's values.
pub const ASK: &str = "@ask";
/// The variable that holds the [`Answers`].
pub const VARIABLE: &str = "@answers";

static ANSWERS_TYPE: Type = Type::simple_type(Kind::Opaque, "answers");

/// The lookups of one condition on one change.
#[derive(Clone, Debug, Default)]
pub struct Answers(Arc<Mutex<Exchange>>);

#[derive(Debug, Default)]
struct Exchange {
    open: Vec<Question>,
    answered: BTreeMap<Question, Result<Box<dyn Val>>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    lookup: usize,
    key: Key,
}

impl Answers {
    /// Answers the first lookup that was left open, for every key that a macro gave it. The others
    /// may prove needless. Returns whether there was one.
    pub fn fetch_next(&self, lookups: &[Lookup], tx: &Transaction) -> bool {
        let mut exchange = self.exchange();
        let open = mem::take(&mut exchange.open);
        let Some(first) = open.first().map(|question| question.lookup) else { return false };
        for question in open.into_iter().filter(|question| question.lookup == first) {
            let entry = exchange.answered.entry(question);
            entry.or_insert_with_key(|question| lookups[first].answer(tx, &question.key));
        }
        true
    }

    fn ask<'b, 'v>(&self, question: Question) -> Result<CowVal<'b, 'v>, ExecutionError> {
        let mut exchange = self.exchange();
        match exchange.answered.get(&question) {
            Some(Ok(value)) => Ok(CowVal::Owned(value.clone_as_boxed())),
            Some(Err(cause)) => Err(failure(cause)),
            None => {
                exchange.open.push(question);
                Err(failure("not answered yet"))
            }
        }
    }

    fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn install(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(ASK, ASK, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], |args| {
        let (Some(answers), Some(lookup), Some(parts)) = (
            args[0].downcast_ref::<Answers>(),
            args[1].downcast_ref::<CelInt>(),
            args[2].downcast_ref::<CelList>(),
        ) else {
            unreachable!("only the rewriter makes this call");
        };
        let key = parts.inner().iter().map(|part| key_text(&**part)).collect::<Result<_, _>>()?;
        answers.ask(Question { lookup: *lookup.inner() as usize, key })
    })
}

fn key_text(part: &dyn Val) -> Result<Option<String>, ExecutionError> {
    if let Some(text) = part.downcast_ref::<CelString>() {
        Ok(Some(text.inner().to_owned()))
    } else if let Some(integer) = part.downcast_ref::<CelInt>() {
        Ok(Some(integer.inner().to_string()))
    } else if let Some(number) = Exact::of(part) {
        Ok(Some(number.to_string()))
    } else if let Some(flag) = part.downcast_ref::<CelBool>() {
        Ok(Some(if *flag.inner() { "t" } else { "f" }.to_owned()))
    } else if part.get_type().kind() == Kind::NullType {
        Ok(None)
    } else {
        let found = part.get_type().name();
        Err(failure(format!("a key is a string, a number or a boolean, not a {found}")))
    }
}

fn failure(cause: impl ToString) -> ExecutionError {
    ExecutionError::function_error(lookup::AFTER, cause)
}

impl Val for Answers {
    fn get_type(&self) -> &Type {
        &ANSWERS_TYPE
    }

    fn cel_type() -> &'static Type {
        &ANSWERS_TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Answers {}
