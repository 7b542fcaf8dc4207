//! The calls whose arguments are checked at load: lookups, `matches`, `timestamp` and `duration`.

use std::mem;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, ListExpr, LiteralValue, operators};
use pgwitness_sdk::{Error, Result, Timestamp};

use super::{Rewriter, index_in, string_literal};
use crate::condition::lookup::{self, Lookup};
use crate::condition::pattern::{self, Pattern};
use crate::condition::values::Times;
use crate::condition::{answers, pattern_variable};
use crate::exact;

impl Rewriter<'_> {
    /// What stands for `expr`, if it reads a column of a lookup or compares a lookup with null.
    pub(super) fn rewritten_lookup(
        &mut self,
        expr: &mut Expr,
        times: Times,
    ) -> Result<Option<Expr>> {
        match expr {
            Expr::Select(select) => match as_lookup(&mut select.operand) {
                Some(_) if select.test => Err(Error::new(format!(
                    "a column is always there: write lookup(…).{} != null",
                    select.field
                ))),
                Some(call) => self.question(call, Some(&select.field), times).map(Some),
                None => Ok(None),
            },
            Expr::Call(call) => match (call.func_name.as_str(), &mut call.args[..]) {
                (operators::INDEX, [row, index]) => {
                    match (as_lookup(row), string_literal(&index.expr)) {
                        (Some(call), Some(column)) => {
                            self.question(call, Some(column), times).map(Some)
                        }
                        _ => Ok(None),
                    }
                }
                (operators::EQUALS | operators::NOT_EQUALS, [left, right]) => {
                    let (row, other) = if is_null(left) { (right, left) } else { (left, right) };
                    let Some(lookup) = as_lookup(row).filter(|_| is_null(other)) else {
                        return Ok(None);
                    };
                    row.expr = self.question(lookup, None, times)?;
                    Ok(Some(Expr::Call(call.clone())))
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn question(
        &mut self,
        call: &mut CallExpr,
        column: Option<&str>,
        times: Times,
    ) -> Result<Expr> {
        let function = &call.func_name;
        let table = call.args.first().and_then(|table| string_literal(&table.expr));
        let (Some(table), 2..) = (table, call.args.len()) else {
            return Err(Error::new(format!(
                "`{function}` takes a table in quotes and its key: {function}(\"orders\", new.order_id)"
            )));
        };
        let lookup = Lookup::new(function, table, call.args.len() - 1, column, times)?;
        let index = index_in(&mut self.inputs.lookups, lookup);
        let mut key = call.args.split_off(1);
        key.iter_mut().try_for_each(|part| self.visit(part))?;
        let args = [
            Expr::Ident(answers::VARIABLE.to_owned()),
            Expr::Literal(LiteralValue::Int((index as i64).into())),
            Expr::List(ListExpr::new(key)),
        ];
        Ok(Expr::Call(CallExpr {
            func_name: answers::ASK.to_owned(),
            target: None,
            args: args.map(|expr| IdedExpr { id: 0, expr }).into(),
        }))
    }

    /// Takes both `text.matches("…")` and `matches(text, "…")`.
    pub(super) fn rewrite_matches(&mut self, call: &mut CallExpr) -> Result<()> {
        let mut args = mem::take(&mut call.args);
        if let Some(target) = call.target.take() {
            args.insert(0, *target);
        }
        let misuse = || Error::new("`matches` takes a pattern in quotes: new.code.matches(\"^A\")");
        let [text, pattern] = &mut args[..] else { return Err(misuse()) };
        self.visit(text)?;
        let compiled = Pattern::compile(string_literal(&pattern.expr).ok_or_else(misuse)?)?;
        pattern.expr = Expr::Ident(pattern_variable(self.inputs.patterns.len()));
        self.inputs.patterns.push(compiled);
        call.func_name = pattern::MATCHES.to_owned();
        call.args = args;
        Ok(())
    }
}

pub(super) fn check_time_literal(call: &CallExpr) -> Result<()> {
    let function = call.func_name.as_str();
    let Some(text) = call.args.first().and_then(|first| string_literal(&first.expr)) else {
        return Ok(());
    };
    let parsed = match function {
        "timestamp" => text.parse::<Timestamp>().map(drop),
        "duration" => exact::parse_duration(text).map(drop),
        _ => Ok(()),
    };
    parsed.map_err(|cause| Error::new(format!("{function}(\"{text}\"): {cause}")))
}

fn is_null(node: &IdedExpr) -> bool {
    matches!(node.expr, Expr::Literal(LiteralValue::Null))
}

fn as_lookup(node: &mut IdedExpr) -> Option<&mut CallExpr> {
    let Expr::Call(call) = &mut node.expr else { return None };
    let is_lookup = matches!(call.func_name.as_str(), lookup::AFTER | lookup::BEFORE);
    (is_lookup && call.target.is_none()).then_some(call)
}
