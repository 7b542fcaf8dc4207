use crate::{Column, Table, sql_name};

/// What the simulated host watches. While it has no tables, every name resolves and is mirrored.
///
/// ```
/// use pgwitness_sdk::testing::Boundary;
///
/// let boundary = Boundary::new()
///     .table("orders", &[("id", "int4"), ("card", "text")])
///     .partition("orders_2026", "orders")
///     .writable("orders")
///     .sensitive("orders", "card");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Boundary {
    pub(crate) tables: Vec<Table>,
    pub(crate) writable: Vec<String>,
    pub(crate) mirrored: Vec<String>,
    pub(crate) sensitive: Vec<String>,
}

impl Boundary {
    /// A boundary with no tables.
    pub fn new() -> Self {
        Self::default()
    }

    /// Watches a table with these column names and types. Its key is `id`, if it has one.
    pub fn table(mut self, name: &str, columns: &[(&str, &str)]) -> Self {
        let column = |&(name, type_name): &(&str, &str)| Column {
            name: name.into(),
            type_name: type_name.into(),
        };
        let key =
            columns.iter().filter(|(name, _)| *name == "id").map(|(name, _)| (*name).to_owned());
        let (key, columns) = (key.collect(), columns.iter().map(column).collect());
        self.tables.push(Table { name: table_name(name), root: None, key, columns });
        self
    }

    /// Sets the primary key of the table added last.
    pub fn key(mut self, columns: &[&str]) -> Self {
        let table = self.tables.last_mut().expect("`key` must follow `table`");
        table.key = columns.iter().map(|column| (*column).to_owned()).collect();
        self
    }

    /// Adds a partition of a table added before.
    pub fn partition(mut self, name: &str, root: &str) -> Self {
        let root = self.find(&table_name(root)).expect("add a table before its partitions").clone();
        self.tables.push(Table { name: table_name(name), root: Some(root.name), ..root });
        self
    }

    /// Lets agents write a table.
    pub fn writable(mut self, table: &str) -> Self {
        self.writable.push(table_name(table));
        self
    }

    /// Lets plugins look up a table's rows. List them with [`Harness::rows`](super::Harness::rows).
    pub fn mirrored(mut self, table: &str) -> Self {
        self.mirrored.push(table_name(table));
        self
    }

    /// Makes a column's values arrive as digests.
    pub fn sensitive(mut self, table: &str, column: &str) -> Self {
        self.sensitive.push(format!("{}.{column}", table_name(table)));
        self
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Table> {
        self.tables.iter().find(|table| table.name == name)
    }

    pub(crate) fn watched_tables(&self) -> Vec<String> {
        self.tables
            .iter()
            .filter(|table| table.root.is_none())
            .map(|table| table.name.clone())
            .collect()
    }

    pub(crate) fn resolve_table(&self, typed: &str) -> Result<String, String> {
        let name = qualified(typed)?;
        if self.tables.is_empty() || self.find(&name).is_some() {
            return Ok(name);
        }
        Err(format!("{name} is not watched: check the name, or add it to watched_tables"))
    }

    pub(crate) fn check_mirrored(&self, name: &str) -> Result<(), String> {
        if self.tables.is_empty() || self.mirrored.iter().any(|mirrored| mirrored == name) {
            return Ok(());
        }
        Err(format!("{name} is not mirrored: add it to mirrored_tables"))
    }

    pub(crate) fn resolve_column(&self, table: &str, typed: &str) -> Result<String, String> {
        let name = sql_name::column(typed)?;
        if let Some(table) = self.find(table) {
            table.position(&name).map_err(|error| error.to_string())?;
        }
        Ok(name)
    }
}

fn qualified(typed: &str) -> Result<String, String> {
    sql_name::table(typed).map(|(schema, name)| format!("{schema}.{name}"))
}

pub(super) fn table_name(typed: &str) -> String {
    qualified(typed).unwrap_or_else(|cause| panic!("{cause}"))
}
