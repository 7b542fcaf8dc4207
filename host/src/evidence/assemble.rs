//! Assembles pgoutput messages into transactions.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::attribution::{
    Action, Attribution, Claims, FOOTPRINT_PREFIX, MARKER_PREFIX, TRIM_PREFIX,
};
use super::builder::{Builder, MAX_MESSAGE_BYTES, Overflow, Standing};
use super::charset::Charset;
use super::conceal::Concealer;
use super::name::{LEDGER, TableName};
use super::op::Op;
use super::table::{Column, Layout, Table};
use super::transaction::{Transaction, flag};
use super::value::Images;
use super::{Lsn, Time, Value};
use crate::pgoutput::{self, Change, Datum, OldRow, Tuple};
use crate::text;

/// `begin_action` refuses longer arguments, so only a row written around it is ever cut.
const MAX_ACTION_FIELD_BYTES: usize = 4096;

/// Messages that parse, but not in an order or shape that Postgres sends.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Inconsistent(pub &'static str);

/// A table as the stream describes it.
#[derive(Debug, Clone)]
pub struct Relation {
    pub oid: u32,
    pub name: TableName,
    pub columns: Vec<RelationColumn>,
}

#[derive(Debug, Clone)]
pub struct RelationColumn {
    pub column: Column,
    pub type_oid: u32,
    pub type_modifier: i32,
    pub in_identity: bool,
}

impl Relation {
    /// All that the stream alone says of it.
    pub fn layout(&self) -> Layout {
        Layout {
            schema: self.name.schema.clone(),
            name: self.name.name.clone(),
            columns: self.columns.iter().map(|column| column.column.clone()).collect(),
            ..Layout::default()
        }
    }
}

/// What the catalogs and the config say about a relation.
#[derive(Debug, Clone, PartialEq)]
pub struct TablePolicy {
    pub standing: Standing,
    pub layout: Layout,
    /// For each column.
    pub sensitive: Vec<bool>,
}

#[derive(Clone)]
pub struct Options {
    pub max_images: usize,
    pub overflow: Option<Arc<Overflow>>,
    pub message_prefixes: Vec<String>,
    pub concealer: Concealer,
}

struct Prepared {
    policy: TablePolicy,
    /// For each column, whether a key-only old row holds it.
    in_identity: Vec<bool>,
    table: Arc<Table>,
}

struct Open {
    commit_lsn: Lsn,
    committed_at: Time,
    xid: u32,
    claims: Claims,
    /// Once it has called itself a trim: the highest xid among the ledger rows deleted.
    trimmed_through: Option<u64>,
}

pub struct Assembler {
    charset: Charset,
    options: Options,
    type_names: HashMap<u32, String>,
    relations: HashMap<u32, Prepared, xxhash_rust::xxh3::Xxh3DefaultBuilder>,
    markers_are_sensitive: bool,
    builder: Builder,
    open: Option<Open>,
}

type Row<'a> = SmallVec<[Value<'a>; 16]>;

impl Assembler {
    pub fn new(charset: Charset, options: Options) -> Self {
        Self {
            charset,
            builder: Builder::new(options.max_images, options.overflow.clone()),
            options,
            type_names: HashMap::new(),
            relations: HashMap::default(),
            markers_are_sensitive: false,
            open: None,
        }
    }

    /// The commit position of the transaction being assembled.
    pub fn in_progress(&self) -> Option<Lsn> {
        self.open.as_ref().map(|open| open.commit_lsn)
    }

    /// If the transaction being assembled began by calling itself a trim of the ledger, how far.
    pub fn trimmed_through(&self) -> Option<u64> {
        self.open.as_ref()?.trimmed_through
    }

    /// Call between transactions.
    pub fn set_options(&mut self, options: Options) {
        self.builder = Builder::new(options.max_images, options.overflow.clone());
        self.options = options;
    }

    /// Call between transactions. A key that is in use stays.
    pub fn use_key(&mut self, keyed: &Concealer) {
        if matches!(self.options.concealer, Concealer::Plain) {
            self.options.concealer = keyed.clone();
        }
    }

    pub fn begin(
        &mut self,
        commit_lsn: Lsn,
        committed_at: Time,
        xid: u32,
    ) -> Result<(), Inconsistent> {
        let claims = Claims::default();
        match self.open.replace(Open {
            commit_lsn,
            committed_at,
            xid,
            claims,
            trimmed_through: None,
        }) {
            Some(_) => Err(Inconsistent("a transaction begins inside another")),
            None => Ok(()),
        }
    }

    /// Ask before a commit: why its changes could not all be spooled.
    pub fn take_failure(&mut self) -> Option<std::io::Error> {
        self.builder.take_failure()
    }

    /// Returns the transaction, unless it holds nothing that is evidence.
    pub fn commit(&mut self, commit_lsn: Lsn) -> Result<Option<Transaction>, Inconsistent> {
        let open = self.open.take().filter(|open| open.commit_lsn == commit_lsn);
        let open = open.ok_or(Inconsistent("a commit matches no begin"))?;
        if open.claims.has_stray_among_markers() {
            self.builder.flag(flag::STRAY_MARKER);
        }
        let mut tx = self.builder.finish();
        tx.commit_lsn = commit_lsn;
        tx.committed_at = open.committed_at;
        tx.xid = open.xid;
        (tx.class, tx.action) = open.claims.judge(open.xid);
        Ok((tx.total > 0 || tx.class != Attribution::Unattributed).then_some(tx))
    }

    pub fn name_type(&mut self, oid: u32, name: &[u8]) {
        self.type_names.insert(oid, self.charset.decode_lossy(name).into_owned());
    }

    pub fn describe(&self, relation: &pgoutput::Relation<'_>) -> Result<Relation, Inconsistent> {
        let text = |bytes| self.charset.decode_lossy(bytes).into_owned();
        let type_name = |oid| match postgres_types::Type::from_oid(oid) {
            Some(built_in) => built_in.name().to_owned(),
            None => self.type_names.get(&oid).cloned().unwrap_or_else(|| format!("oid {oid}")),
        };
        let columns: Vec<_> = (relation.columns.iter())
            .map(|column| RelationColumn {
                column: Column::new(text(column.name), type_name(column.type_oid)),
                type_oid: column.type_oid,
                type_modifier: column.type_modifier,
                in_identity: column.in_identity,
            })
            .collect();
        let names: std::collections::HashSet<_> = columns.iter().map(|c| &c.column.name).collect();
        if names.len() != columns.len() {
            return Err(Inconsistent("a table has two columns of one name"));
        }
        if relation.name.is_empty() {
            return Err(Inconsistent("a table has no name"));
        }
        let name = TableName { schema: text(relation.schema), name: text(relation.name) };
        Ok(Relation { oid: relation.oid, name, columns })
    }

    pub fn prepare(&mut self, relation: &Relation, policy: TablePolicy) {
        let in_identity = relation.columns.iter().map(|column| column.in_identity).collect();
        // The server describes a table again after anything that touches it, even ANALYZE.
        let table = match self.relations.get(&relation.oid) {
            Some(before) if before.table.layout == policy.layout => before.table.clone(),
            _ => Table::new(policy.layout.clone()),
        };
        self.relations.insert(relation.oid, Prepared { policy, in_identity, table });
    }

    /// Applies a changed boundary or catalog to a relation that was prepared.
    pub fn revise(&mut self, oid: u32, policy: TablePolicy) {
        let Some(prepared) = self.relations.get_mut(&oid) else { return };
        if policy.layout != prepared.policy.layout {
            prepared.table = Table::new(policy.layout.clone());
        }
        prepared.policy = policy;
    }

    /// Markers repeat the ledger's `action_id`, and so are as sensitive as it is.
    pub fn set_markers_sensitive(&mut self, sensitive: bool) {
        self.markers_are_sensitive = sensitive;
    }

    /// A marker's content as it may be kept.
    pub fn marker_content<'a>(&self, content: &'a [u8]) -> Cow<'a, [u8]> {
        let text = self.charset.decode(content);
        if self.markers_are_sensitive {
            let bytes = text.as_deref().map_or(content, str::as_bytes);
            return self.options.concealer.digest(bytes).into_bytes().into();
        }
        text.map_or(content.into(), |text| text.into_owned().into_bytes().into())
    }

    pub fn charset(&self) -> &Charset {
        &self.charset
    }

    pub fn concealer(&self) -> &Concealer {
        &self.options.concealer
    }

    pub fn flag_about(&mut self, stem: &str, subject: &str) -> Result<(), Inconsistent> {
        open(&mut self.open)?;
        self.builder.flag_about(stem, subject);
        Ok(())
    }

    pub fn origin(&mut self, name: &[u8]) -> Result<(), Inconsistent> {
        let name = self.charset.decode_lossy(name);
        self.flag_about(flag::ORIGIN, &name)
    }

    pub fn change(&mut self, change: &Change<'_>) -> Result<(), Inconsistent> {
        let open = open(&mut self.open)?;
        let (relation, op, old, new) = match *change {
            Change::Insert { relation, new } => (relation, Op::Insert, None, Some(new)),
            Change::Update { relation, old, new } => (relation, Op::Update, old, Some(new)),
            Change::Delete { relation, old } => (relation, Op::Delete, Some(old), None),
        };
        let prepared = self.relations.get(&relation).ok_or(UNDESCRIBED)?;
        let (charset, concealer) = (&self.charset, &self.options.concealer);
        let (mut old_row, mut new_row) = (Row::new(), Row::new());
        if let Some(tuple) = new {
            prepared.read(tuple, charset, concealer, &mut new_row)?;
        }
        let standing = prepared.policy.standing;
        if let Change::Insert { new, .. } = *change
            && prepared.table.name == LEDGER
            && standing == Standing::Watched
        {
            open.claims.ledger_insert(action(&prepared.table, &new_row), prepared.xid8(new));
            return Ok(());
        }
        if let Some(through) = open.trimmed_through {
            open.trimmed_through = match *change {
                Change::Delete { old: OldRow::Full(row), .. } if prepared.table.name == LEDGER => {
                    prepared.xid8(row).map(|xid| xid.max(through))
                }
                _ => None,
            };
        }
        if let Some(OldRow::Full(tuple) | OldRow::KeyOnly(tuple)) = old {
            prepared.read(tuple, charset, concealer, &mut old_row)?;
        }
        if op != Op::Insert && !matches!(old, Some(OldRow::Full(_))) {
            self.builder.flag_about(flag::OLD_IMAGE_MISSING, &prepared.table.name);
            for (value, in_identity) in old_row.iter_mut().zip(&prepared.in_identity) {
                if !in_identity {
                    *value = Value::Absent;
                }
            }
        }
        let images = Images { old: old.map(|_| &old_row[..]), new: new.map(|_| &new_row[..]) };
        self.builder.add(&prepared.table, standing, op, images);
        Ok(())
    }

    pub fn truncate(&mut self, relations: &[u32]) -> Result<(), Inconsistent> {
        open(&mut self.open)?;
        for oid in relations {
            let Prepared { table, policy, .. } = self.relations.get(oid).ok_or(UNDESCRIBED)?;
            self.builder.add(table, policy.standing, Op::Truncate, Images::default());
        }
        Ok(())
    }

    pub fn message(&mut self, prefix: &[u8], content: &[u8]) -> Result<(), Inconsistent> {
        let in_hand = open(&mut self.open)?;
        if prefix == TRIM_PREFIX.as_bytes() && self.builder.is_empty() {
            in_hand.trimmed_through = Some(0);
        }
        let prefix = self.charset.decode_lossy(prefix);
        let kept = [MARKER_PREFIX, FOOTPRINT_PREFIX].contains(&&*prefix)
            || self.options.message_prefixes.iter().any(|wanted| *wanted == prefix);
        if !kept {
            return Ok(());
        }
        if content.len() > MAX_MESSAGE_BYTES {
            // Only its start may have been read.
            self.builder.flag(flag::MESSAGES_TRUNCATED);
            if prefix == MARKER_PREFIX {
                open(&mut self.open)?.claims.marker(None);
            }
        } else if prefix == MARKER_PREFIX {
            let kept = self.marker_content(content);
            // Bytes that are not text are spelt as the ledger's `action_id` is.
            let id =
                (kept.len() <= MAX_ACTION_FIELD_BYTES).then(|| Charset::Utf8.decode_lossy(&kept));
            open(&mut self.open)?.claims.marker(id.as_deref());
            self.builder.add_message(&prefix, &kept);
        } else {
            let text = self.charset.decode(content);
            self.builder.add_message(&prefix, text.as_deref().map_or(content, str::as_bytes));
        }
        Ok(())
    }
}

const UNDESCRIBED: Inconsistent = Inconsistent("a change names a table that was never described");

fn open(open: &mut Option<Open>) -> Result<&mut Open, Inconsistent> {
    open.as_mut().ok_or(Inconsistent("part of a transaction arrives outside one"))
}

impl Prepared {
    /// Attribution needs the ledger's `xid8`, even where it is concealed.
    fn xid8(&self, tuple: Tuple<'_>) -> Option<u64> {
        match tuple.values().nth(self.table.layout.position("xid8")?)? {
            Datum::Text(digits) => str::from_utf8(digits).ok()?.parse().ok(),
            _ => None,
        }
    }

    /// Decodes a row. This is the only place that sees a sensitive value's text.
    fn read<'a>(
        &self,
        tuple: Tuple<'a>,
        charset: &Charset,
        concealer: &Concealer,
        row: &mut Row<'a>,
    ) -> Result<(), Inconsistent> {
        if tuple.width() != self.policy.sensitive.len() {
            return Err(Inconsistent("a row does not have its table's number of columns"));
        }
        // Filled in place: a value that is built and then pushed costs three times as much.
        row.resize(tuple.width(), Value::Absent);
        for ((value, datum), &sensitive) in
            row.iter_mut().zip(tuple.values()).zip(&self.policy.sensitive)
        {
            match datum {
                Datum::Null => *value = Value::Null,
                Datum::Unchanged => *value = Value::NotSent,
                Datum::Text(bytes) => match charset.decode(bytes) {
                    Some(Cow::Borrowed(text)) => *value = Value::Text(Cow::Borrowed(text)),
                    Some(converted) => *value = Value::Text(converted),
                    None => *value = Value::Raw(bytes.into()),
                },
            }
            if sensitive {
                *value = concealer.conceal(std::mem::replace(value, Value::Absent));
            }
        }
        Ok(())
    }
}

fn action(ledger: &Table, row: &[Value<'_>]) -> Action {
    let field = |value: &Value<'_>| match value {
        Value::Text(text) | Value::Sensitive(text) => Some(text.to_string()),
        Value::Raw(bytes) => Some(bytes.escape_ascii().to_string()),
        _ => None,
    };
    let bounded = |text: String| text::shortened(&text, MAX_ACTION_FIELD_BYTES).into_owned();
    let columns = ledger.layout.columns.iter();
    columns
        .zip(row)
        .map(|(column, value)| (column.name.clone(), field(value).map(bounded)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_without_a_name_is_refused() {
        let options = Options {
            max_images: 1,
            overflow: None,
            message_prefixes: vec![],
            concealer: Concealer::Plain,
        };
        let relation = pgoutput::Relation { oid: 1, schema: b"a.b", name: b"", columns: vec![] };
        let refusal = Assembler::new(Charset::Utf8, options).describe(&relation).unwrap_err();
        assert_eq!(refusal.0, "a table has no name");
    }
}
