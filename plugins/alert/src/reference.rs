//! The facts about a change that conditions and messages can name.

use std::fmt;

use pgwitness_sdk::{Change, Error, Operation, Result, TableName, Timestamp, Transaction, Value};

const LEDGER_COLUMNS: [&str; 8] = [
    "action_id",
    "org_id",
    "agent_id",
    "intent_hash",
    "sql_digest",
    "xid8",
    "created_at",
    "db_role",
];

#[derive(Clone, PartialEq)]
pub enum Reference {
    Old(String),
    New(String),
    Action(String),
    Operation,
    Changed,
    CommittedAt,
}

impl Reference {
    /// The names that need a field after them.
    pub const ROWS: [&str; 3] = ["old", "new", "action"];

    pub fn bare(name: &str) -> Option<Self> {
        match name {
            "op" => Some(Self::Operation),
            "changed" => Some(Self::Changed),
            "committed_at" => Some(Self::CommittedAt),
            _ => None,
        }
    }

    pub fn field(row: &str, field: &str, table: &TableName) -> Result<Self> {
        match row {
            "old" => Ok(Self::Old(exact_column(table, field)?)),
            "new" => Ok(Self::New(exact_column(table, field)?)),
            "action" if LEDGER_COLUMNS.contains(&field) => Ok(Self::Action(field.to_owned())),
            "action" => Err(Error::new(format!(
                "an action has no `{field}`: use {}",
                LEDGER_COLUMNS.join(", ")
            ))),
            _ => Err(Error::new(format!("`{row}` is unknown: use old, new or action"))),
        }
    }

    pub fn exists_in(&self, operation: Operation) -> bool {
        match self {
            Self::Old(_) => matches!(operation, Operation::Update | Operation::Delete),
            Self::New(_) => matches!(operation, Operation::Insert | Operation::Update),
            Self::Changed => operation == Operation::Update,
            Self::Action(_) | Self::Operation | Self::CommittedAt => true,
        }
    }

    /// Lends the fact, so that reading it from millions of changes leaves nothing behind.
    pub fn read<R>(&self, tx: &Transaction, change: &Change, take: impl Fn(Fact) -> R) -> R {
        let (row, name) = match self {
            Self::Old(column) => (change.old_row(), column),
            Self::New(column) => (change.new_row(), column),
            Self::Action(column) => {
                let value = tx
                    .action()
                    .and_then(|action| action.get(column))
                    .map_or(Value::Null, Value::Text);
                return take(Fact::Cell { value, type_name: "text" });
            }
            Self::Operation => return take(Fact::Operation(change.operation())),
            Self::Changed => return take(Fact::Columns(change.changed_columns().collect())),
            Self::CommittedAt => return take(Fact::Time(tx.committed_at())),
        };
        let column = change.table().columns().iter().find(|column| column.name() == name);
        let type_name = column.map_or("text", |column| column.type_name());
        let take_cell = |value: Value| take(Fact::Cell { value, type_name });
        row.and_then(|row| row.with_value(name, take_cell).ok())
            .unwrap_or_else(|| take_cell(Value::Absent))
    }
}

/// What a reference stands for in one change.
pub enum Fact<'t> {
    Cell { value: Value<'t>, type_name: &'t str },
    Operation(Operation),
    Time(Timestamp),
    Columns(Vec<&'t str>),
}

/// CEL is case-sensitive, so a column is spelt as in the catalog and is not folded.
pub fn exact_column(table: &TableName, name: &str) -> Result<String> {
    Ok(table.column(&format!("\"{}\"", name.replace('"', "\"\"")))?.as_str().to_owned())
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Old(column) => write!(f, "old.{column}"),
            Self::New(column) => write!(f, "new.{column}"),
            Self::Action(column) => write!(f, "action.{column}"),
            Self::Operation => f.write_str("op"),
            Self::Changed => f.write_str("changed"),
            Self::CommittedAt => f.write_str("committed_at"),
        }
    }
}
