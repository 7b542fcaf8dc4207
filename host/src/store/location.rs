//! Where a connector's store is, and opening it.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::backend::{Backend, Term};
use super::handle::Store;
use super::hosts::Host;
use super::postgres::{Postgres, SharedDatabase};
use super::sqlite::{self, Sqlite};
use super::writer::Leased;
use crate::config::Connector;

/// `status` takes a file's lease for an instant, to see whether it is held.
const FILE_LEASE_PATIENCE: Duration = Duration::from_secs(1);
/// Long enough for that of a dead host to run out.
const SHARED_LEASE_PATIENCE: Duration = Duration::from_secs(6);

#[derive(Debug, Clone)]
pub struct Location {
    pub connector: String,
    /// Of its file, or of where that would be.
    path: PathBuf,
    /// With `store.url`.
    pub shared: Option<Arc<SharedDatabase>>,
    term: Option<Term>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shared {
            Some(database) => write!(f, "{} in {database}", self.connector),
            None => self.path.display().fmt(f),
        }
    }
}

impl Location {
    /// A file.
    pub fn new(data_dir: &Path, connector: &str) -> Self {
        Self::at(data_dir.join(format!("{connector}.db")), connector.into())
    }

    fn at(path: PathBuf, connector: String) -> Self {
        Self { connector, path, shared: None, term: None }
    }

    /// Where its config says. One that cannot be read says nothing, which will do if there is a file,
    /// and no store in Postgres was ever used from this folder.
    pub fn of(connector: &Connector, data_dir: &Path) -> Result<Self> {
        let file = Self::new(data_dir, &connector.id);
        let is_surely_a_file = || file.path.exists() && !data_dir.join("host-1").exists();
        match connector.store_url() {
            Ok(Some(url)) => {
                let open = || {
                    anyhow::Ok(SharedDatabase::at(&url.resolve("store.url")?).context("store.url")?)
                };
                let database = open().with_context(|| connector.path.display().to_string())?;
                Ok(Self { shared: Some(database), ..file })
            }
            Err(error) if connector.path.exists() && !is_surely_a_file() => Err(error),
            _ => Ok(file),
        }
    }

    /// `None` unless the file is a store, such as a backup.
    pub fn of_file(path: &Path) -> Option<Self> {
        let mut start = [0; sqlite::FILE_MAGIC.len()];
        // Reading from a pipe would take what its real reader needs.
        path.is_file().then(|| File::open(path)?.read_exact(&mut start))?.ok()?;
        let connector = path.file_stem()?.to_string_lossy().into_owned();
        (start == sqlite::FILE_MAGIC).then(|| Self::at(path.into(), connector))
    }

    /// Where it is without `store.url`.
    pub fn as_file(&self) -> Self {
        Self::at(self.path.clone(), self.connector.clone())
    }

    /// For the helpers of a writer. What they open fails once another host has taken the lease, so
    /// that they neither act on its records nor write beside it.
    pub fn while_held_by(&self, writer: &Store) -> Self {
        Self { term: writer.backend.term(), ..self.clone() }
    }

    /// If it is [held](Self::while_held_by) under a lease that another host can take: fails unless it
    /// still is, and gives a word that all its holders share. Of its copies, only those of the whole
    /// cluster share it too, since nothing tells them from a failover.
    pub fn holders_tag(&self) -> Result<Option<String>> {
        let Some(database) = self.shared.as_ref().filter(|_| self.term.is_some()) else {
            return Ok(None);
        };
        self.open()?;
        let identity = format!("{} {}", database.identity()?, self.connector);
        Ok(Some(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(identity.as_bytes()))))
    }

    /// The connectors that have a store in this folder.
    pub fn connectors_in(data_dir: &Path) -> Vec<String> {
        let files = std::fs::read_dir(data_dir).into_iter().flatten().flatten();
        files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".db")?.to_owned()))
            .collect()
    }

    /// The folder for what is large and brief.
    pub fn folder(&self) -> PathBuf {
        self.path
            .parent()
            .filter(|dir| !dir.as_os_str().is_empty())
            .unwrap_or(Path::new("."))
            .into()
    }

    /// The file of its mirrored rows, which is derived from it.
    pub fn mirror(&self) -> Result<PathBuf> {
        Ok(match self.shared {
            Some(_) => own_folder(&self.folder())?.join(format!("{}.mirror", self.connector)),
            None => self.path.with_extension("mirror"),
        })
    }

    pub fn exists(&self) -> Result<bool> {
        match &self.shared {
            Some(database) => {
                database.has_store(&self.connector).with_context(|| self.cannot("open"))
            }
            None => Ok(self.path.exists()),
        }
    }

    /// Whether a path is that of the store, or of a file that belongs with it.
    pub fn owns(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        sqlite::files_of(&self.path)
            .iter()
            .chain([&self.path.with_extension("mirror")])
            .any(|file| file.canonicalize().is_ok_and(|it| it == path))
    }

    /// For a file, whether it is open or was not closed: then the file alone is not the whole of it.
    pub fn is_in_use(&self) -> bool {
        match self.shared {
            Some(_) => self.hosts().is_ok_and(|hosts| !hosts.is_empty()),
            None => sqlite::log_of(&self.path).exists(),
        }
    }

    /// Those that run its connector, or stand by to. A file knows of none.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        let mut hosts = self.shared.as_ref().map_or(Ok(Vec::new()), |database| database.hosts())?;
        let name = &self.connector;
        hosts.retain(|host| host.offers.contains_key(name) || host.holds.contains(name));
        Ok(hosts)
    }

    /// A warning, if it is in the cluster with this system identifier.
    pub fn exposure_to(&self, watched: &str) -> Option<String> {
        (self.shared.as_ref()?.system_id().ok()? == watched).then(|| {
            "the store is in the watched cluster, whose administrators can read, change or remove the \
             evidence; move it to a cluster of its own"
                .into()
        })
    }

    pub fn open(&self) -> Result<Store> {
        let store = self.connect()?;
        store.view().with_context(|| self.cannot("open"))?;
        Ok(store)
    }

    pub fn open_if_exists(&self) -> Result<Option<Store>> {
        self.exists()?.then(|| self.open()).transpose()
    }

    /// As [`Self::open`], even on a disk too full for that.
    pub fn open_to_prune(&self) -> Result<Store> {
        let mut store = self.connect()?;
        store.even_if_full(|store| store.view().map(drop)).with_context(|| self.cannot("open"))?;
        Ok(store)
    }

    /// Makes the store if there is none, and takes its lease for a host.
    pub fn lease(&self) -> Result<Leased> {
        self.require_no_file_left_behind()?;
        self.lease_to_copy()
    }

    /// The same, for one that may be about to be filled from the connector's file.
    pub fn lease_to_copy(&self) -> Result<Leased> {
        let patience =
            if self.shared.is_some() { SHARED_LEASE_PATIENCE } else { FILE_LEASE_PATIENCE };
        self.lease_within(patience)?.with_context(|| {
            format!("another pgwitness is already running on the store {self}; stop it first")
        })
    }

    /// `None` if another host has it.
    pub fn lease_within(&self, patience: Duration) -> Result<Option<Leased>> {
        if self.shared.is_some() {
            // For the spools.
            own_folder(&self.folder())?;
        } else if !self.path.exists() {
            // SQLite gives its other files the permissions of this one. It is not opened if it
            // exists: closing it would drop the locks of this process's connections.
            crate::files::append_private(&self.path)?;
        }
        let store = if self.shared.is_some() { self.backend()? } else { self.open()? };
        Leased::wait_for(store, patience).with_context(|| self.cannot("open"))
    }

    /// A new store beside an old one would start the evidence again, with a gap.
    pub fn require_no_file_left_behind(&self) -> Result<()> {
        let file = self.as_file();
        let has_records = |location: &Self| match location.open_if_exists()? {
            Some(store) => anyhow::Ok(store.view()?.head()?.n > 0),
            None => Ok(false),
        };
        if self.shared.is_some() && has_records(&file).unwrap_or(false) && !has_records(self)? {
            bail!(
                "the store {self} is empty, but the file {file} is not; move its records with \
                 `pgwitness store copy --connector {} --to postgres`, or move the file away to start afresh",
                self.connector
            );
        }
        Ok(())
    }

    /// The start of an error message.
    pub fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} the store {self}")
    }

    fn connect(&self) -> Result<Store> {
        if self.term.is_none() && !self.exists()? {
            let other_way = if self.shared.is_some() { "" } else { ", or pass --data-dir" };
            bail!(
                "there is no store {self}; `pgwitness run --connector {}` makes it{other_way}",
                self.connector
            );
        }
        self.backend()
    }

    fn backend(&self) -> Result<Store> {
        let backend: Box<dyn Backend> = match &self.shared {
            Some(database) => {
                Box::new(Postgres::open(database.clone(), &self.connector, self.term))
            }
            None => Box::new(Sqlite::open(&self.path).with_context(|| self.cannot("open"))?),
        };
        Ok(Store { connector: self.connector.clone(), backend })
    }
}

/// The first numbered folder that no other process has locked. Hosts may share a data folder, and
/// one that is frozen keeps its files open.
fn own_folder(data_dir: &Path) -> Result<PathBuf> {
    static OWN: Mutex<Option<(PathBuf, File)>> = Mutex::new(None);
    let mut own = OWN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut number = 0;
    loop {
        number += 1;
        if let Some((folder, _)) = &*own {
            return Ok(folder.clone());
        }
        let folder = data_dir.join(format!("host-{number}"));
        let lock = crate::files::append_private(&folder.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => *own = Some((folder, lock)),
            Err(std::fs::TryLockError::WouldBlock) => {}
            Err(error) => bail!("cannot lock {}: {error}", folder.display()),
        }
    }
}
