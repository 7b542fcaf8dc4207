use crate::error::nearest;
use crate::{Error, Result, TableName};

/// The shape of a table or partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub(crate) name: String,
    pub(crate) root: Option<String>,
    pub(crate) key: Vec<String>,
    pub(crate) columns: Vec<Column>,
}

impl Table {
    /// `schema.name`, unquoted. A partition has its own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of the watched table that this is a partition or child of, or else its own.
    pub fn root(&self) -> &str {
        self.root.as_deref().unwrap_or(&self.name)
    }

    /// Whether this is `table` or one of its partitions.
    pub fn belongs_to(&self, table: &TableName) -> bool {
        same(&self.name, table.as_str())
            || self.root.as_ref().is_some_and(|root| same(root, table.as_str()))
    }

    /// The primary key's columns; empty when there is none.
    pub fn key(&self) -> &[String] {
        &self.key
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    #[inline]
    pub(crate) fn position(&self, column: &str) -> Result<usize> {
        let found = self.columns.iter().position(|candidate| same(&candidate.name, column));
        found.ok_or_else(|| self.no_such_column(column))
    }

    #[cold]
    fn no_such_column(&self, column: &str) -> Error {
        let hint = nearest(column, self.columns.iter().map(Column::name))
            .map_or_else(String::new, |near| format!("; did you mean `{near}`?"));
        Error::new(format!("{} has no column `{column}`{hint}", self.name))
    }
}

/// A column of a [`Table`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) type_name: String,
}

impl Column {
    /// The name, unquoted.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type's name in `pg_type`, such as `int4` or `timestamptz`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }
}

/// `==`, eight bytes at a time: Wasm's own comparison goes byte by byte.
#[inline]
fn same(a: &str, b: &str) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) =
        (a.as_bytes().as_chunks(), b.as_bytes().as_chunks());
    a.len() == b.len()
        && a_words
            .iter()
            .zip(b_words)
            .all(|(a, b)| u64::from_ne_bytes(*a) == u64::from_ne_bytes(*b))
        && a_rest.iter().zip(b_rest).all(|(a, b)| a == b)
}
