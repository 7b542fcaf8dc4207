//! Turns a block's body back into records.

use std::sync::Arc;

use super::body::{self, Parts};
use super::compression::{decompress, decompress_against};
use super::damaged;
use super::entry::{Entry, Text};
use super::run::{Item, RunStart};
use crate::evidence::chain::Hash;
use crate::evidence::compact::Expander;
use crate::evidence::decode::Decoder;
use crate::evidence::record::Record;
use crate::evidence::rows::Rows;
use crate::store::backend::Heading;
use crate::store::error::Result;

/// Remembers table layouts from one block to the next.
#[derive(Default)]
pub struct BlockReader {
    decoder: Decoder,
    expander: Expander,
}

impl BlockReader {
    /// The key of the base that reading this body needs.
    pub fn base_of(heading: &Heading, stored: &[u8]) -> Result<Option<u64>> {
        if body::is_sealed(stored) {
            Ok(body::decode(heading, stored)?.body.base)
        } else {
            Ok(None)
        }
    }

    /// The records, exactly as they were stored, or an error.
    pub fn read(&mut self, heading: &Heading, stored: &[u8], base: &[u8]) -> Result<Vec<Entry>> {
        let entries = self.read_unchecked(heading, stored, base)?;
        // Lines have no checksum but their hashes.
        let is_sound = body::is_sealed(stored)
            || entries.iter().map(|entry| entry.n).eq(heading.first_n..=heading.last.n)
                && entries.iter().all(|entry| entry.matches_hash(&mut Vec::new()));
        if is_sound { Ok(entries) } else { Err(damaged(heading, "do not match their hashes")) }
    }

    /// For a caller that checks every hash itself.
    pub fn read_unchecked(
        &mut self,
        heading: &Heading,
        stored: &[u8],
        base: &[u8],
    ) -> Result<Vec<Entry>> {
        let entries = if body::is_sealed(stored) {
            self.sealed(heading.first_n, &body::decode(heading, stored)?, base)
        } else {
            self.lines(stored)
        };
        entries.ok_or_else(|| damaged(heading, "cannot be read"))
    }

    fn lines(&mut self, frame: &[u8]) -> Option<Vec<Entry>> {
        let text = String::from_utf8(decompress(frame)?).ok()?;
        text.lines().map(|line| self.line(line)).collect()
    }

    /// `None` unless it is the line of a stored record.
    pub fn line(&mut self, line: &str) -> Option<Entry> {
        let (record, link) = self.decoder.decode_linked(line).ok()?;
        let (prev, hash) = (link.prev?.parse().ok()?, link.hash?.parse().ok()?);
        Some(Entry { n: link.n?, prev, hash, record, text: Text::Line(line.into()) })
    }

    fn sealed(&mut self, first_n: u64, parts: &Parts<'_>, base: &[u8]) -> Option<Vec<Entry>> {
        let runs = match parts.body.base {
            Some(_) => decompress_against(base, parts.frame)?,
            None => decompress(parts.frame)?,
        };
        let mut entries = Vec::with_capacity(parts.hashes.len());
        let (mut rest, mut prev) = (&runs[..], Hash(parts.body.prev));
        while !rest.is_empty() {
            let start: RunStart<'_> = take(&mut rest)?;
            let mut items = rest.split_off(..start.item_bytes)?;
            let mut values = rest.split_off(..start.value_bytes)?;
            let connector = start.connector.into();
            self.expander.start_run();
            while !items.is_empty() {
                let (record, text) = self.item(take(&mut items)?, &mut values, &connector)?;
                let hash = Hash(*parts.hashes.get(entries.len())?);
                entries.push(Entry { n: first_n + entries.len() as u64, prev, hash, record, text });
                prev = hash;
            }
        }
        (entries.len() == parts.hashes.len()).then_some(entries)
    }

    fn item(
        &mut self,
        item: Item<'_>,
        values: &mut &[u8],
        connector: &Arc<str>,
    ) -> Option<(Record, Text)> {
        let record = match item {
            Item::Transaction(it) => Record::Transaction(self.expander.expand(it, values)?.into()),
            Item::Changes(it) => Record::Changes(self.expander.expand(it, values)?.into()),
            Item::Rows(it, label) => {
                let label = serde_json::from_str(label).ok()?;
                Record::Rows(Rows::of_inserts(label, self.expander.expand(it, values)?)?.into())
            }
            Item::Draft(draft, seams) => {
                // Both seams lie between fields.
                draft.get(seams.n..seams.prev).filter(|_| seams.prev < draft.len())?;
                return Some((self.decoder.decode(draft).ok()?, Text::Draft(draft.into(), seams)));
            }
        };
        Some((record, Text::Unwritten { connector: connector.clone() }))
    }
}

fn take<'a, T: serde::Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}
