//! A plugin's lookups: under its own names for the columns, and with a note of each unknown.

use std::sync::Arc;

use wasmtime::{Result, format_err};

use super::context::{COLUMN_UNCERTAIN, Context, MAX_MESSAGE_BYTES};
use crate::evidence::table::Table;
use crate::mirror::{Answer, Moment};
use crate::text;

pub const ROW_UNKNOWN: &str = "row_unknown";

pub enum Row {
    /// A packed insert into this table.
    Found(Arc<Table>, Vec<u8>),
    Missing,
    Unknown(String),
}

impl Context {
    fn require_mirrored(&self, table: &str) -> Result<(), String> {
        if self.boundary.mirrors(table) {
            return Ok(());
        }
        let table = text::shortened(table, MAX_MESSAGE_BYTES);
        Err(format!("{table} is not mirrored; add it to witness.mirrored_tables"))
    }

    pub fn resolve_mirrored_table(&mut self, typed: &str) -> Result<String, String> {
        let table = self.boundary.resolve_table(&text::shortened(typed, MAX_MESSAGE_BYTES))?;
        self.require_mirrored(&table).map(|()| table)
    }

    pub fn look_up(
        &mut self,
        table: &str,
        key: &[String],
        moment: Moment,
    ) -> Result<Result<Row, String>> {
        self.transaction()?;
        if let Err(refusal) = self.require_mirrored(table) {
            return Ok(Err(refusal));
        }
        let answer = self.mirror.lock().lookup(table, key, moment);
        Ok(Ok(match answer.ok_or_else(|| format_err!("the mirror cannot be read"))? {
            Answer::KeyHas(columns) => {
                let (columns, given) = (text::counted(columns as u64, "column"), key.len());
                return Ok(Err(format!(
                    "the key of {table} has {columns}, and the lookup gave {given}"
                )));
            }
            Answer::Missing => Row::Missing,
            Answer::Unknown(why) => {
                let table = text::shortened(table, MAX_MESSAGE_BYTES);
                let what = format!("a row of {table} is unknown, because {why}");
                self.note_unseen(ROW_UNKNOWN, what.clone());
                Row::Unknown(what)
            }
            Answer::Found(real, row) => Row::Found(self.show_mirrored(table, &real), row),
        }))
    }

    fn show_mirrored(&mut self, name: &str, real: &Table) -> Arc<Table> {
        let shown = self.naming.show_table(real, &self.boundary);
        if !self.looked_up.iter().any(|(known, _)| known == name) {
            self.looked_up.push((name.into(), shown.table.clone()));
            if shown.doubts.iter().any(Option::is_some) {
                let what =
                    format!("a column of {name} has the name that the plugin knows another by");
                self.note_unseen(COLUMN_UNCERTAIN, what);
            }
        }
        shown.table.clone()
    }
}
