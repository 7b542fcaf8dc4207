//! A CEL condition, and its evaluation on one change.

mod answers;
mod lookup;
mod pattern;
mod rewrite;
mod values;

use std::sync::Arc;

use cel::common::types::CelBool;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use pgwitness_sdk::{Change, Error, Result, TableName, Transaction};

use crate::exact;
use crate::reference::Reference;
use answers::Answers;
use lookup::Lookup;
use pattern::Pattern;
use values::Times;

pub struct Condition {
    expression: IdedExpr,
    inputs: Inputs,
}

/// What a prepared expression refers to by index.
#[derive(Default)]
struct Inputs {
    references: Vec<(Reference, Times)>,
    patterns: Vec<Pattern>,
    lookups: Vec<Lookup>,
}

impl Condition {
    pub fn compile(source: &str, table: &TableName) -> Result<Self> {
        let mut expression = PrattParser::new().parse(source)?;
        let inputs = rewrite::prepare(&mut expression, table)?;
        Ok(Self { expression, inputs })
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.inputs.references.iter().map(|(reference, _)| reference)
    }
}

/// The variable that stands for a reference. No identifier that a user can type starts with `@`.
fn variable(index: usize) -> String {
    format!("@{index}")
}

fn pattern_variable(index: usize) -> String {
    format!("@pattern{index}")
}

/// CEL's functions, set up once for all rules.
pub struct Evaluator(Context<'static, 'static>);

impl Default for Evaluator {
    fn default() -> Self {
        let mut env = Env::stdlib();
        for install in [exact::install, pattern::install, answers::install] {
            install(&mut env).expect("the added functions have names of their own");
        }
        Self(Context::with_env(Arc::new(env)))
    }
}

impl Evaluator {
    /// A value that cannot be read stays unbound. That is an error only if the outcome depends on
    /// it, as `false && x` is false in CEL whatever `x` is.
    pub fn test(&self, condition: &Condition, tx: &Transaction, change: &Change) -> Result<bool> {
        let Inputs { references, patterns, lookups } = &condition.inputs;
        let mut scope = self.0.new_inner_scope();
        let mut unreadable = Vec::new();
        for (index, (reference, times)) in references.iter().enumerate() {
            match reference.read(tx, change, |fact| values::to_cel(fact, *times)) {
                Ok(value) => scope.add_variable_as_val(variable(index), value),
                Err(cause) => unreadable.push((variable(index), reference, cause)),
            }
        }
        for (index, pattern) in patterns.iter().enumerate() {
            scope.add_variable_as_val(pattern_variable(index), Box::new(pattern.clone()));
        }
        let answers = (!lookups.is_empty()).then(Answers::default);
        if let Some(answers) = &answers {
            scope.add_variable_as_val(answers::VARIABLE, Box::new(answers.clone()));
        }
        let evaluate = || cel::Value::resolve_val(&condition.expression, &scope);
        let mut outcome = evaluate();
        while outcome.is_err() && answers.as_ref().is_some_and(|it| it.fetch_next(lookups, tx)) {
            outcome = evaluate();
        }
        match outcome {
            Ok(value) => match value.downcast_ref::<CelBool>() {
                Some(outcome) => Ok(*outcome.inner()),
                None => Err(Error::new(format!(
                    "the condition gave {}, not true or false",
                    value.get_type().name()
                ))),
            },
            Err(ExecutionError::UndeclaredReference(name))
                if let Some((_, reference, cause)) =
                    unreadable.iter().find(|(unbound, ..)| *unbound == *name) =>
            {
                Err(Error::new(format!("cannot read {reference}: {cause}")))
            }
            Err(error) => Err(error.into()),
        }
    }
}
