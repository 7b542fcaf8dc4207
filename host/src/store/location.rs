//! Where a connector's store is, and opening it.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::handle::Store;
use super::sqlite::{self, Sqlite};
use super::writer::Leased;

#[derive(Debug, Clone)]
pub struct Location {
    pub connector: String,
    path: PathBuf,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

impl Location {
    pub fn new(data_dir: &Path, connector: &str) -> Self {
        Self { connector: connector.to_owned(), path: data_dir.join(format!("{connector}.db")) }
    }

    /// `None` unless the file is a store, such as a backup.
    pub fn of_file(path: &Path) -> Option<Self> {
        let mut start = [0; sqlite::FILE_MAGIC.len()];
        // Reading from a pipe would take what its real reader needs.
        path.is_file().then(|| std::fs::File::open(path)?.read_exact(&mut start))?.ok()?;
        let connector = path.file_stem()?.to_string_lossy().into_owned();
        (start == sqlite::FILE_MAGIC).then(|| Self { connector, path: path.into() })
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
    pub fn mirror(&self) -> PathBuf {
        self.path.with_extension("mirror")
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Whether a path is that of the store, or of a file that belongs with it.
    pub fn owns(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        sqlite::files_of(&self.path)
            .iter()
            .chain([&self.mirror()])
            .any(|file| file.canonicalize().is_ok_and(|it| it == path))
    }

    /// Whether it is open, or was not closed: then its file alone is not the whole of it.
    pub fn is_in_use(&self) -> bool {
        sqlite::log_of(&self.path).exists()
    }

    pub fn open(&self) -> Result<Store> {
        let store = self.connect()?;
        store.view().with_context(|| self.cannot("open"))?;
        Ok(store)
    }

    pub fn open_if_exists(&self) -> Result<Option<Store>> {
        self.exists().then(|| self.open()).transpose()
    }

    /// As [`Self::open`], even on a disk too full for that.
    pub fn open_to_prune(&self) -> Result<Store> {
        let mut store = self.connect()?;
        store.even_if_full(|store| store.view().map(drop)).with_context(|| self.cannot("open"))?;
        Ok(store)
    }

    /// Makes the store if there is none, and takes its lease for a host.
    pub fn lease(&self) -> Result<Leased> {
        // SQLite gives its other files the permissions of this one. It is not opened if it exists:
        // closing it would drop the locks of this process's connections.
        if !self.exists() {
            crate::files::append_private(&self.path)?;
        }
        match Leased::wait_for(self.open()?).with_context(|| self.cannot("open"))? {
            Some(leased) => Ok(leased),
            None => {
                bail!("another pgwitness is already running on the store {self}; stop it first")
            }
        }
    }

    /// The start of an error message.
    pub fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} the store {self}")
    }

    fn connect(&self) -> Result<Store> {
        if !self.exists() {
            bail!(
                "there is no store {self}; `pgwitness run --connector {}` makes it, or pass --data-dir",
                self.connector
            );
        }
        let backend = Sqlite::open(&self.path).with_context(|| self.cannot("open"))?;
        Ok(Store { connector: self.connector.clone(), backend: Box::new(backend) })
    }
}
