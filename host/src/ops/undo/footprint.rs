//! What the undo declares that it will change, as the `footprint` plugin expects of any action.

use std::collections::BTreeMap;

use serde::Serialize;

use super::net::{NetEffect, Row};
use crate::evidence::boundary::Boundary;
use crate::evidence::name::TableName;
use crate::evidence::op::Op;

#[derive(Serialize)]
pub struct Footprint {
    v: u32,
    changes: Vec<Declared>,
}

#[derive(Serialize)]
struct Declared {
    table: String,
    operation: &'static str,
    /// A bound, since the script may leave rows out, or take them back step by step.
    max_rows: u64,
}

impl Footprint {
    /// Partitions go under their root, to keep it short.
    pub fn of(rows: &[&Row], net: &NetEffect, boundary: &Boundary) -> Self {
        let mut bounds = BTreeMap::<_, u64>::new();
        for row in rows {
            let own = &net.tables[row.table].table.layout;
            let layout =
                own.root.as_ref().and_then(|root| boundary.tables.get(root)).unwrap_or(own);
            let steps = row.steps.iter().map(|step| (step.before.is_some(), step.after.is_some()));
            let in_steps: Vec<_> = steps.map(opposite).collect();
            let at_once = opposite((row.before().is_some(), row.after().is_some()));
            let extra = Some(at_once).filter(|op| !in_steps.contains(op));
            for op in in_steps.into_iter().chain(extra) {
                *bounds.entry((&layout.schema, &layout.name, op.word())).or_default() += 1;
            }
        }
        let changes = bounds.into_iter().map(|((schema, name, operation), max_rows)| Declared {
            table: TableName { schema: schema.clone(), name: name.clone() }.typed(),
            operation,
            max_rows,
        });
        Self { v: 1, changes: changes.collect() }
    }
}

/// What takes back a change, given whether the row was there before it and after it.
fn opposite(was_there: (bool, bool)) -> Op {
    match was_there {
        (true, true) => Op::Update,
        (true, false) => Op::Insert,
        (false, _) => Op::Delete,
    }
}
