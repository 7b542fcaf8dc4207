//! Checks every name in a parsed condition, and prepares it for evaluation: each reference becomes
//! a variable of its own, and each operator its exact form.

mod calls;
mod times;

use std::mem;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use pgwitness_sdk::{Error, Result, TableName};

use super::values::Times;
use super::{Inputs, lookup, variable};
use crate::exact;
use crate::reference::{Reference, exact_column};

const FUNCTIONS: [&str; 18] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    lookup::AFTER,
    lookup::BEFORE,
    "timestamp",
    "duration",
    "int",
    "uint",
    "double",
    "decimal",
    "string",
    "bool",
    "bytes",
    "dyn",
    "type",
];
const TYPE_NAMES: [&str; 11] = [
    "int",
    "uint",
    "double",
    "decimal",
    "string",
    "bool",
    "bytes",
    "list",
    "map",
    "null_type",
    "type",
];
const OPERATION_NAMES: [&str; 4] = ["insert", "update", "delete", "truncate"];

pub(super) fn prepare(expression: &mut IdedExpr, table: &TableName) -> Result<Inputs> {
    let mut rewriter = Rewriter { table, inputs: Inputs::default(), locals: Vec::new() };
    rewriter.visit(expression)?;
    Ok(rewriter.inputs)
}

struct Rewriter<'a> {
    table: &'a TableName,
    inputs: Inputs,
    /// The variables of the enclosing macros, such as `x` in `list.all(x, …)`.
    locals: Vec<String>,
}

impl Rewriter<'_> {
    fn visit(&mut self, node: &mut IdedExpr) -> Result<()> {
        self.visit_reading(node, Times::AsText)
    }

    /// `times` holds for `node` itself, if it is a column, and for nothing inside it.
    fn visit_reading(&mut self, node: &mut IdedExpr, times: Times) -> Result<()> {
        if let Some(reference) = self.reference(&node.expr)? {
            let index = index_in(&mut self.inputs.references, (reference, times));
            node.expr = Expr::Ident(variable(index));
            return Ok(());
        }
        if let Some(rewritten) = self.rewritten_lookup(&mut node.expr, times)? {
            node.expr = rewritten;
            return Ok(());
        }
        match &mut node.expr {
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) if self.locals.contains(name) => Ok(()),
            Expr::Ident(name) if TYPE_NAMES.contains(&name.as_str()) => Ok(()),
            Expr::Ident(name) => Err(Error::new(format!(
                "`{name}` is not a value: use old.COLUMN, new.COLUMN, action.COLUMN, op, changed or committed_at"
            ))),
            Expr::Select(select) => self.visit(&mut select.operand),
            Expr::Call(call) => self.visit_call(call),
            Expr::List(list) => {
                list.elements.iter_mut().try_for_each(|element| self.visit(element))
            }
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    wrap(&mut entry.key, exact::AS_KEY);
                    self.visit(&mut entry.key).and(self.visit(&mut entry.value))
                }
                EntryExpr::StructField(field) => self.visit(&mut field.value),
            }),
            Expr::Comprehension(fold) => {
                wrap(&mut fold.iter_range, exact::IN_ORDER);
                self.visit(&mut fold.iter_range)?;
                self.visit(&mut fold.accu_init)?;
                let outer = self.locals.len();
                self.locals.extend(
                    [&fold.iter_var, &fold.accu_var].into_iter().chain(&fold.iter_var2).cloned(),
                );
                for part in [&mut fold.loop_cond, &mut fold.loop_step, &mut fold.result] {
                    self.visit(part)?;
                }
                self.locals.truncate(outer);
                Ok(())
            }
            Expr::Struct(_) | Expr::Unspecified => {
                Err(Error::new("message literals are not supported"))
            }
        }
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<()> {
        self.check_literal_names(call)?;
        let name = call.func_name.as_str();
        if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(&name) {
            return Err(Error::new(format!(
                "there is no function `{name}`: use {}",
                FUNCTIONS.join(", ")
            )));
        }
        calls::check_time_literal(call)?;
        let times = self.times_in(call);
        match (name, &mut call.args[..]) {
            ("matches", _) => return self.rewrite_matches(call),
            (lookup::AFTER | lookup::BEFORE, _) => {
                return Err(Error::new(format!(
                    "`{name}` gives a row: read a column, as in {name}(…).total, or compare it with null"
                )));
            }
            (operators::INDEX, [_, index]) => wrap(index, exact::AS_KEY),
            ("string", [value]) => wrap(value, exact::AS_PRINTABLE),
            _ => {}
        }
        if let Some(exact) = exact::replacement(name) {
            call.func_name = exact;
        }
        call.target
            .as_deref_mut()
            .into_iter()
            .chain(&mut call.args)
            .try_for_each(|part| self.visit_reading(part, times))
    }

    /// A misspelling in `"status" in changed` or `op == "update"` would never be true.
    fn check_literal_names(&self, call: &CallExpr) -> Result<()> {
        let [left, right] = &call.args[..] else { return Ok(()) };
        for (name, other) in [(left, right), (right, left)] {
            match (self.global(&name.expr), string_literal(&other.expr)) {
                (Some("changed"), Some(column)) => drop(exact_column(self.table, column)?),
                (Some("op"), Some(text))
                    if call.func_name != operators::ADD && !OPERATION_NAMES.contains(&text) =>
                {
                    return Err(Error::new(format!(
                        "`op` is never \"{text}\": use {}",
                        OPERATION_NAMES.join(", ")
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reference(&self, expr: &Expr) -> Result<Option<Reference>> {
        let row = |node: &'_ IdedExpr| {
            Reference::ROWS.into_iter().find(|row| self.global(&node.expr) == Some(row))
        };
        match expr {
            Expr::Select(select) if let Some(row) = row(&select.operand) => {
                if select.test {
                    return Err(Error::new(format!(
                        "a column is always there: write {row}.{} != null",
                        select.field
                    )));
                }
                Reference::field(row, &select.field, self.table).map(Some)
            }
            Expr::Call(CallExpr { func_name, args, .. })
                if func_name == operators::INDEX
                    && let [operand, index] = &args[..]
                    && let (Some(row), Some(field)) =
                        (row(operand), string_literal(&index.expr)) =>
            {
                Reference::field(row, field, self.table).map(Some)
            }
            _ => Ok(self.global(expr).and_then(Reference::bare)),
        }
    }

    fn global<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        match expr {
            Expr::Ident(name) if !self.locals.contains(name) => Some(name),
            _ => None,
        }
    }
}

/// The position of `item`, which is added if it is new.
fn index_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// Turns `node` into `function(node)`.
fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![mem::take(node)];
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args });
}

fn string_literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
