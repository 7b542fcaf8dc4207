use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::boundary::table_name;
use crate::{Attribution, Message, Operation, Timestamp};

/// The host's default for `max_images`.
const DEFAULT_MAX_IMAGES: u64 = 1000;

/// A transaction for a [`Harness`](super::Harness) to run.
///
/// A row is a JSON object of strings, numbers, booleans, `null` and nested JSON, or of
/// [`not_sent`](super::not_sent), [`sensitive`](super::sensitive) and [`cut`](super::cut). A column
/// left out is absent. Write an exact decimal as a string. For a table that the boundary does not
/// describe, the columns and their types are inferred, and the key is `id` if there is one.
///
/// ```
/// use pgwitness_sdk::testing::{TransactionBuilder, json};
///
/// let tx = TransactionBuilder::new()
///     .action("a-1", "support-bot")
///     .update("orders", json!({"id": 1, "status": "paid"}), json!({"id": 1, "status": null}))
///     .delete("carts", json!({"id": 7}))
///     .repeat(1500);
/// ```
#[derive(Clone, Debug)]
pub struct TransactionBuilder {
    pub(super) committed_at: Timestamp,
    pub(super) attribution: Option<Attribution>,
    pub(super) action: BTreeMap<String, String>,
    pub(super) flags: Vec<String>,
    pub(super) messages: Vec<Message>,
    pub(super) changes: Vec<TypedChange>,
    pub(super) max_images: u64,
}

pub(super) type TypedRow = Map<String, Json>;

#[derive(Clone, Debug)]
pub(super) struct TypedChange {
    pub(super) operation: Operation,
    pub(super) table: String,
    pub(super) old: Option<TypedRow>,
    pub(super) new: Option<TypedRow>,
    pub(super) times: u64,
}

impl Default for TransactionBuilder {
    fn default() -> Self {
        Self {
            committed_at: Timestamp::from_unix_micros(0),
            attribution: None,
            action: BTreeMap::new(),
            flags: Vec::new(),
            messages: Vec::new(),
            changes: Vec::new(),
            max_images: DEFAULT_MAX_IMAGES,
        }
    }
}

impl TransactionBuilder {
    /// An unattributed transaction with no changes, committed at the start of 1970.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds it to an action.
    pub fn action(self, action_id: &str, agent_id: &str) -> Self {
        self.ledger("action_id", action_id).ledger("agent_id", agent_id)
    }

    /// Sets another column of the action's ledger row, such as `db_role`.
    pub fn ledger(mut self, column: &str, value: &str) -> Self {
        self.action.insert(column.to_owned(), value.to_owned());
        self
    }

    /// Replaces the default, which is bound with an action and unattributed without.
    pub fn attribution(mut self, attribution: Attribution) -> Self {
        self.attribution = Some(attribution);
        self
    }

    /// Sets the commit time, such as `2026-01-02T03:04:05Z`.
    pub fn committed_at(mut self, time: &str) -> Self {
        self.committed_at = time.parse().unwrap_or_else(|cause| panic!("`{time}`: {cause}"));
        self
    }

    /// Adds a flag, such as `ledger_modified`. Those that follow from the changes are derived.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    /// Emits a logical message after the changes added so far.
    pub fn message(mut self, prefix: &str, content: impl Into<Vec<u8>>) -> Self {
        let after_seq = self.changes.iter().map(|change| change.times).sum();
        self.messages.push(Message {
            prefix: prefix.to_owned(),
            content: content.into(),
            after_seq,
        });
        self
    }

    /// Inserts a row.
    pub fn insert(self, table: &str, new: Json) -> Self {
        self.change(Operation::Insert, table, Json::Null, new)
    }

    /// Updates a row. An `old` of `json!(null)` is an old image that Postgres did not send.
    pub fn update(self, table: &str, old: Json, new: Json) -> Self {
        self.change(Operation::Update, table, old, new)
    }

    /// Deletes a row.
    pub fn delete(self, table: &str, old: Json) -> Self {
        self.change(Operation::Delete, table, old, Json::Null)
    }

    /// Truncates a table.
    pub fn truncate(self, table: &str) -> Self {
        self.change(Operation::Truncate, table, Json::Null, Json::Null)
    }

    /// Makes the last change happen `times` times in all.
    pub fn repeat(mut self, times: u64) -> Self {
        self.changes.last_mut().expect("`repeat` must follow a change").times = times;
        self
    }

    /// Keeps the images of this many changes, in place of 1,000.
    pub fn max_images(mut self, changes: u64) -> Self {
        self.max_images = changes;
        self
    }

    /// Keeps the images of all changes, as a host with `keep_all_changes` does.
    pub fn keep_all_changes(self) -> Self {
        self.max_images(u64::MAX)
    }

    fn change(mut self, operation: Operation, table: &str, old: Json, new: Json) -> Self {
        let (table, old, new) = (table_name(table), image(old), image(new));
        self.changes.push(TypedChange { operation, table, old, new, times: 1 });
        self
    }
}

pub(super) fn image(row: Json) -> Option<TypedRow> {
    match row {
        Json::Object(cells) => Some(cells),
        Json::Null => None,
        other => panic!("a row must be a JSON object of columns, not `{other}`"),
    }
}
