//! Takes up the silences that the command asks for, and sees them out.

use crate::evidence::Time;
use crate::evidence::record::{Event, Gap, Record};
use crate::evidence::silence::{Silence, Silences};
use crate::store::{Request, RequestId, Store, StoreError, key};

pub struct Silencing {
    pub silences: Silences,
}

impl Silencing {
    pub fn new(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { silences: store.view()?.state(key::SILENCES)? })
    }

    /// If the silences have changed: the records of that, and those that are now over.
    pub fn follow(
        &mut self,
        requests: &[(RequestId, Request)],
    ) -> Option<(Vec<Record>, Vec<Silence>)> {
        let mut records = Vec::new();
        for (_, request) in requests {
            if let Request::Silence(order) = request {
                records.extend(self.silences.follow(order));
            }
        }
        let over = self.silences.expire(Time::now());
        (!records.is_empty() || !over.is_empty()).then_some((records, over))
    }
}

/// For a gap that opened in a silence and outlasts it, of which nobody would hear otherwise.
pub fn reminder(gap: &Gap) -> Record {
    let detail = format!(
        "gap {} ({}) opened during a silence, and is still open: {}",
        gap.id, gap.code, gap.detail
    );
    let event = Event {
        tables: gap.tables.clone(),
        ..Event::new(Time::now(), Event::GAP_STILL_OPEN, detail)
    };
    Record::Event(Box::new(event))
}
