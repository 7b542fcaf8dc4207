//! `backup`: a copy of a store as of one commit, which the host need not stop for.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::evidence::chain::Hash;
use crate::evidence::verify::{Fault, Verified};
use crate::store::{Location, Store};
use crate::witness::block_on;
use crate::witness::signals::{Repeat, stop_on_signal};

#[derive(Serialize)]
pub struct Backup {
    pub head: Hash,
    pub head_n: u64,
    pub bytes: u64,
}

/// The file appears only once it is whole and verified, and only its owner can read it.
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
        // A folder, since SQLite keeps a journal beside the copy.
        let scratch = tempfile::Builder::new().prefix(".backup-").tempdir_in(folder)?;
        let draft = scratch.path().join("copy");
        let backup = block_on(async {
            let (stop, draft) = (stop_on_signal(Repeat::Exits)?, draft.clone());
            let copying = tokio::task::spawn_blocking(move || copy(&store, &draft));
            stop.run_until_cancelled(copying).await.context("it was interrupted")??
        })?;
        std::fs::rename(draft, &to)?;
        std::fs::File::open(folder)?.sync_all()?;
        anyhow::Ok(backup)
    };
    write().with_context(|| format!("cannot back the store {location} up to {name}"))
}

/// Verified, so that a damaged store never replaces a good backup.
fn copy(store: &Store, to: &Path) -> Result<Backup> {
    let file = crate::files::append_private(to)?;
    store.back_up(to)?;
    file.sync_all()?;
    let copy = Location::of_file(to).context("the store holds nothing yet")?.open()?;
    let Verified { head, fault, .. } = crate::store::verify(&copy, Default::default())?;
    if let Some(Fault { n, problem }) = fault {
        bail!("it is damaged: record {n} {problem}; keep your earlier backups");
    }
    Ok(Backup { head: head.hash, head_n: head.n, bytes: copy.bytes() })
}
