//! The little that the log needs to know of a record, which is packed before it has a place.

use super::landmarks::Landmark;
use crate::evidence::Lsn;
use crate::evidence::record::Record;
use crate::store::terms::{Tag, term};

pub enum Outline {
    /// With the search term of its action.
    Transaction(Lsn, Option<u32>),
    Checkpoint(Lsn),
    Landmark(Box<Landmark>),
    Other,
}

impl Outline {
    pub fn of(record: &Record) -> Self {
        match record {
            Record::Transaction(tx) => {
                let action = tx.action_field("action_id").map(|id| term(Tag::Action, id));
                Self::Transaction(tx.commit_lsn, action)
            }
            Record::Checkpoint(checkpoint) => Self::Checkpoint(checkpoint.complete_through),
            _ => Landmark::of(record).map_or(Self::Other, |it| Self::Landmark(Box::new(it))),
        }
    }
}
