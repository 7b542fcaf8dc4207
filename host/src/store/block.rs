//! Blocks of records: writing them, and reading them back.
//!
//! A commit must be durable at once, however small, but small blocks compress and search badly.
//! So each commit writes a small block, and once those add up they are replaced by one large one.

use std::io::Read;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::terms;
use crate::evidence::chain::Head;
use crate::evidence::record::Record;

/// Large enough to compress well, small enough that merging does not show in commit latency.
const FULL_BLOCK_BYTES: usize = 512 << 10;

/// The records since the last full block.
pub struct Tail {
    pub head: Head,
    history: u32,
    lines: Vec<u8>,
    terms: Vec<u32>,
    /// For each record, its time.
    times: Vec<i64>,
    /// How much of the three is in the file already, as small blocks.
    written: Extent,
    compressor: zstd::bulk::Compressor<'static>,
    compressed: Vec<u8>,
}

#[derive(Default, Clone, Copy)]
struct Extent {
    bytes: usize,
    terms: usize,
    records: usize,
}

impl Tail {
    pub fn new() -> Result<Self> {
        let (head, history, lines, terms, times, written, compressed) = Default::default();
        Ok(Self {
            head,
            history,
            lines,
            terms,
            times,
            written,
            compressor: zstd::bulk::Compressor::new(1)?,
            compressed,
        })
    }

    /// Call at the start of a write. Starts afresh if the file is not as this tail left it.
    pub fn resume(&mut self, db: &Connection) -> Result<()> {
        let (head, history) = stored_head(db)?;
        if head != self.head {
            (self.head, self.history) = (head, history);
            self.clear();
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.lines.clear();
        self.lines.shrink_to(2 * FULL_BLOCK_BYTES);
        self.terms.clear();
        self.times.clear();
        self.written = Extent::default();
    }

    pub fn history(&self) -> u32 {
        self.history
    }

    /// Chains a record, and returns its line.
    pub fn append(&mut self, db: &Connection, connector: &str, record: &Record) -> Result<&[u8]> {
        let history =
            if let Record::Boundary(boundary) = record { boundary.history } else { self.history };
        // A transaction's findings stay in its block, so that its verdict is read from one.
        if history != self.history
            || self.lines.len() >= FULL_BLOCK_BYTES && !record.belongs_to_transaction()
        {
            self.merge(db)?;
            self.history = history;
        }
        let start = self.lines.len();
        self.head.append(&mut self.lines, connector, record);
        self.note(record);
        Ok(&self.lines[start..self.lines.len() - 1])
    }

    fn note(&mut self, record: &Record) {
        terms::collect(record, &mut self.terms);
        self.times.push(record.time().unix_micros());
    }

    /// Writes what was appended since the last call.
    pub fn write(&mut self, db: &Connection) -> Result<()> {
        if self.lines.len() >= FULL_BLOCK_BYTES {
            return self.merge(db);
        }
        self.insert(db, self.written)?;
        self.written =
            Extent { bytes: self.lines.len(), terms: self.terms.len(), records: self.times.len() };
        Ok(())
    }

    fn merge(&mut self, db: &Connection) -> Result<()> {
        if self.written.records > 0 {
            db.prepare_cached("DELETE FROM blocks WHERE last_n > ?")?
                .execute([self.head.n - self.times.len() as u64])?;
        }
        self.insert(db, Extent::default())?;
        self.clear();
        Ok(())
    }

    fn insert(&mut self, db: &Connection, from: Extent) -> Result<()> {
        let (lines, times) = (&self.lines[from.bytes..], &self.times[from.records..]);
        if times.is_empty() {
            return Ok(());
        }
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(lines.len()));
        self.compressor.compress_to_buffer(lines, &mut self.compressed)?;
        db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(
            params![
                self.head.n,
                self.head.n + 1 - times.len() as u64,
                self.head.hash,
                self.history,
                times.iter().min(),
                times.iter().max(),
                terms::pack(&self.terms[from.terms..]),
                self.compressed,
            ],
        )?;
        self.compressed.shrink_to(FULL_BLOCK_BYTES);
        Ok(())
    }

    /// Writes records that are already chained, and consecutive, as a block of their own.
    pub fn rewrite(db: &Connection, history: u32, entries: &[super::Entry]) -> Result<()> {
        let Some(last) = entries.last() else { return Ok(()) };
        let mut block =
            Self { head: Head { n: last.n, hash: last.hash()? }, history, ..Self::new()? };
        for entry in entries {
            block.lines.extend(entry.line.bytes().chain([b'\n']));
            block.note(&entry.record);
        }
        block.insert(db, Extent::default())
    }
}

/// The last record, and the history that it belongs to.
pub fn stored_head(db: &Connection) -> Result<(Head, u32)> {
    let mut select = db.prepare_cached(
        "SELECT last_n, last_hash, history FROM blocks ORDER BY last_n DESC LIMIT 1",
    )?;
    let last =
        select.query_row([], |row| Ok((Head { n: row.get(0)?, hash: row.get(1)? }, row.get(2)?)));
    Ok(last.optional()?.unwrap_or_default())
}

pub struct Block {
    pub first_n: u64,
    pub last_n: u64,
    pub history: u32,
    compressed: Vec<u8>,
}

/// What is known of a block without reading its records.
pub struct Summary<'a> {
    pub earliest: i64,
    pub latest: i64,
    pub terms: &'a [u8],
}

impl Block {
    /// The first block with a record past `after` that `wanted` picks.
    pub fn next(
        db: &Connection,
        after: u64,
        wanted: impl Fn(&Summary<'_>) -> bool,
    ) -> Result<Option<Self>> {
        let mut select = db.prepare_cached(
            "SELECT last_n, earliest, latest, terms FROM blocks WHERE last_n > ? ORDER BY last_n",
        )?;
        let mut rows = select.query([after.min(i64::MAX as u64)])?;
        while let Some(row) = rows.next()? {
            if wanted(&Summary {
                earliest: row.get(1)?,
                latest: row.get(2)?,
                terms: row.get_ref(3)?.as_blob()?,
            }) {
                // The open query keeps the snapshot, so a merge cannot take the block away.
                let mut select = db.prepare_cached(
                    "SELECT first_n, last_n, history, lines FROM blocks WHERE last_n = ?",
                )?;
                let read = |row: &rusqlite::Row<'_>| {
                    Ok(Self {
                        first_n: row.get(0)?,
                        last_n: row.get(1)?,
                        history: row.get(2)?,
                        compressed: row.get(3)?,
                    })
                };
                return Ok(Some(select.query_row([row.get::<_, u64>(0)?], read)?));
            }
        }
        Ok(None)
    }

    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        zstd::Decoder::with_buffer(&self.compressed[..])
            .and_then(|mut decoder| decoder.read_to_string(&mut text))
            .with_context(|| self.damaged())?;
        Ok(text)
    }

    pub fn damaged(&self) -> String {
        format!(
            "records {} to {} are damaged; run `pgwitness verify`, and restore the store from a backup",
            self.first_n, self.last_n
        )
    }
}
