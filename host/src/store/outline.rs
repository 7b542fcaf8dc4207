//! The little that the log and the spans need to know of a record, taken as it is packed.

use super::log::Landmark;
use super::spans::FindingKind;
use super::terms::{Tag, term};
use crate::evidence::Lsn;
use crate::evidence::record::Record;

pub enum Outline {
    Transaction {
        commit: Lsn,
        /// The search term of its action.
        action: Option<u32>,
        minute: i64,
        kept_changes: u32,
    },
    /// With whether it is about the transaction before it.
    Finding(Box<FindingKind>, bool),
    Checkpoint(Lsn),
    Landmark(Box<Landmark>),
    Other,
}

impl Outline {
    pub fn of(record: &Record) -> Self {
        match record {
            Record::Transaction(tx) => Self::Transaction {
                commit: tx.commit_lsn,
                action: tx.action_field("action_id").map(|id| term(Tag::Action, id)),
                minute: tx.committed_at.unix_minute(),
                kept_changes: tx.changes().len() as u32,
            },
            Record::Finding(finding) => {
                Self::Finding(Box::new(FindingKind::of(finding)), record.belongs_to_transaction())
            }
            Record::Checkpoint(checkpoint) => Self::Checkpoint(checkpoint.complete_through),
            _ => Landmark::of(record).map_or(Self::Other, |it| Self::Landmark(Box::new(it))),
        }
    }
}
