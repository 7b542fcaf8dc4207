//! Finds the comparisons in which a time column must be an instant and not its text.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, operators};
use pgwitness_sdk::Timestamp;

use super::{Rewriter, string_literal};
use crate::condition::lookup;
use crate::condition::values::Times;
use crate::reference::Reference;

const COMPARISONS: [&str; 7] = [
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
    operators::IN,
];

impl Rewriter<'_> {
    /// As text, `2026-01-02 09:00:00+00` would come before `2026-01-02T08:00:00Z`.
    pub(super) fn times_in(&self, call: &CallExpr) -> Times {
        let may_be_time = |side: &IdedExpr| self.is_column(side) || is_time_literal(side);
        if COMPARISONS.contains(&call.func_name.as_str()) && call.args.iter().all(may_be_time) {
            Times::AsInstants
        } else {
            Times::AsText
        }
    }

    fn is_column(&self, node: &IdedExpr) -> bool {
        let row = match &node.expr {
            Expr::Select(select) => Some(&*select.operand),
            Expr::Call(call) if call.func_name == operators::INDEX => call.args.first(),
            _ => None,
        };
        row.is_some_and(|row| match &row.expr {
            Expr::Call(call) => matches!(call.func_name.as_str(), lookup::AFTER | lookup::BEFORE),
            other => self.global(other).is_some_and(|name| Reference::ROWS.contains(&name)),
        })
    }
}

fn is_time_literal(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::List(list) => list.elements.iter().any(is_time_literal),
        other => string_literal(other).is_some_and(|text| text.parse::<Timestamp>().is_ok()),
    }
}
