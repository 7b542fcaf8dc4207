//! Where the records are that bear on other records: boundaries, lists of plugins, and gaps.
//!
//! Each head signs a digest of them, so that none can be hidden from a receipt or from a prune.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Continue;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::not_as_signed;
use super::rows::{self, Row};
use crate::evidence::Lsn;
use crate::evidence::chain::Hash;
use crate::evidence::record::Record;
use crate::evidence::sha256::Sha256;
use crate::store::backend::Space;
use crate::store::error::Result;
use crate::store::values;
use crate::store::view::View;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landmark {
    Boundary { history: u32 },
    Plugins,
    Gap { id: u64, from: Lsn, to: Option<Lsn> },
}

impl Landmark {
    pub fn of(record: &Record) -> Option<Self> {
        match record {
            Record::Boundary(boundary) => Some(Self::Boundary { history: boundary.history }),
            Record::Plugins(_) => Some(Self::Plugins),
            Record::Gap(gap) => Some(Self::Gap { id: gap.id, from: gap.from_lsn, to: gap.to_lsn }),
            _ => None,
        }
    }

    /// The digest of those before it, and this as record `n`.
    pub fn after(self, digest: Hash, n: u64) -> Hash {
        Hash(Sha256::of(&[&digest.0, &n.to_be_bytes(), &values::to_json(&self)]))
    }
}

/// By record number.
pub struct Landmarks(pub BTreeMap<u64, Landmark>);

/// The latest form of a gap, and the number of that record.
pub struct GapMark {
    pub n: u64,
    pub from: Lsn,
    pub to: Option<Lsn>,
}

impl Landmarks {
    /// Fails unless they have this digest.
    pub fn read(view: &View<'_>, digest: Hash) -> Result<Self> {
        let mut all = Self(BTreeMap::new());
        view.values(Space::Log, &Row::Landmark.keys(0..u64::MAX), |key, json| {
            all.0.insert(rows::number_in(key)?, values::from_json(Space::Log, json)?);
            Ok(Continue(()))
        })?;
        if all.digest() != digest {
            return Err(not_as_signed("its list of gaps, boundaries and plugins"));
        }
        Ok(all)
    }

    pub fn digest(&self) -> Hash {
        self.0.iter().fold(Hash::default(), |digest, (n, it)| it.after(digest, *n))
    }

    pub fn boundary_at(&self, n: u64) -> Option<u64> {
        self.last_through(n, |it| matches!(it, Landmark::Boundary { .. }))
    }

    pub fn plugins_at(&self, n: u64) -> Option<u64> {
        self.last_through(n, |it| *it == Landmark::Plugins)
    }

    fn last_through(&self, n: u64, is_wanted: impl Fn(&Landmark) -> bool) -> Option<u64> {
        self.0.range(..=n).rev().find(|(_, it)| is_wanted(it)).map(|(n, _)| *n)
    }

    /// The records that are of the same history as record `n`. The latest ends at `u64::MAX`.
    pub fn history_around(&self, n: u64) -> Range<u64> {
        let (mut start, mut current) = (0, None);
        for (&at, landmark) in &self.0 {
            let Landmark::Boundary { history } = *landmark else { continue };
            match current.replace(history) {
                Some(before) if before != history && at > n => return start..at,
                Some(before) if before != history => start = at,
                _ => {}
            }
        }
        start..u64::MAX
    }

    pub fn gaps_among(&self, records: Range<u64>) -> impl Iterator<Item = GapMark> {
        let mut by_id = BTreeMap::new();
        for (&n, landmark) in self.0.range(records) {
            if let Landmark::Gap { id, from, to } = *landmark {
                by_id.insert(id, GapMark { n, from, to });
            }
        }
        by_id.into_values()
    }
}
