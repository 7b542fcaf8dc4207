//! `undo`: a script for psql that puts a transaction's rows back. It reads only the store.
//!
//! What the evidence can rule out is a [`Refusal`] here. What depends on the database is checked by
//! the script, under its locks, at the moment that it runs.

mod footprint;
mod image;
mod later;
mod net;
mod plan;
mod reading;
mod refusal;
mod script;
#[cfg(test)]
mod tests;

use std::io::Write;

use anyhow::Context;
use serde::Serialize;

use self::later::LaterChanges;
use self::plan::Plan;
use self::reading::Original;
pub use self::refusal::Refusal;
use crate::evidence::Lsn;
use crate::store::{Location, StoreError};

/// The most that a script carries. Postgres holds it as one `jsonb`, which ends at 256 MiB.
const MAX_PLAN_BYTES: usize = 128 << 20;

#[derive(Debug, Default, Clone, Copy, clap::Args, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// Leave out the rows that have changed since, and name each
    #[arg(long)]
    #[param(required = false)]
    pub skip_changed: bool,
    /// Judge rows by their values alone, even if later transactions wrote them
    #[arg(long)]
    #[param(required = false)]
    pub allow_changed_back: bool,
    /// Put deleted rows back into tables with no primary key, where that can duplicate them
    #[arg(long)]
    #[param(required = false)]
    pub reinsert_keyless: bool,
    /// Go on although a cascade or a trigger may have written a table that is not watched
    #[arg(long)]
    #[param(required = false)]
    pub ignore_unwatched: bool,
    /// Write a script that does and checks everything, and then rolls back
    #[arg(long)]
    #[param(required = false)]
    pub dry_run: bool,
}

/// What a script will do, unless it finds that more rows have changed.
#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
#[schema(as = UndoSummary)]
pub struct Summary {
    #[schema(value_type = String)]
    pub commit_lsn: Lsn,
    /// The action that the script runs as.
    pub action_id: String,
    pub insert: u64,
    pub update: u64,
    pub delete: u64,
    /// Each row's name, and why.
    pub left_out: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no stored transaction {0}; `pgwitness log` lists them")]
    NotFound(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

/// `wanted` is a commit LSN, an action id or a record's number. A refusal writes nothing.
pub fn write_script(
    location: &Location,
    wanted: &str,
    options: Options,
    out: &mut dyn Write,
) -> Result<Summary, Error> {
    let original = Original::find(location, wanted)?;
    original.require_not_undone()?;
    let net = original.net_effect()?;
    let mut later = LaterChanges::to(&net, original.boundary.history);
    if !options.allow_changed_back {
        original.read_later(&mut later)?;
    }
    let (plan, mut summary) = Plan::new(original.tx(), &original.boundary, &net, &later, options)?;
    let script = script::of(original.tx(), &plan, &summary)?;
    summary.warnings.extend(script::memory_warning(script.len()));
    out.write_all(script.as_bytes()).context("cannot write the script")?;
    Ok(summary)
}

/// One transaction has one undo, so the ledger's key stops a second.
fn action_id(history: u32, commit_lsn: Lsn) -> String {
    format!("undo:{history}:{commit_lsn}")
}
