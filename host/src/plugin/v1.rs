//! Bindings for major version 1 of the WIT. Wasmtime links a component that was built against an
//! earlier minor version to these too.

use std::collections::BTreeMap;

use wasmtime::component::Resource;
use wasmtime::{Result, format_err};

use self::pgwitness::plugin::{boundary, evidence as wit, host, mirror, state};
use super::context::{Context, MAX_MESSAGE_BYTES};
use super::lookups::Row;
use super::paging;
use crate::evidence::Value;
use crate::evidence::change::Change;
use crate::evidence::conceal::sha256_text;
use crate::evidence::op::Op;
use crate::evidence::packed::{PackedChange, PackedImage};
use crate::evidence::table::{Layout, Table};
use crate::evidence::transaction::{Activity, flag};
use crate::mirror::Moment;
use crate::text;

wasmtime::component::bindgen!({
    path: "embedded/wit/1.1.0",
    world: "plugin",
    imports: { default: trappable },
});

pub use exports::pgwitness::plugin::hooks::Notice;

pub const VERSIONS: [&str; 2] = ["1.0.0", "1.1.0"];

/// There is only ever the transaction in hand, so the handle carries nothing.
type Handle = Resource<wit::Transaction>;

pub fn handle() -> Handle {
    Resource::new_borrow(0)
}

impl wit::Host for Context {}

impl Context {
    fn matching(&self, table: Option<&str>) -> Result<Vec<usize>> {
        let tables = &self.transaction()?.tables;
        Ok((0..tables.len())
            .filter(|&index| table.is_none_or(|name| tables[index].table.is_selected_by(name)))
            .collect())
    }
}

impl wit::HostTransaction for Context {
    fn commit_lsn(&mut self, _: Handle) -> Result<u64> {
        Ok(self.transaction()?.commit_lsn.0)
    }

    fn xid(&mut self, _: Handle) -> Result<u32> {
        Ok(self.transaction()?.xid)
    }

    fn committed_at(&mut self, _: Handle) -> Result<i64> {
        Ok(self.transaction()?.committed_at.unix_micros())
    }

    fn attribution(&mut self, _: Handle) -> Result<String> {
        Ok(self.transaction()?.class.into_str().into())
    }

    fn action(&mut self, _: Handle) -> Result<Vec<(String, String)>> {
        let columns = self.transaction()?.action.iter().flatten();
        Ok(columns.filter_map(|(column, value)| Some((column.clone(), value.clone()?))).collect())
    }

    fn flag_names(&mut self, _: Handle) -> Result<Vec<String>> {
        let tx = self.transaction()?;
        let holds = |set: &&String| *set != flag::IMAGES_TRUNCATED || !tx.is_made_whole();
        Ok(tx.flags.iter().filter(holds).cloned().collect())
    }

    fn total(&mut self, _: Handle) -> Result<u64> {
        Ok(self.transaction()?.total)
    }

    fn changes_digest(&mut self, _: Handle) -> Result<String> {
        Ok(sha256_text(&self.transaction()?.digest()))
    }

    fn tables(&mut self, _: Handle) -> Result<Vec<wit::Table>> {
        Ok(self.list_tables()?.iter().map(|activity| table(&activity.table.layout)).collect())
    }

    fn counts(&mut self, _: Handle, table: String) -> Result<wit::Counts> {
        let matching = self
            .transaction()?
            .tables
            .iter()
            .filter(|activity| activity.table.is_selected_by(&table));
        let [inserts, updates, deletes, truncates] = Op::ALL.map(|op| {
            matching.clone().fold(0_u64, |sum, activity| sum.saturating_add(activity.counts.of(op)))
        });
        Ok(wit::Counts { inserts, updates, deletes, truncates })
    }

    fn changed_columns(&mut self, _: Handle, table: String) -> Result<Vec<(String, u64)>> {
        let mut counts = BTreeMap::<String, u64>::new();
        for index in self.matching(Some(&table))? {
            self.note_changed_columns_read(index)?;
            for (column, count) in self.shown_activity(index)?.changed_by_name() {
                let sum = counts.entry(column.into()).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        Ok(counts.into_iter().collect())
    }

    fn changes(
        &mut self,
        _: Handle,
        table: Option<String>,
        after_seq: u64,
        limit: u32,
    ) -> Result<Vec<wit::Change>> {
        let matching = self.matching(table.as_deref())?;
        matching.iter().try_for_each(|&index| self.note_images_read(index))?;
        let (tx, mut page) = (self.shown()?.clone(), Vec::new());
        self.pager
            .after(&tx, &matching, (after_seq, limit as usize), |it| page.push(change(it)))?;
        Ok(page)
    }

    fn messages(&mut self, _: Handle) -> Result<Vec<wit::Message>> {
        self.note_messages_read()?;
        let messages = self.transaction()?.messages.iter();
        Ok(messages
            .map(|m| wit::Message {
                prefix: m.prefix.clone(),
                content: m.content.clone(),
                after_seq: m.after_seq,
            })
            .collect())
    }

    fn packed_tables(&mut self, _: Handle) -> Result<Vec<u64>> {
        self.list_tables()?;
        let tx = self.shown()?;
        let entry = |(index, Activity { table, counts, .. }): (usize, &Activity)| {
            let kept = tx.kept_of(index);
            [table.id, counts.insert, counts.update, counts.delete, counts.truncate, kept]
        };
        Ok(tx.tables.iter().enumerate().map(entry).collect::<Vec<_>>().into_flattened())
    }

    fn table_at(&mut self, _: Handle, index: u32) -> Result<wit::Table> {
        self.list_tables()?;
        Ok(table(&self.shown_activity(index as usize)?.table.layout))
    }

    fn packed_changed_columns(&mut self, _: Handle, index: u32) -> Result<Vec<u64>> {
        self.note_changed_columns_read(index as usize)?;
        let activity = self.shown_activity(index as usize)?;
        let mut counts = activity.changed_columns.clone();
        counts.resize(activity.table.layout.columns.len(), 0);
        Ok(counts)
    }

    fn packed_changes(&mut self, _: Handle, index: u32, skip: u32) -> Result<Vec<u8>> {
        self.note_images_read(index as usize)?;
        let mut page = Vec::new();
        paging::skipping(self.shown()?, index as usize, skip.into(), |change| {
            page.extend_from_slice(change.packed.bytes());
        })?;
        Ok(page)
    }

    fn packed_page(&mut self, _: Handle, indexes: Vec<u32>, after_seq: u64) -> Result<Vec<u8>> {
        let mut activities: Vec<_> = indexes.into_iter().map(|index| index as usize).collect();
        activities.sort_unstable();
        activities.dedup();
        activities.iter().try_for_each(|&index| self.note_images_read(index))?;
        let (tx, mut page) = (self.shown()?.clone(), Vec::new());
        self.pager.after(&tx, &activities, (after_seq, usize::MAX), |change| {
            page.extend((change.activity as u32).to_le_bytes());
            page.extend_from_slice(change.packed.bytes());
        })?;
        Ok(page)
    }

    fn drop(&mut self, _: Handle) -> Result<()> {
        Ok(())
    }
}

fn table(layout: &Layout) -> wit::Table {
    let columns = layout
        .columns
        .iter()
        .map(|c| wit::Column { name: c.name.clone(), type_name: c.type_name.clone() });
    let name = format!("{}.{}", layout.schema, layout.name);
    wit::Table {
        name,
        root: layout.root.clone(),
        key: layout.key.clone(),
        columns: columns.collect(),
    }
}

fn change(Change { table, packed, .. }: Change<'_>) -> wit::Change {
    let columns = &table.layout.columns;
    let row = |image| cells(table, image);
    wit::Change {
        seq: packed.seq(),
        op: packed.op().into_str().into(),
        table: table.name.clone(),
        changed: packed.changed().map(|position| columns[position].name.clone()).collect(),
        old_row: packed.old_image().map(row),
        new_row: packed.new_image().map(row),
    }
}

fn cells(table: &Table, image: PackedImage<'_>) -> Vec<wit::Cell> {
    let columns = table.layout.columns.iter().enumerate();
    let cells = columns.filter_map(|(position, column)| {
        Some(wit::Cell { value: value(image.get(position))?, column: column.name.clone() })
    });
    cells.collect()
}

fn value(value: Value<'_>) -> Option<wit::Value> {
    Some(match value {
        Value::Absent => return None,
        Value::Text(text) => wit::Value::Text(text.into_owned()),
        Value::Null => wit::Value::Null,
        Value::NotSent => wit::Value::NotSent,
        Value::Sensitive(digest) => wit::Value::Sensitive(digest.into_owned()),
        Value::Raw(bytes) => wit::Value::Raw(bytes.into_owned()),
        Value::Cut { bytes, sha256 } => {
            wit::Value::Cut(wit::CutValue { bytes, sha256: hex::encode(sha256) })
        }
    })
}

impl boundary::Host for Context {
    fn publication(&mut self) -> Result<String> {
        Ok(self.boundary.publication.clone())
    }

    fn watched_tables(&mut self) -> Result<Vec<String>> {
        Ok(self.boundary.watched().to_vec())
    }

    fn writable_tables(&mut self) -> Result<Vec<String>> {
        self.naming.reads_writable = true;
        Ok(self.boundary.writable_tables.clone())
    }

    fn sensitive_columns(&mut self) -> Result<Vec<String>> {
        Ok(self.boundary.sensitive_columns.clone())
    }

    fn tables(&mut self) -> Result<Vec<wit::Table>> {
        Ok(self.naming.layouts(&self.boundary).iter().map(table).collect())
    }

    fn resolve_table(&mut self, name: String) -> Result<Result<String, String>> {
        Ok(Context::resolve_table(self, &name))
    }

    fn resolve_column(&mut self, table: String, name: String) -> Result<Result<String, String>> {
        Ok(Context::resolve_column(self, &table, &name))
    }
}

impl From<mirror::Moment> for Moment {
    fn from(moment: mirror::Moment) -> Self {
        match moment {
            mirror::Moment::Before => Self::Before,
            mirror::Moment::After => Self::After,
        }
    }
}

impl mirror::Host for Context {
    fn mirrored_tables(&mut self) -> Result<Vec<String>> {
        Ok(self.boundary.mirrored_tables.clone())
    }

    fn resolve_mirrored_table(&mut self, name: String) -> Result<Result<String, String>> {
        Ok(Context::resolve_mirrored_table(self, &name))
    }

    fn lookup(
        &mut self,
        _: Handle,
        table: String,
        key: Vec<String>,
        when: mirror::Moment,
    ) -> Result<Result<mirror::Answer, String>> {
        Ok(self.look_up(&table, &key, when.into())?.map(|row| match row {
            Row::Found(table, row) => {
                let image = PackedChange::first_in(&row).new_image().expect("it is an insert");
                mirror::Answer::Found(cells(&table, image))
            }
            Row::Missing => mirror::Answer::Missing,
            Row::Unknown(why) => mirror::Answer::Unknown(why),
        }))
    }

    fn packed_lookup(
        &mut self,
        _: Handle,
        table: String,
        key: Vec<String>,
        when: mirror::Moment,
    ) -> Result<Result<mirror::PackedAnswer, String>> {
        Ok(self.look_up(&table, &key, when.into())?.map(|row| match row {
            Row::Found(table, row) => mirror::PackedAnswer::Found((table.id, row)),
            Row::Missing => mirror::PackedAnswer::Missing,
            Row::Unknown(why) => mirror::PackedAnswer::Unknown(why),
        }))
    }

    fn layout(&mut self, _: Handle, name: String) -> Result<wit::Table> {
        let found = self.looked_up.iter().find(|(known, _)| *known == name);
        let none = || format_err!("it asked for the layout of a table that it had found no row in");
        Ok(table(&found.ok_or_else(none)?.1.layout))
    }
}

impl host::Host for Context {
    fn report(&mut self, finding: host::Finding) -> Result<()> {
        Context::report(
            self,
            finding.code,
            &finding.class,
            &finding.severity,
            &finding.message,
            &finding.changes,
        )
    }

    fn log(&mut self, level: String, message: String) -> Result<()> {
        // The prefix of a line counts, so that empty ones are a flood too.
        const LINE_OVERHEAD_BYTES: usize = 32;
        let mut log = self.surroundings.log_with_room(message.len() + LINE_OVERHEAD_BYTES)?;
        log.lines.push((level.parse().unwrap_or(tracing::Level::INFO), message));
        Ok(())
    }

    fn explain_trap(&mut self, message: String) -> Result<()> {
        self.trap_explanation = Some(text::shortened(&message, MAX_MESSAGE_BYTES).into_owned());
        Ok(())
    }
}

impl state::Host for Context {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        self.has_read_state = true;
        Ok(self.state.get(&key).cloned())
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<()> {
        self.write_state(key, Some(value))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        self.write_state(key, None)
    }

    fn keys(&mut self, prefix: String) -> Result<Vec<String>> {
        self.has_read_state = true;
        Ok(self.state.keys(&prefix))
    }
}
