//! The config file's `sensitive_columns`, as of this instant.
//!
//! A changed config takes a moment to be noticed, and may then be refused or have to wait. A column
//! that it lists must not be stored as text meanwhile.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::evidence::name::ColumnName;
use crate::files::Stamp;
use crate::text;

#[derive(Deserialize)]
struct File {
    witness: Witness,
}

#[derive(Deserialize)]
struct Witness {
    #[serde(default)]
    sensitive_columns: Vec<String>,
}

pub struct SensitiveList {
    path: PathBuf,
    read_at: Option<Stamp>,
}

impl SensitiveList {
    pub fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), read_at: None }
    }

    /// The names that parse, if the file has changed and is TOML. Cheap enough for every read of
    /// the stream.
    pub fn poll(&mut self) -> Option<Vec<ColumnName>> {
        let stamp = Stamp::of(&self.path);
        if stamp == self.read_at {
            return None;
        }
        self.read_at = stamp;
        let file: File = toml::from_str(&text::read_file(&self.path).ok()?).ok()?;
        Some(file.witness.sensitive_columns.iter().filter_map(|name| name.parse().ok()).collect())
    }
}
