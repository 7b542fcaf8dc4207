//! A record as it is read from a store.

use std::sync::Arc;

use crate::evidence::chain::{self, Hash, Head};
use crate::evidence::encode::{self, Seams};
use crate::evidence::record::Record;

#[derive(Clone)]
pub struct Entry {
    pub n: u64,
    pub prev: Hash,
    pub hash: Hash,
    pub record: Record,
    pub(super) text: Text,
}

/// What the record's line is made from.
#[derive(Clone)]
pub(super) enum Text {
    Line(String),
    Draft(String, Seams),
    /// A transaction's is written only when asked for, which a search mostly does not.
    Unwritten {
        connector: Arc<str>,
    },
}

impl Entry {
    fn before(&self) -> Head {
        Head { n: self.n - 1, hash: self.prev }
    }

    /// As an export has it, but for the verdict.
    pub fn line(&self) -> String {
        let chained = |draft: &[u8], seams| chain::line(draft, seams, self.before(), self.hash);
        let line = match &self.text {
            Text::Line(line) => return line.clone(),
            Text::Draft(draft, seams) => chained(draft.as_bytes(), *seams),
            Text::Unwritten { connector } => {
                let mut draft = Vec::with_capacity(3 * self.record.weight());
                let seams = encode::draft(&mut draft, &self.record, Some(connector));
                chained(&draft, seams)
            }
        };
        String::from_utf8(line).expect("canonical JSON is UTF-8")
    }

    pub(in crate::store) fn line_without_changes(&self) -> String {
        let (Record::Transaction(tx), mut draft) = (&self.record, Vec::new()) else {
            return self.line();
        };
        let connector = match &self.text {
            Text::Unwritten { connector } => Some(&**connector),
            _ => None,
        };
        let record = Record::Transaction(Arc::new(tx.without_changes()));
        let seams = encode::draft(&mut draft, &record, connector);
        let mut line = chain::line(&draft, seams, self.before(), self.hash);
        line.pop();
        line.extend(br#","changes_omitted":true}"#);
        String::from_utf8(line).expect("canonical JSON is UTF-8")
    }

    /// `scratch` is any buffer.
    pub fn matches_hash(&self, scratch: &mut Vec<u8>) -> bool {
        let matches = |draft: &[u8], seams| chain::hash(draft, seams, self.before()) == self.hash;
        match &self.text {
            Text::Line(line) => chain::line_has_hash(line, self.hash),
            Text::Draft(draft, seams) => matches(draft.as_bytes(), *seams),
            Text::Unwritten { connector } => {
                let seams = encode::draft(scratch, &self.record, Some(connector));
                matches(scratch, seams)
            }
        }
    }

    /// `None` unless it is a transaction whose changes are all there.
    pub fn matches_digest(&self) -> Option<bool> {
        let tx = self.record.transaction()?;
        tx.is_whole().then(|| !tx.states_digest() || tx.recomputed_digest() == Some(tx.digest()))
    }
}
