//! A plugin author's project: making one, and building it into a component.

mod javascript;
mod language;
mod python;
mod rust;
mod scaffold;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::language::Language;
pub use self::scaffold::create;

/// A project's plugin is named after its folder.
pub fn name_of(dir: &Path) -> Result<String> {
    let dir =
        dir.canonicalize().with_context(|| format!("there is no folder {}", dir.display()))?;
    Ok(dir
        .file_name()
        .context("a plugin's folder cannot be the root")?
        .to_string_lossy()
        .into_owned())
}

/// Builds the project in `dir`, and returns the path of its component.
pub fn build(dir: &Path) -> Result<PathBuf> {
    let name = name_of(dir)?;
    let language = Language::of(dir).with_context(|| {
        format!(
            "{} has no Cargo.toml, plugin.py or plugin.js; run this in a plugin's folder, or make one with `pgwitness plugin new NAME`",
            dir.display()
        )
    })?;
    let component = match language {
        Language::Rust => rust::build(dir)?,
        Language::Python => python::build(dir)?,
        Language::Javascript => javascript::build(dir)?,
    };
    let path = dir.join(format!("{name}.wasm"));
    crate::files::replace(&path, &component)?;
    Ok(path)
}
