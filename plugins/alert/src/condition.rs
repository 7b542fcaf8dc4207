//! A CEL condition, and its evaluation on one change.

mod rewrite;
mod values;

use std::sync::Arc;

use cel::common::types::CelBool;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr};
use pgwitness_sdk::{Change, Error, Result, TableName, Transaction};

use crate::exact;
use crate::reference::Reference;

pub struct Condition {
    expression: IdedExpr,
    references: Vec<Reference>,
}

impl Condition {
    pub fn compile(source: &str, table: &TableName) -> Result<Self> {
        let mut expression = PrattParser::new().parse(source)?;
        let references = rewrite::prepare(&mut expression, table)?;
        Ok(Self { expression, references })
    }

    pub fn references(&self) -> &[Reference] {
        &self.references
    }
}

/// The variable that stands for a reference. No identifier that a user can type starts with `@`.
fn variable(index: usize) -> String {
    format!("@{index}")
}

/// CEL's functions, set up once for all rules.
pub struct Evaluator(Context<'static, 'static>);

impl Default for Evaluator {
    fn default() -> Self {
        let mut env = Env::stdlib();
        exact::install(&mut env).expect("the exact operators have names of their own");
        Self(Context::with_env(Arc::new(env)))
    }
}

impl Evaluator {
    /// A value that cannot be read stays unbound. That is an error only if the outcome depends on
    /// it, as `false && x` is false in CEL whatever `x` is.
    pub fn test(&self, condition: &Condition, tx: &Transaction, change: &Change) -> Result<bool> {
        let mut scope = self.0.new_inner_scope();
        let mut unreadable = Vec::new();
        for (index, reference) in condition.references.iter().enumerate() {
            match values::to_cel(reference.read(tx, change)) {
                Ok(value) => scope.add_variable_as_val(variable(index), value),
                Err(cause) => unreadable.push((variable(index), reference, cause)),
            }
        }
        match cel::Value::resolve_val(&condition.expression, &scope) {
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
