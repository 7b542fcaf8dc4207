//! The plugins that ship inside the binary. `./dev bundle` rebuilds them.

use std::path::Path;

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};

use super::Description;

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/plugins");

/// A component and what it says of itself.
pub struct Package<'a> {
    pub name: &'a str,
    pub component: &'a [u8],
    pub description: Description,
}

pub fn all() -> Vec<Package<'static>> {
    let package = |file: &'static include_dir::File<'static>| {
        let name = file.path().to_str()?.strip_suffix(".wasm")?;
        // Saved beside it, so that listing them compiles nothing.
        let description =
            serde_json::from_slice(BUNDLED.get_file(format!("{name}.json"))?.contents()).ok()?;
        Some(Package { name, component: file.contents(), description })
    };
    BUNDLED.files().filter_map(package).collect()
}

pub fn named(name: &str) -> Result<Package<'static>> {
    let names: Vec<_> = all().iter().map(|package| package.name).collect();
    all().into_iter().find(|package| package.name == name).with_context(|| {
        let nearest = crate::text::suggestion(name, names.iter().copied());
        format!(
            "`{name}` is neither a file nor a bundled plugin{nearest}; the bundled ones are {}",
            names.join(", ")
        )
    })
}

impl Package<'_> {
    /// Puts the component in `dir`, with commented settings unless it has some there already.
    /// Returns whether it wrote settings.
    pub fn install(&self, dir: &Path, overwrite: Overwrite) -> Result<bool> {
        let (wasm, settings) =
            (dir.join(format!("{}.wasm", self.name)), dir.join(format!("{}.toml", self.name)));
        if overwrite == Overwrite::Never
            && std::fs::read(&wasm).is_ok_and(|installed| installed != self.component)
        {
            bail!("{} exists and is another component; pass --force to replace it", wasm.display());
        }
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        // Settings first, so that a running host never loads the component without them.
        let writes_settings = !settings.exists();
        if writes_settings {
            crate::files::replace(&settings, self.settings_file().as_bytes())?;
        }
        crate::files::replace(&wasm, self.component)?;
        Ok(writes_settings)
    }

    fn settings_file(&self) -> String {
        let Description { summary, settings, .. } = &self.description;
        let (summary, digest) =
            (crate::text::printable(summary), crate::evidence::conceal::sha256_of(self.component));
        // A plugin's words may fill its settings, but not raise its limits or name another file.
        let stays_inside = format!("[settings]\n{settings}")
            .parse::<toml::Table>()
            .is_ok_and(|file| file.len() == 1);
        let line = |line: &str| {
            format!(
                "{}{}\n",
                if stays_inside { "" } else { "# " },
                crate::text::printable(&line.replace('\t', "    "))
            )
        };
        let settings: String = settings.trim().lines().map(line).collect();
        format!(
            "# {summary}\n\n\
             # Load only this exact component:\n# sha256 = \"{digest}\"\n\
             # Run only for these connectors:\n# connectors = [\"orders\"]\n\n\
             [settings]\n{settings}"
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    Never,
    Component,
}
