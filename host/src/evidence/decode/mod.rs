//! Reads records: those the host wrote, and the shorter ones that people type as fixtures.

pub mod json;
mod line;
mod link;
mod recorded;
mod rows;
mod tables;
#[cfg(test)]
mod tests;
mod typed;
mod verbatim;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use self::json::Str;
use self::line::TransactionLine;
pub use self::link::Link;
use self::tables::{Tables, named, qualified};
use super::attribution::Attribution;
use super::boundary::Boundary;
use super::record::{Event, FORMAT_VERSION, Finding, Gap, Kind, Record};
use super::spool::Spools;
use super::table::{Layout, Table};
use super::transaction::Transaction;
use super::{Lsn, Time};

pub const MAX_NESTING: usize = 64;
/// How much `tables` text is remembered, so that a line's layouts need not be parsed again.
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

/// The fields that are read before a line's type is known.
#[derive(Deserialize)]
struct Heading<'a> {
    v: Option<u64>,
    #[serde(borrow)]
    r#type: Str<'a>,
    id: Option<IgnoredAny>,
    from_lsn: Option<IgnoredAny>,
    // A typed line may use these names for anything.
    connector: Option<&'a RawValue>,
    n: Option<&'a RawValue>,
    prev: Option<&'a RawValue>,
    hash: Option<&'a RawValue>,
    verdict: Option<&'a RawValue>,
}

impl<'a> Heading<'a> {
    fn link(&self) -> Link<'a> {
        let text = |raw: &'a RawValue| {
            json::parse::<Str<'_>>(raw.get()).map_or(raw.get().into(), |text| text.0)
        };
        Link {
            connector: self.connector.map(text),
            n: self.n.and_then(|raw| raw.get().parse().ok()),
            prev: self.prev.map(text),
            hash: self.hash.map(text),
            verdict: self.verdict.map(text),
        }
    }
}

/// Reads the lines of one recording in order; what a typed line leaves out follows from them.
#[derive(Default)]
pub struct Decoder {
    boundary: Arc<Boundary>,
    boundary_tables: typed::Prepared,
    layouts: HashMap<Box<str>, Tables, xxhash_rust::xxh3::Xxh3DefaultBuilder>,
    remembered_bytes: usize,
    last_lsn: Lsn,
    last_time: Time,
    gaps: u64,
    recorded_transactions: bool,
    spools: Option<Spools>,
}

impl Decoder {
    /// It spools the rest of a typed transaction, which would otherwise be held in memory.
    pub fn spooling(spools: Spools) -> Self {
        Self { spools: Some(spools), ..Self::default() }
    }

    /// Whether every transaction so far was typed, and so counts as complete.
    pub fn is_typed(&self) -> bool {
        !self.recorded_transactions
    }

    pub fn decode(&mut self, line: &str) -> Result<Record, String> {
        Ok(self.decode_linked(line)?.0)
    }

    /// The record, and what the line says of its place in a chain.
    pub fn decode_linked<'a>(&mut self, line: &'a str) -> Result<(Record, Link<'a>), String> {
        let Some((tx, link)) = verbatim::read(line, |tables| self.declared_tables(tables).ok())
        else {
            return self.decode_any(line);
        };
        self.recorded_transactions = true;
        self.last_lsn = tx.commit_lsn;
        self.last_time = tx.committed_at;
        Ok((Record::Transaction(Arc::new(tx)), link))
    }

    /// The general reader.
    fn decode_any<'a>(&mut self, line: &'a str) -> Result<(Record, Link<'a>), String> {
        check_nesting(line)?;
        if !line.trim_start().starts_with('{') {
            return Err("expected a JSON object; a recording holds one record on each line".into());
        }
        let heading = json::parse::<Heading<'_>>(line)?;
        check_version(heading.v)?;
        let kind = heading.r#type.0.parse().map_err(|cause| format!("unknown type: {cause}"))?;
        let record = match kind {
            Kind::Transaction => self.transaction(&json::parse(line)?)?,
            Kind::Changes => {
                let line: line::PartLine<'_> = json::parse(line)?;
                let tables = self.declared_tables(line.tables.get())?;
                Record::Changes(Arc::new(recorded::read_part(&line, &tables)?))
            }
            Kind::Rows => Record::Rows(Arc::new(rows::read(line, &self.boundary)?)),
            Kind::Boundary => {
                self.boundary = Arc::new(boundary(line)?);
                self.boundary_tables = typed::Prepared::new();
                Record::Boundary(self.boundary.clone())
            }
            Kind::Gap => {
                let mut gap: Box<Gap> = json::parse(line)?;
                json::check_exact("id", gap.id)?;
                self.gaps += 1;
                gap.id = heading.id.map_or(self.gaps, |_| gap.id);
                gap.from_lsn = heading.from_lsn.map_or(self.last_lsn, |_| gap.from_lsn);
                Record::Gap(gap)
            }
            Kind::Checkpoint => Record::Checkpoint(json::parse(line)?),
            Kind::Halt => Record::Halt(json::parse(line)?),
            Kind::Event => {
                let event: Box<Event> = json::parse(line)?;
                event
                    .pruned
                    .iter()
                    .try_for_each(|pruned| json::check_exact("through", pruned.through))?;
                Record::Event(event)
            }
            Kind::Finding => {
                let finding: Box<Finding> = json::parse(line)?;
                finding.changes.iter().try_for_each(|&seq| json::check_exact("changes", seq))?;
                Record::Finding(finding)
            }
            Kind::Plugins => Record::Plugins(json::parse(line)?),
        };
        Ok((record, heading.link()))
    }

    fn transaction(&mut self, line: &TransactionLine<'_>) -> Result<Record, String> {
        check_version(line.v)?;
        let declared = line.tables.map(|raw| self.declared_tables(raw.get())).transpose()?;
        let mut tx: Transaction = match (&line.counts, &declared) {
            (Some(counts), Some(declared)) => recorded::read(line, counts, declared)?,
            (counts, declared) => {
                let declared = declared.clone().unwrap_or_default();
                let tables =
                    typed::tables(line, &declared, &self.boundary, &mut self.boundary_tables)?;
                match counts {
                    Some(counts) => recorded::read(line, counts, &tables)?,
                    None => typed::build(line, &tables, &self.boundary, self.spools.clone())?,
                }
            }
        };
        self.recorded_transactions |= line.changes_digest.is_some() && line.commit_lsn.is_some();
        self.last_lsn = line.commit_lsn.unwrap_or(Lsn(self.last_lsn.0.saturating_add(1)));
        self.last_time = line.committed_at.unwrap_or(self.last_time);
        tx.commit_lsn = self.last_lsn;
        tx.committed_at = self.last_time;
        tx.xid = line.xid;
        tx.action = line.action()?;
        let implied =
            if tx.action.is_some() { Attribution::Bound } else { Attribution::Unattributed };
        tx.class = line.class.unwrap_or(implied);
        Ok(Record::Transaction(Arc::new(tx)))
    }

    fn declared_tables(&mut self, json: &str) -> Result<Tables, String> {
        if let Some(tables) = self.layouts.get(json) {
            return Ok(tables.clone());
        }
        check_nesting(json)?;
        let layouts = json::parse::<BTreeMap<String, Layout>>(json)
            .map_err(|cause| format!("`tables`: {cause}"))?;
        let tables = layouts.into_iter().map(|(name, layout)| named(&name, layout).map(Table::new));
        let tables = Tables::new(tables.collect::<Result<_, _>>()?)?;
        self.remembered_bytes += json.len();
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            self.layouts.clear();
            self.remembered_bytes = json.len();
        }
        self.layouts.insert(json.into(), tables.clone());
        Ok(tables)
    }
}

fn check_nesting(text: &str) -> Result<(), String> {
    if json::nests_deeper_than(text, MAX_NESTING) {
        return Err(format!("the JSON nests deeper than the limit of {MAX_NESTING} levels"));
    }
    Ok(())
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
    let others = boundary.writable_tables.iter_mut().chain(&mut boundary.mirrored_tables);
    for table in boundary.watched_tables.iter_mut().flatten().chain(others) {
        *table = qualified(table);
    }
    for column in &mut boundary.sensitive_columns {
        if column.matches('.').count() == 1 {
            column.insert_str(0, "public.");
        }
    }
    for (name, layout) in std::mem::take(&mut boundary.tables) {
        typed::check_width(layout.columns.len().max(layout.key.len()))?;
        boundary.tables.insert(qualified(&name), named(&name, layout)?);
    }
    Ok(boundary)
}
