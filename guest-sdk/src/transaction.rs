use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::cache::Cache;
use crate::changed_table::TableEntry;
use crate::names::Spelling;
use crate::{
    Action, Attribution, ChangedTable, Changes, Counts, Error, Message, Operation, TableFilter,
    Timestamp, host,
};

/// A committed transaction. Each part is fetched from the host on first use.
///
/// Counts and changed columns are exact. The methods that return [`Changes`] see only the changes
/// whose images were kept; when some were not and the plugin reports no violation, the host adds
/// the gap finding `images_truncated`.
///
/// ```
/// use pgwitness_sdk::{Report, Result, Transaction};
///
/// fn check(tx: &Transaction, report: &mut Report) -> Result<()> {
///     if tx.changed_columns("orders").contains_key("status") {
///         for order in tx.updates("orders") {
///             if order.get_old::<&str>("status")? == "shipped" && order.changed("status")? {
///                 report.violation("order_reopened", "a shipped order changed").at(&order);
///             }
///         }
///     }
///     Ok(())
/// }
/// ```
pub struct Transaction<'a> {
    source: &'a host::Transaction,
    cache: &'a Cache,
    tables: OnceCell<Vec<TableEntry>>,
    commit_lsn: OnceCell<u64>,
    xid: OnceCell<u32>,
    committed_at: OnceCell<i64>,
    attribution: OnceCell<Attribution>,
    action: OnceCell<Action>,
    flags: OnceCell<Vec<String>>,
    messages: OnceCell<Vec<Message>>,
    name_error: OnceCell<Error>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(source: &'a host::Transaction, cache: &'a Cache) -> Self {
        Self {
            source,
            cache,
            tables: OnceCell::new(),
            commit_lsn: OnceCell::new(),
            xid: OnceCell::new(),
            committed_at: OnceCell::new(),
            attribution: OnceCell::new(),
            action: OnceCell::new(),
            flags: OnceCell::new(),
            messages: OnceCell::new(),
            name_error: OnceCell::new(),
        }
    }

    /// The first table name that did not resolve.
    pub(crate) fn into_name_error(self) -> Option<Error> {
        self.name_error.into_inner()
    }

    /// The commit's position in the WAL.
    pub fn commit_lsn(&self) -> u64 {
        *self.commit_lsn.get_or_init(|| self.source.commit_lsn())
    }

    /// The transaction id. It wraps around.
    pub fn xid(&self) -> u32 {
        *self.xid.get_or_init(|| self.source.xid())
    }

    /// The commit time by the server's clock. It can be slightly before the previous commit's.
    pub fn committed_at(&self) -> Timestamp {
        Timestamp::from_unix_micros(*self.committed_at.get_or_init(|| self.source.committed_at()))
    }

    /// How the transaction is tied to an action.
    pub fn attribution(&self) -> Attribution {
        *self.attribution.get_or_init(|| Attribution::from_class(&self.source.attribution()))
    }

    /// The ledger row that it inserted, or the first of several.
    pub fn action(&self) -> Option<&Action> {
        Some(self.action.get_or_init(|| Action(self.source.action())))
            .filter(|row| !row.0.is_empty())
    }

    /// Such as `images_truncated`, `ledger_modified` or `truncate:public.orders`.
    pub fn flags(&self) -> &[String] {
        self.flags.get_or_init(|| self.source.flag_names())
    }

    /// Whether `flag` is among [`flags`](Self::flags).
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags().iter().any(|candidate| candidate == flag)
    }

    /// The logical messages that the host kept. When some were not and the plugin reports no
    /// violation, the host adds the gap finding `messages_truncated`.
    pub fn messages(&self) -> &[Message] {
        self.messages.get_or_init(|| host::messages(self.source))
    }

    /// Each table with a change, partitions on their own.
    pub fn tables(&self) -> impl Iterator<Item = ChangedTable<'_>> + Clone {
        let entries = self.tables.get_or_init(|| TableEntry::fetch_all(self.source, self.cache));
        entries.iter().map(|entry| ChangedTable::new(self.source, entry))
    }

    /// The counts over all tables.
    pub fn total_counts(&self) -> Counts {
        self.tables().map(|table| table.counts()).sum()
    }

    /// The counts of one table.
    pub fn counts<'n>(&self, table: impl Into<TableFilter<'n>>) -> Counts {
        self.matching(table.into()).map(|table| table.counts()).sum()
    }

    /// For each column that updates of `table` changed, how many did.
    pub fn changed_columns<'n>(&self, table: impl Into<TableFilter<'n>>) -> BTreeMap<&str, u64> {
        let mut columns = BTreeMap::new();
        for (column, count) in self.matching(table.into()).flat_map(|table| table.changed_columns())
        {
            *columns.entry(column).or_default() += count;
        }
        columns
    }

    /// The kept changes of every table.
    pub fn all_changes(&self) -> Changes<'_> {
        Changes::new(self.tables(), None)
    }

    /// The kept changes of one table.
    pub fn changes<'n>(&self, table: impl Into<TableFilter<'n>>) -> Changes<'_> {
        Changes::new(self.matching(table.into()), None)
    }

    /// The kept changes of one table and one operation.
    pub fn changes_by<'n>(
        &self,
        table: impl Into<TableFilter<'n>>,
        operation: Operation,
    ) -> Changes<'_> {
        Changes::new(self.matching(table.into()), Some(operation))
    }

    /// The kept inserts into one table.
    pub fn inserts<'n>(&self, table: impl Into<TableFilter<'n>>) -> Changes<'_> {
        self.changes_by(table, Operation::Insert)
    }

    /// The kept updates of one table.
    pub fn updates<'n>(&self, table: impl Into<TableFilter<'n>>) -> Changes<'_> {
        self.changes_by(table, Operation::Update)
    }

    /// The kept deletes from one table. A truncate is not among them.
    pub fn deletes<'n>(&self, table: impl Into<TableFilter<'n>>) -> Changes<'_> {
        self.changes_by(table, Operation::Delete)
    }

    fn matching(&self, filter: TableFilter<'_>) -> impl Iterator<Item = ChangedTable<'_>> {
        let name = match filter.0 {
            Spelling::Resolved(name) => Some(name.clone()),
            Spelling::Typed(typed) => match self.cache.table_name(typed) {
                Ok(name) => Some(name),
                Err(error) => {
                    self.name_error.get_or_init(|| error);
                    None
                }
            },
        };
        self.tables().filter(move |changed| {
            name.as_ref().is_some_and(|name| changed.table().belongs_to(name))
        })
    }
}
