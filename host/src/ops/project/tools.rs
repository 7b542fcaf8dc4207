//! Runs a language's tools, and notes which of them a project has installed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

/// A project's list of pinned packages, and the copy that says they were installed.
pub struct Pins {
    list: Vec<u8>,
    copy: PathBuf,
}

impl Pins {
    /// The copy is kept in `folder` with the packages, so that it goes when they do.
    pub fn read(list: &Path, folder: &Path) -> Result<Self> {
        let list = std::fs::read(list).with_context(|| {
            format!(
                "cannot read {}, which pins the build's tools; copy it from a folder that `pgwitness plugin new` makes",
                list.display()
            )
        })?;
        Ok(Self { list, copy: folder.join(".pgwitness-installed") })
    }

    pub fn are_installed(&self) -> bool {
        std::fs::read(&self.copy).is_ok_and(|copy| copy == self.list)
    }

    pub fn mark_installed(&self) -> Result<()> {
        crate::files::replace(&self.copy, &self.list)
    }
}

pub fn command(program: impl AsRef<Path>, dir: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    // Standard output is kept for this program's own result.
    command.current_dir(dir).stdin(Stdio::null()).stdout(std::io::stderr());
    command
}
