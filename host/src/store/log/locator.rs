//! Two bytes for each action, and two LSNs for each tile, by which a receipt finds its transaction
//! without reading every block's index. It is only a hint.

use std::ops::ControlFlow::{Break, Continue};

use super::rows::{self, Row, TILE_LEAVES};
use crate::evidence::Lsn;
use crate::store::backend::Space;
use crate::store::error::Result;
use crate::store::terms::{Tag, term};
use crate::store::view::View;

/// What the transactions of one tile are.
#[derive(Clone)]
pub struct Locator {
    lowest: u64,
    highest: u64,
    actions: Vec<[u8; 2]>,
}

impl Default for Locator {
    fn default() -> Self {
        Self { lowest: u64::MAX, highest: 0, actions: Vec::new() }
    }
}

fn abridged(term: u32) -> [u8; 2] {
    (term as u16).to_le_bytes()
}

impl Locator {
    pub fn add(&mut self, commit: Lsn, action: Option<u32>) {
        self.lowest = self.lowest.min(commit.0);
        self.highest = self.highest.max(commit.0);
        self.actions.extend(action.map(abridged));
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.lowest.to_le_bytes(), &self.highest.to_le_bytes(), self.actions.as_flattened()]
            .concat()
    }
}

pub enum Sought<'a> {
    Commit(Lsn),
    /// Under any of these ids.
    Action(&'a [String]),
}

impl Sought<'_> {
    fn terms(&self) -> Vec<u32> {
        match self {
            Self::Commit(lsn) => vec![term(Tag::CommitLsn, lsn.0.to_le_bytes())],
            Self::Action(ids) => ids.iter().map(|id| term(Tag::Action, id)).collect(),
        }
    }

    /// `None` if the row cannot be read.
    fn may_be_in(&self, row: &[u8], terms: &[u32]) -> Option<bool> {
        let (lowest, rest) = row.split_first_chunk()?;
        let (highest, actions) = rest.split_first_chunk()?;
        let commits = u64::from_le_bytes(*lowest)..=u64::from_le_bytes(*highest);
        Some(match self {
            Self::Commit(lsn) => commits.contains(&lsn.0),
            // A match that is off by one byte costs only a look at an index.
            Self::Action(_) => {
                terms.iter().any(|term| memchr::memmem::find(actions, &abridged(*term)).is_some())
            }
        })
    }
}

impl View<'_> {
    /// The record after which to search. `None` if there is no log, or no block seems to hold it.
    pub fn locate(&self, sought: &Sought<'_>) -> Result<Option<u64>> {
        let Some(log) = self.log()? else { return Ok(None) };
        let (terms, mut likely) = (sought.terms(), Vec::new());
        let mut next = log.pruned_leaves / TILE_LEAVES;
        self.values(Space::Log, &Row::Locator.keys(next..u64::MAX), |key, row| {
            let tile = rows::number_in(key)?;
            // A tile that two writers shared has no row, and nor has the last.
            likely.extend((next < tile).then_some(next..tile));
            next = tile.saturating_add(1);
            likely.extend((sought.may_be_in(row, &terms) != Some(false)).then_some(tile..next));
            Ok(Continue(()))
        })?;
        likely.push(next..u64::MAX);
        let n_before = |tile: u64| log.placement.n_at(tile.saturating_mul(TILE_LEAVES));
        for tiles in likely {
            let mut found = None;
            self.blocks_after(n_before(tiles.start), |heading, index| {
                if terms.iter().any(|term| index.holds(*term)) {
                    found = Some(heading.first_n - 1);
                }
                let is_done = found.is_some() || heading.last.n >= n_before(tiles.end);
                Ok(if is_done { Break(()) } else { Continue(()) })
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
