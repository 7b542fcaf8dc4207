//! Which findings and gaps someone has acknowledged.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::Time;
use super::orders::Acknowledgement;
use super::record::{Event, Record};
use crate::text::{counted, first_few};

#[derive(Debug, Serialize)]
pub struct Mark {
    /// Of the event.
    pub n: u64,
    pub at: Time,
    pub by: String,
    pub note: String,
}

#[derive(Default)]
pub struct Handled {
    records: HashMap<u64, Arc<Mark>>,
    gaps: HashMap<u64, Arc<Mark>>,
}

impl Handled {
    /// Takes record `n`. The first word on a finding or gap stands.
    pub fn take(&mut self, n: u64, record: &Record) {
        let Some(Acknowledgement { by, note, records, gaps }) = record.acknowledgement() else {
            return;
        };
        let mark = Arc::new(Mark { n, at: record.time(), by: by.clone(), note: note.clone() });
        for (marks, keys) in [(&mut self.records, records), (&mut self.gaps, gaps)] {
            for key in keys {
                marks.entry(*key).or_insert_with(|| mark.clone());
            }
        }
    }

    pub fn of(&self, n: u64, record: &Record) -> Option<&Mark> {
        let of_closed_gap = || self.of_gap(record.gap()?.id);
        self.records.get(&n).map(Arc::as_ref).or_else(of_closed_gap)
    }

    pub fn has_record(&self, n: u64) -> bool {
        self.records.contains_key(&n)
    }

    /// Only a gap that had closed is marked by its id.
    pub fn of_gap(&self, id: u64) -> Option<&Mark> {
        self.gaps.get(&id).map(Arc::as_ref)
    }
}

impl Acknowledgement {
    pub fn record(&self, at: Time) -> Record {
        let Self { by, note, records, .. } = self;
        let (count, numbers) = (counted(records.len() as u64, "record"), first_few(records, ", "));
        let detail = format!("{by} handled {count} ({numbers}): {note}");
        let event = Event::new(at, Event::ACKNOWLEDGED, detail);
        Record::Event(Box::new(Event { acknowledgement: Some(self.clone()), ..event }))
    }
}
