use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::cache::Cache;
use crate::changed_table::TableEntry;
use crate::names::Spelling;
use crate::pager::Pager;
use crate::{
    Action, Attribution, ChangedTable, Changes, Counts, Error, LookupKey, Message, MirroredRow,
    Operation, Result, TableFilter, TableName, Timestamp, host, lookup,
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
    pager: Pager<'a>,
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
            pager: Pager::new(source),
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
        (0..entries.len() as u32).map(|index| ChangedTable { pager: &self.pager, entries, index })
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

    /// The row of a mirrored table with this primary key, as it stands just after the transaction.
    /// `None` means that no row has the key. See [`LookupKey`] for what a key can be.
    ///
    /// When the host cannot tell, this is an error for which [`Error::is_unknown_row`] holds. Pass
    /// it on with `?`: the host adds the gap finding `row_unknown`, and does not count the call as
    /// a failure. Or catch it, to go on checking other changes.
    ///
    /// ```
    /// use pgwitness_sdk::{Decimal, Report, Result, Transaction};
    ///
    /// fn check(tx: &Transaction, report: &mut Report) -> Result<()> {
    ///     for refund in tx.inserts("refunds") {
    ///         let Some(order) = tx.lookup("orders", refund.get::<i64>("order_id")?)? else {
    ///             report.violation("no_order", "a refund has no order").at(&refund);
    ///             continue;
    ///         };
    ///         if refund.get::<Decimal>("amount")? > order.get("total")? {
    ///             report.violation("over_refund", "a refund exceeds its order").at(&refund);
    ///         }
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn lookup<'n>(
        &self,
        table: impl Into<TableFilter<'n>>,
        key: impl LookupKey,
    ) -> Result<Option<MirroredRow>> {
        let table = self.resolve(table.into())?;
        lookup::find(self.source, self.cache, &table, &key, host::Moment::After)
    }

    /// As [`lookup`](Self::lookup), for the row as it stood just before the transaction.
    pub fn lookup_before<'n>(
        &self,
        table: impl Into<TableFilter<'n>>,
        key: impl LookupKey,
    ) -> Result<Option<MirroredRow>> {
        let table = self.resolve(table.into())?;
        lookup::find(self.source, self.cache, &table, &key, host::Moment::Before)
    }

    /// A name that does not resolve fails the call, whatever the plugin does with the error.
    fn resolve(&self, filter: TableFilter<'_>) -> Result<TableName> {
        match filter.0 {
            Spelling::Resolved(name) => Ok(name.clone()),
            Spelling::Typed(typed) => self.cache.table_name(typed).inspect_err(|error| {
                self.name_error.get_or_init(|| error.clone());
            }),
        }
    }

    fn matching(&self, filter: TableFilter<'_>) -> impl Iterator<Item = ChangedTable<'_>> {
        let name = self.resolve(filter).ok();
        self.tables().filter(move |changed| {
            name.as_ref().is_some_and(|name| changed.table().belongs_to(name))
        })
    }
}
