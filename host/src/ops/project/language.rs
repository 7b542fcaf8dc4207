//! The languages that a project can be in, and how its files tell which.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "js")]
    Javascript,
}

impl Language {
    /// `None` if the folder holds no project.
    pub fn of(dir: &Path) -> Option<Self> {
        let markers = [
            ("Cargo.toml", Self::Rust),
            ("plugin.py", Self::Python),
            ("plugin.js", Self::Javascript),
        ];
        let found = markers.into_iter().find(|(file, _)| dir.join(file).is_file());
        found.map(|(_, language)| language)
    }

    /// The author's own source files, leaving out those in deeper folders.
    pub fn sources(self, dir: &Path) -> impl Iterator<Item = PathBuf> {
        let (folder, extension) = match self {
            Self::Rust => (dir.join("src"), "rs"),
            Self::Python => (dir.to_owned(), "py"),
            Self::Javascript => (dir.to_owned(), "js"),
        };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(move |path| path.extension().is_some_and(|it| it == extension))
    }
}
