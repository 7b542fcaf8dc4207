//! `lookup(…)` and `lookup_before(…)` in a condition: what each asks for, and the host's answer.

use cel::common::value::Val;
use pgwitness_sdk::{Error, MirroredRow, MirroredTable, Result, Transaction, Value, boundary};

use super::values::{self, Times};
use crate::reference::{Fact, exact_column};

pub const AFTER: &str = "lookup";
pub const BEFORE: &str = "lookup_before";

/// The text of each column of a primary key, or `None` for a NULL.
pub type Key = Vec<Option<String>>;

/// A lookup as it is written, but for its key.
#[derive(PartialEq)]
pub struct Lookup {
    table: MirroredTable,
    is_before: bool,
    /// `None` asks only whether there is a row.
    column: Option<String>,
    times: Times,
}

impl Lookup {
    pub fn new(
        function: &str,
        table: &str,
        key_parts: usize,
        column: Option<&str>,
        times: Times,
    ) -> Result<Self> {
        let table = MirroredTable::resolve(table)?;
        let shape = boundary::tables().into_iter().find(|shape| shape.name() == table.as_str());
        if let Some(shape) = shape
            && !shape.key().is_empty()
            && shape.key().len() != key_parts
        {
            return Err(Error::new(format!(
                "the key of {table} is ({}): give `{function}` one value for each column",
                shape.key().join(", ")
            )));
        }
        let column = column.map(|column| exact_column(&table, column)).transpose()?;
        Ok(Self { table, is_before: function == BEFORE, column, times })
    }

    pub fn answer(&self, tx: &Transaction, key: &Key) -> Result<Box<dyn Val>> {
        let row = if self.is_before {
            tx.lookup_before(&self.table, key)?
        } else {
            tx.lookup(&self.table, key)?
        };
        match (row, &self.column) {
            (Some(row), Some(column)) => {
                values::to_cel(cell(&row, column), self.times).map_err(|cause| {
                    Error::new(format!("cannot read {}.{column}: {cause}", self.table))
                })
            }
            // It is only ever compared with null.
            (Some(_), None) => Ok(cel::Value::Bool(true).try_into()?),
            (None, _) => Ok(cel::Value::Null.try_into()?),
        }
    }
}

fn cell<'r>(row: &'r MirroredRow, name: &str) -> Fact<'r> {
    let column = row.table().columns().iter().find(|column| column.name() == name);
    Fact::Cell {
        value: row.get(name).unwrap_or(Value::Absent),
        type_name: column.map_or("text", |column| column.type_name()),
    }
}
