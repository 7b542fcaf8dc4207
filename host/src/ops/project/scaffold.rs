//! Writes a new project.

use std::path::Path;

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};

use super::Language;

static RUST_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/sdk");
static RUST_STARTER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/starter");
static PYTHON_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/python/sdk");
static PYTHON_STARTER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/python/starter");
static JAVASCRIPT_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/javascript/sdk");
static JAVASCRIPT_STARTER: Dir<'_> =
    include_dir!("$CARGO_MANIFEST_DIR/embedded/javascript/starter");
static EVERY_WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/wit");
static WIT_1_1: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/wit/1.1.0");

/// The Rust SDK's own name, and names whose settings file would replace a manifest.
const TAKEN_NAMES: [&str; 3] = ["pgwitness-sdk", "Cargo", "pyproject"];

/// Writes a working plugin, with a copy of the SDK so that it builds with no registry entry.
pub fn create(dir: &Path, language: Language) -> Result<()> {
    let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(plain) {
        bail!(
            "`{name}` cannot name a plugin; start with a letter, and use letters, digits, `-` and `_`, as in no-big-refunds"
        );
    }
    if TAKEN_NAMES.contains(&name) {
        bail!(
            "`{name}` cannot name a plugin, as a project's own files use it; choose another name"
        );
    }
    if std::fs::read_dir(dir).map_or(dir.exists(), |mut entries| entries.next().is_some()) {
        bail!("{} already exists; choose another name", dir.display());
    }
    let (starter, sdk, wit) = match language {
        Language::Rust => (&RUST_STARTER, &RUST_SDK, &EVERY_WIT),
        Language::Python => (&PYTHON_STARTER, &PYTHON_SDK, &WIT_1_1),
        Language::Javascript => (&JAVASCRIPT_STARTER, &JAVASCRIPT_SDK, &WIT_1_1),
    };
    unpack(starter, dir, &|text| text.replace("starter", name))?;
    unpack(sdk, &dir.join("sdk"), &str::to_owned)?;
    unpack(wit, &dir.join("sdk/wit"), &str::to_owned)
}

/// A file is embedded as `NAME.in` where cargo or git would otherwise act on it.
fn unpack(from: &Dir<'_>, to: &Path, adapt: &dyn Fn(&str) -> String) -> Result<()> {
    for file in from.files() {
        let path = to.join(adapt(file.path().to_string_lossy().trim_end_matches(".in")));
        (path.parent().map_or(Ok(()), std::fs::create_dir_all))
            .and_then(|()| std::fs::write(&path, adapt(&String::from_utf8_lossy(file.contents()))))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    from.dirs().try_for_each(|dir| unpack(dir, to, adapt))
}
