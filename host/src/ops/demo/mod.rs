//! `demo`: the whole story, on a throwaway Postgres or from a recording of it.

mod live;
mod narrator;
mod recorded;
mod story;
mod traffic;

use std::path::Path;

use anyhow::Result;

pub use self::narrator::{Judged, Narrator};
pub use self::story::Scene;
use crate::source::throwaway;
use crate::witness::block_on;

/// `output` is where to save it as a recording.
pub fn perform(output: Option<&Path>, narrator: &mut dyn Narrator) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("pgwitness-demo-").tempdir()?;
    let records = match throwaway::find_bin() {
        Some(bin) => block_on(live::perform(&bin, folder.path(), narrator))?,
        None => recorded::perform(folder.path(), narrator)?,
    };
    let Some(path) = output else { return Ok(()) };
    let mut writer = crate::pipeline::recording::Writer::create(path)?;
    records.iter().try_for_each(|record| writer.write(record))?;
    Ok(writer.flush()?)
}
