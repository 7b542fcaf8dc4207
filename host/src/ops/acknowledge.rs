//! `ack`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::Continue;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::writing::{self, Errand};
use crate::config::Config;
use crate::evidence::Time;
use crate::evidence::orders::Acknowledgement;
use crate::evidence::record::Kind;
use crate::query::search::Search;
use crate::query::{Evidence, Group, Reading, Seen};
use crate::store::{Location, Request, RequestId, Store, Update};

const MAX_NOTE_BYTES: usize = 1000;
const MAX_NAME_BYTES: usize = 200;
/// More are spread over several events, so that no record grows large.
const RECORDS_IN_AN_EVENT: usize = 10_000;

/// The findings and gaps to mark.
pub enum Choice {
    Records(Vec<u64>),
    /// All that are open, and fit.
    Fitting(Box<Search>),
}

/// An acknowledgement that has been checked against the store, and is not in it yet.
#[derive(Default)]
pub struct Draft {
    by: String,
    note: String,
    /// By record number, with the id of a gap that has closed.
    chosen: BTreeMap<u64, Option<u64>>,
    already: Vec<u64>,
    warnings: Vec<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Outcome {
    /// The numbers of the records that were marked now.
    pub acknowledged: Vec<u64>,
    /// Those that were named, and had been marked before.
    pub already: Vec<u64>,
    /// Why a filter may have missed some; absent if it has not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Draft {
    /// One number that names no finding or gap refuses them all.
    pub fn new(
        evidence: &Evidence,
        choice: Choice,
        (by, note): (String, String),
        config: Option<&Config>,
    ) -> Result<Self> {
        let fits = |text: &str, most| !text.trim().is_empty() && text.len() <= most;
        ensure!(
            fits(&note, MAX_NOTE_BYTES),
            "the note must be a reason of 1 to {MAX_NOTE_BYTES} bytes"
        );
        ensure!(fits(&by, MAX_NAME_BYTES), "`by` must be a name of 1 to {MAX_NAME_BYTES} bytes");
        let mut draft = Self { by, note, ..Self::default() };
        // Read first, so that a gap that closes meanwhile is not taken as seen whole.
        let closed_gaps = evidence.closed_gaps()?;
        match choice {
            Choice::Records(numbers) => draft.choose_records(evidence, numbers)?,
            Choice::Fitting(search) => draft.choose_fitting(evidence, *search, config)?,
        }
        for gap in draft.chosen.values_mut() {
            gap.take_if(|id| !closed_gaps.contains(id));
        }
        Ok(draft)
    }

    fn choose_records(&mut self, evidence: &Evidence, numbers: Vec<u64>) -> Result<()> {
        let (handled, mut group) = (evidence.handled(0)?, None::<Group>);
        for n in BTreeSet::from_iter(numbers) {
            if group.as_ref().is_none_or(|group| group.last_n() < n) {
                group = evidence.holding(n)?;
            }
            let Some(entry) = group.iter().flat_map(Group::entries).find(|it| it.n == n) else {
                bail!(
                    "there is no finding or gap with record number {n}; `pgwitness findings --open` lists them"
                )
            };
            let kind = entry.record.kind();
            ensure!(
                matches!(kind, Kind::Finding | Kind::Gap),
                "record {n} is of type {kind}, not a finding or gap; `pgwitness findings --open` lists those"
            );
            match handled.of(n, &entry.record) {
                Some(_) => self.already.push(n),
                None => drop(self.chosen.insert(n, entry.record.gap().map(|gap| gap.id))),
            }
        }
        Ok(())
    }

    fn choose_fitting(
        &mut self,
        evidence: &Evidence,
        search: Search,
        config: Option<&Config>,
    ) -> Result<()> {
        let filter = evidence.filter(Search { open: true, ..search }, config)?;
        evidence.list(&filter, Reading::OldestFirst, |seen| {
            match seen {
                Seen::Group(group) => {
                    for entry in filter.picked_in(group, false) {
                        self.chosen.insert(entry.n, entry.record.gap().map(|gap| gap.id));
                    }
                }
                Seen::End(warnings) => self.warnings = warnings,
                Seen::SignedHead(_) | Seen::Revised(_) | Seen::Passed(_) => {}
            }
            Ok(Continue(()))
        })
    }

    /// Returns once it is in the chain.
    pub fn record(self, location: &Location, config: Option<&Config>) -> Result<Outcome> {
        let Self { by, note, chosen, already, warnings } = self;
        for some in Vec::from_iter(&chosen).chunks(RECORDS_IN_AN_EVENT) {
            let acknowledgement = Acknowledgement {
                by: by.clone(),
                note: note.clone(),
                records: some.iter().map(|(n, _)| **n).collect(),
                gaps: some.iter().filter_map(|(_, gap)| **gap).collect(),
            };
            writing::get_done(location, config, &acknowledgement)?;
        }
        Ok(Outcome { acknowledged: chosen.into_keys().collect(), already, warnings })
    }
}

impl Errand for Acknowledgement {
    fn request(&self) -> Request {
        Request::Acknowledge(self.clone())
    }

    fn is_done(&self, store: &Store, id: RequestId) -> Result<bool> {
        Ok(store.view()?.has_followed(id)?)
    }

    fn update(&self, store: &Store, id: RequestId) -> Result<Update> {
        let mut update = Update::default();
        store.view()?.note_followed(id, &mut update)?;
        update.records.push(self.record(Time::now()));
        Ok(update)
    }
}
