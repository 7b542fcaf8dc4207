//! `backup`: a copy of a store as of one commit, which the host need not stop for.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::evidence::chain::Hash;
use crate::store::Location;

#[derive(Serialize)]
pub struct Backup {
    pub head: Hash,
    pub head_n: u64,
    pub bytes: u64,
}

/// The file appears only once it is whole, and only its owner can read it.
pub fn back_up(location: &Location, to: &Path, may_replace: bool) -> Result<Backup> {
    let store = location.open()?;
    let name = to.display();
    if location.owns(to) || Location::of_file(to).is_some_and(|it| it.is_in_use()) {
        bail!("{name} is a store in use, or one of its files; name another file");
    } else if to.is_dir() {
        bail!("{name} is a folder; name a file in it");
    } else if to.exists() && !to.is_file() {
        bail!("{name} is not a regular file; name another");
    } else if to.exists() && !may_replace {
        bail!("{name} already exists; name another file, or pass --force to replace it");
    }
    let write = || {
        let to = std::path::absolute(to)?;
        let folder = to.parent().unwrap_or(&to);
        let file = tempfile::Builder::new().prefix(".backup-").tempfile_in(folder)?;
        store.back_up(file.path())?;
        file.as_file().sync_all()?;
        let copy = Location::of_file(file.path()).context("the store holds nothing yet")?.open()?;
        let view = copy.view()?;
        view.check_end()?;
        let head = view.head()?;
        let backup = Backup { head: head.hash, head_n: head.n, bytes: copy.bytes() };
        file.persist(&to)?;
        std::fs::File::open(folder)?.sync_all()?;
        anyhow::Ok(backup)
    };
    write().with_context(|| format!("cannot back the store {location} up to {name}"))
}
