//! Reads records back, with their verdicts.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result, anyhow};

use super::Store;
use super::block::{self, Block};
use super::filter::{Filter, Fit};
use crate::evidence::Lsn;
use crate::evidence::chain::{Head, Verifier};
use crate::evidence::decode::Decoder;
use crate::evidence::record::{Class, Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::{self, Coverage, Verdict};

pub struct Entry {
    pub n: u64,
    /// As stored.
    pub line: String,
    pub record: Record,
}

impl Entry {
    pub(super) fn hash(&self) -> Result<String> {
        Ok(serde_json::from_str::<Head>(&self.line)?.hash)
    }
}

/// A record and, if it is a transaction, its findings and verdict.
pub struct Group {
    pub first: Entry,
    pub findings: Vec<Entry>,
    pub verdict: Option<Verdict>,
    /// The gaps that cover the transaction.
    pub gaps: Vec<Gap>,
}

impl Group {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.first).chain(&self.findings)
    }

    pub fn transaction(&self) -> Option<&Transaction> {
        self.first.record.transaction()
    }

    /// The weightiest class among its findings.
    pub fn worst(&self) -> Option<Class> {
        verdict::worst(self.findings.iter().map(|entry| &entry.record))
    }

    /// The first record's line, with the verdict that an export adds to a transaction.
    pub fn exported_line(&self) -> std::borrow::Cow<'_, str> {
        match (self.verdict, self.first.line.strip_suffix('}')) {
            (Some(verdict), Some(open)) => format!(r#"{open},"verdict":"{verdict}"}}"#).into(),
            _ => self.first.line.as_str().into(),
        }
    }
}

/// Reads the groups that fit a filter, up to the head as it was at the start. It holds no lock
/// between calls, so a slow reader does not hold the host up.
pub struct Scan<'a> {
    store: &'a Store,
    filter: &'a Filter,
    /// Records up to this number are not wanted, or have been read.
    after: u64,
    pub head: Head,
    coverage: BTreeMap<u32, Coverage>,
    decoder: Decoder,
    ready: VecDeque<Group>,
    /// The transactions and gaps passed over that could hide a change to the row asked for.
    maybes: u64,
    /// The first transaction passed over only because its verdict is still pending.
    pub first_undecided: Option<u64>,
}

impl Store {
    pub fn head(&self) -> Result<Head> {
        Ok(block::stored_head(&self.db)?.0)
    }

    /// The gaps with an id above `after`, each in its latest form and with its history.
    pub fn gaps(&self, after: u64) -> Result<Vec<(u32, Gap)>> {
        let mut select =
            self.db.prepare_cached("SELECT history, json FROM gaps WHERE id > ? ORDER BY id")?;
        let rows = select.query_map([after.min(i64::MAX as u64)], |row| {
            Ok((row.get(0)?, row.get::<_, String>(1)?))
        })?;
        rows.map(|row| {
            row.map_err(Into::into)
                .and_then(|(history, json)| Ok((history, serde_json::from_str(&json)?)))
        })
        .collect()
    }

    pub fn scan<'a>(&'a self, filter: &'a Filter, after: u64) -> Result<Scan<'a>> {
        let snapshot = self.db.unchecked_transaction()?;
        let (head, cursor, gaps) = (self.head()?, self.cursor()?, self.gaps(0)?);
        drop(snapshot);
        let mut coverage = BTreeMap::<u32, Coverage>::new();
        for (history, gap) in gaps {
            coverage.entry(history).or_default().note_gap(gap);
        }
        // What an earlier history had not checkpointed, the gap that ended it covers.
        for history in 1..cursor.history() {
            coverage.entry(history).or_default().complete_through = Lsn(u64::MAX);
        }
        coverage.entry(cursor.history()).or_default().complete_through = cursor.checkpointed();
        Ok(Scan {
            store: self,
            filter,
            after,
            head,
            coverage,
            decoder: Decoder::default(),
            ready: VecDeque::new(),
            maybes: 0,
            first_undecided: None,
        })
    }

    /// Feeds every stored line to the verifier.
    pub fn verify(&self, verifier: &mut Verifier) -> Result<()> {
        // One snapshot, or a prune in the meantime would look like tampering.
        let _snapshot = self.db.unchecked_transaction()?;
        let mut after = 0;
        while let Some(block) = Block::next(&self.db, after, |_| true)? {
            match block.text() {
                Ok(text) => text.lines().for_each(|line| verifier.add(line)),
                Err(error) => verifier.add_unreadable(&error.root_cause().to_string()),
            }
            after = block.last_n;
        }
        Ok(())
    }
}

impl Block {
    /// Its records past `after`.
    pub(super) fn entries(&self, after: u64, decoder: &mut Decoder) -> Result<Vec<Entry>> {
        let entry = |(n, line): (u64, &str)| {
            let record = decoder
                .decode(line)
                .map_err(|cause| anyhow!(cause))
                .with_context(|| self.damaged())?;
            Ok(Entry { n, line: line.to_owned(), record })
        };
        (self.first_n..).zip(self.text()?.lines()).filter(|(n, _)| *n > after).map(entry).collect()
    }
}

impl Scan<'_> {
    pub fn next(&mut self) -> Result<Option<Group>> {
        while self.ready.is_empty() && self.after < self.head.n {
            match Block::next(&self.store.db, self.after, |block| self.filter.may_be_in(block))? {
                Some(block) => self.read(&block)?,
                None => self.after = self.head.n,
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Why what has been read so far may not be the whole answer.
    pub fn warning(&self) -> Option<String> {
        let mut causes = Vec::new();
        if self.maybes > 0 {
            causes.push(format!(
                "in {} (gaps, truncates, changes whose key is not known, or transactions past the \
                 image cap)",
                crate::text::counted(self.maybes, "other place")
            ));
        }
        if self.filter.is_rekeyed {
            causes.push("while its table had another primary key".into());
        }
        (!causes.is_empty()).then(|| {
            format!(
                "this answer may be incomplete: the row could also have changed {}; search without \
                 the key to see them",
                causes.join(", or ")
            )
        })
    }

    fn read(&mut self, block: &Block) -> Result<()> {
        // From the start, since `after` may lie among the findings of a transaction.
        let entries = block.entries(0, &mut self.decoder)?;
        let mut entries = entries.into_iter().take_while(|entry| entry.n <= self.head.n).peekable();
        let coverage = self.coverage.entry(block.history).or_default();
        while let Some(first) = entries.next() {
            let findings: Vec<_> =
                std::iter::from_fn(|| entries.next_if(|next| next.record.belongs_to_transaction()))
                    .collect();
            if findings.last().unwrap_or(&first).n <= self.after {
                continue;
            }
            let mut group = Group { first, findings, verdict: None, gaps: Vec::new() };
            if let Some(commit_lsn) = group.transaction().map(|tx| tx.commit_lsn) {
                group.verdict = Some(coverage.verdict(commit_lsn, group.worst()));
                group.gaps = coverage.gaps_over(commit_lsn).cloned().collect();
            }
            match self.filter.fit(&group) {
                Fit::Yes => self.ready.push_back(group),
                Fit::Maybe => self.maybes += 1,
                Fit::NotYet => drop(self.first_undecided.get_or_insert(group.first.n)),
                Fit::No => {}
            }
        }
        self.after = block.last_n;
        Ok(())
    }
}
