//! One rule's settings, and the amount that it finds in a row.

use pgwitness_sdk::{Change, Decimal, Error, Result, Row, TableName, Value, boundary};
use serde::Deserialize;

const NUMBER_TYPES: [&str; 6] = ["numeric", "int2", "int4", "int8", "float4", "float8"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSettings {
    table: TableName,
    amount: Option<String>,
    debit: Option<String>,
    credit: Option<String>,
    #[serde(default)]
    group_by: Vec<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "RuleSettings")]
pub struct Rule {
    pub table: TableName,
    pub group_by: Vec<String>,
    /// The `amount` or the `debit`.
    added: String,
    /// The `credit`.
    subtracted: Option<String>,
}

impl TryFrom<RuleSettings> for Rule {
    type Error = Error;

    fn try_from(settings: RuleSettings) -> Result<Self> {
        let RuleSettings { table, amount, debit, credit, group_by } = settings;
        let (added, subtracted) = match (amount, debit, credit) {
            (Some(amount), None, None) => (number_column(&table, &amount)?, None),
            (None, Some(debit), Some(credit)) => {
                (number_column(&table, &debit)?, Some(number_column(&table, &credit)?))
            }
            _ => return Err(Error::new("give either `amount`, or both `debit` and `credit`")),
        };
        if subtracted.as_ref() == Some(&added) {
            return Err(Error::new("`debit` and `credit` are one column: use `amount` for that"));
        }
        let resolve = |name: &String| Ok(table.column(name)?.as_str().to_owned());
        let group_by = group_by.iter().map(resolve).collect::<Result<_>>()?;
        Ok(Self { table, group_by, added, subtracted })
    }
}

fn number_column(table: &TableName, typed: &str) -> Result<String> {
    let column = table.column(typed)?;
    if boundary::sensitive_columns().contains(&column.to_string()) {
        return Err(Error::new(format!(
            "{column} is sensitive, and digests cannot be added up: take it out of sensitive_columns"
        )));
    }
    let shapes = boundary::tables();
    let shape = shapes.iter().find(|shape| shape.name() == table.as_str());
    let mut columns = shape.into_iter().flat_map(|shape| shape.columns());
    if let Some(found) = columns.find(|candidate| candidate.name() == column.as_str())
        && !NUMBER_TYPES.contains(&found.type_name())
    {
        return Err(Error::new(format!(
            "{column} is of type {}: name a numeric, integer or float column",
            found.type_name()
        )));
    }
    Ok(column.as_str().to_owned())
}

impl Rule {
    /// NULL counts as zero, as in SQL's `sum`.
    pub fn amount_in(&self, row: &Row) -> Result<Decimal> {
        let read = |column| row.get::<Option<Decimal>>(column).map(Option::unwrap_or_default);
        match &self.subtracted {
            Some(subtracted) => Ok(read(&self.added)? - read(subtracted)?),
            None => read(&self.added),
        }
    }

    /// Whether this is an update that is known to have changed none of the rule's columns.
    pub fn is_untouched_by(&self, change: &Change) -> bool {
        let (Some(old), Some(_)) = (change.old_row(), change.new_row()) else { return false };
        // A column that the old row lacks never counts as changed.
        let is_same = |column: &String| {
            change.changed(column) == Ok(false)
                && old.with_value(column, |value| value != Value::Absent) == Ok(true)
        };
        [&self.added].into_iter().chain(&self.subtracted).chain(&self.group_by).all(is_same)
    }

    /// What is summed, for messages.
    pub fn quantity(&self) -> String {
        match &self.subtracted {
            Some(subtracted) => format!("{} - {subtracted}", self.added),
            None => self.added.clone(),
        }
    }
}
