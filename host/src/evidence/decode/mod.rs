//! Reads records: those the host wrote, and the shorter ones that people type as fixtures.

pub mod json;
mod line;
mod recorded;
mod typed;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use self::json::Str;
use self::line::TransactionLine;
use super::attribution::Attribution;
use super::boundary::Boundary;
use super::record::{FORMAT_VERSION, Gap, Kind, Record};
use super::table::{Layout, Table};
use super::transaction::Transaction;
use super::{Lsn, Time};

pub const MAX_NESTING: usize = 64;
/// How much `tables` text is remembered, so that a line's layouts need not be parsed again.
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

/// Reads the lines of one recording in order; what a typed line leaves out follows from them.
#[derive(Default)]
pub struct Decoder {
    boundary: Arc<Boundary>,
    layouts: HashMap<Box<str>, Arc<[Arc<Table>]>, xxhash_rust::xxh3::Xxh3DefaultBuilder>,
    remembered_bytes: usize,
    last_lsn: Lsn,
    last_time: Time,
    gaps: u64,
    recorded_transactions: bool,
}

impl Decoder {
    /// Whether every transaction so far was typed, and so counts as complete.
    pub fn is_typed(&self) -> bool {
        !self.recorded_transactions
    }

    pub fn decode(&mut self, line: &str) -> Result<Record, String> {
        // The host writes `type` near the end; finding it there saves reading the line twice.
        let tail = &line.as_bytes()[line.len().saturating_sub(160)..];
        if memchr::memmem::find(tail, br#""type":"transaction","v":1,"#).is_some() {
            let parsed = json::parse::<TransactionLine<'_>>(line);
            if let Some(parsed) = parsed.ok().filter(|parsed| parsed.r#type.0 == "transaction") {
                return self.transaction(&parsed);
            }
        }
        if json::nests_deeper_than(line, MAX_NESTING) {
            return Err(format!("the JSON nests deeper than the limit of {MAX_NESTING} levels"));
        }
        if !line.trim_start().starts_with('{') {
            return Err("expected a JSON object; a recording holds one record on each line".into());
        }
        #[derive(Deserialize)]
        struct Heading<'a> {
            v: Option<u64>,
            #[serde(borrow)]
            r#type: Str<'a>,
            id: Option<IgnoredAny>,
            from_lsn: Option<IgnoredAny>,
        }
        let heading = json::parse::<Heading<'_>>(line)?;
        check_version(heading.v)?;
        Ok(match heading.r#type.0.parse().map_err(|cause| format!("unknown type: {cause}"))? {
            Kind::Transaction => return self.transaction(&json::parse(line)?),
            Kind::Boundary => {
                self.boundary = Arc::new(boundary(line)?);
                Record::Boundary(self.boundary.clone())
            }
            Kind::Gap => {
                let mut gap: Box<Gap> = json::parse(line)?;
                self.gaps += 1;
                gap.id = heading.id.map_or(self.gaps, |_| gap.id);
                gap.from_lsn = heading.from_lsn.map_or(self.last_lsn, |_| gap.from_lsn);
                Record::Gap(gap)
            }
            Kind::Checkpoint => Record::Checkpoint(json::parse(line)?),
            Kind::Halt => Record::Halt(json::parse(line)?),
            Kind::Event => Record::Event(json::parse(line)?),
            Kind::Finding => Record::Finding(json::parse(line)?),
            Kind::Plugins => Record::Plugins(json::parse(line)?),
        })
    }

    fn transaction(&mut self, line: &TransactionLine<'_>) -> Result<Record, String> {
        check_version(line.v)?;
        let declared = line.tables.map(|raw| self.declared_tables(raw)).transpose()?;
        let mut tx: Transaction = match (&line.counts, &declared) {
            (Some(counts), Some(declared)) => recorded::read(line, counts, declared)?,
            (counts, declared) => {
                let declared = declared.as_deref().unwrap_or_default();
                let tables = typed::tables(line, declared, &self.boundary)?;
                match counts {
                    Some(counts) => recorded::read(line, counts, &tables)?,
                    None => typed::build(line, &tables, &self.boundary)?,
                }
            }
        };
        self.recorded_transactions |= line.changes_digest.is_some() && line.commit_lsn.is_some();
        self.last_lsn = line.commit_lsn.unwrap_or(Lsn(self.last_lsn.0.saturating_add(1)));
        self.last_time = line.committed_at.unwrap_or(self.last_time);
        (tx.commit_lsn, tx.committed_at, tx.xid) = (self.last_lsn, self.last_time, line.xid);
        tx.action = line.action()?;
        let implied =
            if tx.action.is_some() { Attribution::Bound } else { Attribution::Unattributed };
        tx.class = line.class.unwrap_or(implied);
        Ok(Record::Transaction(Arc::new(tx)))
    }

    fn declared_tables(&mut self, raw: &RawValue) -> Result<Arc<[Arc<Table>]>, String> {
        if let Some(tables) = self.layouts.get(raw.get()) {
            return Ok(tables.clone());
        }
        let layouts = json::parse::<BTreeMap<String, Layout>>(raw.get())
            .map_err(|cause| format!("`tables`: {cause}"))?;
        let named = layouts.into_iter().map(|(name, layout)| typed::named(&name, layout));
        let tables: Arc<[_]> = named.map(Table::new).collect();
        self.remembered_bytes += raw.get().len();
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            self.layouts.clear();
            self.remembered_bytes = raw.get().len();
        }
        self.layouts.insert(raw.get().into(), tables.clone());
        Ok(tables)
    }
}

fn check_version(version: Option<u64>) -> Result<(), String> {
    match version {
        None | Some(FORMAT_VERSION) => Ok(()),
        Some(other) => Err(format!(
            "the record has format version {other}, and this pgwitness reads version \
             {FORMAT_VERSION}; upgrade pgwitness"
        )),
    }
}

fn boundary(line: &str) -> Result<Boundary, String> {
    let mut boundary: Boundary = json::parse(line)?;
    for table in boundary.watched_tables.iter_mut().flatten().chain(&mut boundary.writable_tables) {
        *table = typed::qualified(table);
    }
    for column in &mut boundary.sensitive_columns {
        if column.matches('.').count() == 1 {
            column.insert_str(0, "public.");
        }
    }
    let tables = std::mem::take(&mut boundary.tables).into_iter();
    boundary.tables = tables
        .map(|(name, layout)| (typed::qualified(&name), typed::named(&name, layout)))
        .collect();
    Ok(boundary)
}
