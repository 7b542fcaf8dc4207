//! A plugin directory: components, and the settings files beside them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use toml::Spanned;

use super::limits::Limits;
use super::scope::Scope;
use super::{Compiled, Runtime, read_component};
use crate::config::toml_file::TomlFile;
use crate::evidence::conceal::{parse_sha256, sha256_of, sha256_text};
use crate::evidence::record::Mode;
use crate::text;

pub const BASELINE: &str = "baseline/";
/// Not settings files, so that a plugin's own project folder is a plugin directory too.
const PROJECT_FILES: [&str; 2] = ["Cargo.toml", "pyproject.toml"];

/// A plugin ready to start.
#[derive(Clone)]
pub struct Spec {
    /// The file's stem.
    pub name: String,
    pub compiled: Compiled,
    /// A JSON object.
    pub settings: String,
    pub scope: Scope,
    pub(super) limits: Limits,
    /// `None` for all.
    connectors: Option<Vec<String>>,
}

impl Spec {
    pub fn serves(&self, connector: &str) -> bool {
        self.connectors
            .as_ref()
            .is_none_or(|connectors| connectors.iter().any(|name| name == connector))
    }

    pub fn behaves_as(&self, other: &Self) -> bool {
        (&self.compiled.digest, &self.settings, &self.scope, self.limits)
            == (&other.compiled.digest, &other.settings, &other.scope, other.limits)
    }

    /// Text that is the same for two that [behave alike](Self::behaves_as).
    pub fn behaviour(&self) -> String {
        format!("{} {} {:?} {:?}", self.compiled.digest, self.settings, self.scope, self.limits)
    }

    /// The same under a name that no file can have, to run beside a later version of itself.
    pub fn as_baseline(&self) -> Arc<Self> {
        Arc::new(Self { name: format!("{BASELINE}{}", self.name), ..self.clone() })
    }

    pub fn own_name(&self) -> &str {
        self.name.strip_prefix(BASELINE).unwrap_or(&self.name)
    }

    /// The same, with findings that count.
    pub fn out_of_shadow(&self) -> Arc<Self> {
        Arc::new(Self {
            scope: Scope { mode: Mode::Enforce, ..self.scope.clone() },
            ..self.clone()
        })
    }
}

/// Each plugin by name, or why it does not load.
pub type PluginFolder = BTreeMap<String, Result<Arc<Spec>, String>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingsFile {
    #[serde(default)]
    settings: toml::Table,
    #[serde(default)]
    limits: Limits,
    sha256: Option<Spanned<String>>,
    connectors: Option<Vec<String>>,
    wasm: Option<PathBuf>,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    except_roles: Vec<String>,
    only_roles: Option<Spanned<Vec<String>>>,
}

/// Loads plugins, compiling each component once however often it is used or read again.
#[derive(Default)]
pub struct Loader {
    runtime: Option<Runtime>,
    compiled: HashMap<String, Compiled>,
}

impl Loader {
    pub fn list(&mut self, dir: &Path) -> Result<PluginFolder> {
        let names = names_in(dir)?;
        let mut load = |name: &str| {
            let (wasm, settings) =
                (dir.join(format!("{name}.wasm")), dir.join(format!("{name}.toml")));
            self.load(name, &wasm, &settings).map_err(|error| format!("{error:#}"))
        };
        let listing: PluginFolder =
            names.into_iter().map(|name| (name.clone(), load(&name))).collect();
        let in_use = |digest: &String| {
            listing.values().flatten().any(|spec| spec.compiled.digest == *digest)
        };
        self.compiled.retain(|digest, _| in_use(digest));
        Ok(listing)
    }

    /// Loads one plugin. The settings file need not exist.
    pub fn load(&mut self, name: &str, wasm: &Path, settings: &Path) -> Result<Arc<Spec>> {
        let has_settings = settings.symlink_metadata().is_ok();
        let text = if has_settings { text::read_file(settings)? } else { String::new() };
        let source = TomlFile { path: settings, text: &text };
        let file: SettingsFile = source.parse()?;
        let only_roles = source.checked(file.only_roles, |roles| match () {
            () if roles.is_empty() => {
                Some("only_roles is empty; name a login, or take it out".into())
            }
            () if !file.except_roles.is_empty() => {
                Some("give only_roles or except_roles, not both".into())
            }
            () => None,
        })?;
        let scope = Scope { mode: file.mode, except_roles: file.except_roles, only_roles };
        let wasm = match file.wasm {
            Some(other) => settings.with_file_name(other),
            None if has_settings && !wasm.exists() => {
                bail!(
                    "{} has no component; add {}, name one with `wasm = \"…\"`, or remove it",
                    settings.display(),
                    wasm.display()
                )
            }
            None => wasm.to_owned(),
        };
        let bytes = read_component(&wasm)?;
        let digest = sha256_of(&bytes);
        if let Some(pin) = &file.sha256 {
            let pinned =
                parse_sha256(pin.get_ref()).map_err(|cause| source.error_at(pin.span(), &cause))?;
            if sha256_text(&pinned) != digest {
                let problem = format!(
                    "{} does not match its sha256 pin: it is {digest}; restore the file or change the pin",
                    wasm.display()
                );
                return Err(source.error_at(pin.span(), &problem));
            }
        }
        let compiled = match self.compiled.get(&digest) {
            Some(compiled) => compiled.clone(),
            None => {
                let runtime = match &mut self.runtime {
                    Some(runtime) => runtime,
                    empty => empty.insert(Runtime::new()?),
                };
                let compiled = runtime
                    .compile(&bytes)
                    .with_context(|| format!("cannot load {}", wasm.display()))?;
                self.compiled.entry(digest).or_insert(compiled).clone()
            }
        };
        let settings = json(toml::Value::Table(file.settings)).to_string();
        Ok(Arc::new(Spec {
            name: name.to_owned(),
            compiled,
            settings,
            scope,
            limits: file.limits,
            connectors: file.connectors,
        }))
    }
}

fn names_in(dir: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    let unreadable = || format!("cannot read the plugin directory {}", dir.display());
    for entry in std::fs::read_dir(dir).with_context(unreadable)? {
        let file = entry.with_context(unreadable)?.file_name().to_string_lossy().into_owned();
        let stem = file.strip_suffix(".wasm").or(file.strip_suffix(".toml"));
        let is_plugins = !file.starts_with('.') && !PROJECT_FILES.contains(&&*file);
        names.extend(stem.filter(|_| is_plugins).map(str::to_owned));
    }
    Ok(names)
}

/// Each plugin with the connectors that its settings name, compiling nothing. What cannot be read
/// is left for loading to report.
pub fn named_connectors(dir: &Path) -> BTreeMap<String, Vec<String>> {
    let connectors = |name: &str| {
        let text = text::read_file(&dir.join(format!("{name}.toml"))).ok()?;
        toml::from_str::<SettingsFile>(&text).ok()?.connectors
    };
    let names = names_in(dir).unwrap_or_default().into_iter();
    names.map(|name| (name.clone(), connectors(&name).unwrap_or_default())).collect()
}

/// Takes a plugin out of a directory. Returns where its settings are kept, if it had any.
pub fn remove(dir: &Path, name: &str) -> Result<Option<PathBuf>> {
    let names = names_in(dir)?;
    if !names.contains(name) {
        let nearest = text::suggestion(name, names.iter().map(String::as_str));
        bail!(
            "there is no plugin {name} in {}{nearest}; `pgwitness plugin list` names them",
            dir.display()
        );
    }
    let file = |name: &str, ending: &str| dir.join(format!("{name}.{ending}"));
    let (wasm, settings) = (file(name, "wasm"), file(name, "toml"));
    let shares_component = |other: &&String| {
        let text = text::read_file(&file(other, "toml")).unwrap_or_default();
        let named = toml::from_str::<SettingsFile>(&text).ok().and_then(|file| file.wasm);
        *other != name && named.is_some_and(|it| dir.join(it).components().eq(wasm.components()))
    };
    if let Some(other) = names.iter().find(shares_component) {
        bail!("the plugin {other} uses {} too; remove that one first", wasm.display());
    }
    let cannot_remove = |path: &Path| format!("cannot remove {}", path.display());
    if wasm.symlink_metadata().is_ok() {
        std::fs::remove_file(&wasm).with_context(|| cannot_remove(&wasm))?;
    }
    let mut places = (1..).map(|n| file(name, &format!("toml.removed-{n}")));
    let kept = places.find(|place| !place.exists()).filter(|_| settings.symlink_metadata().is_ok());
    if let Some(kept) = &kept {
        std::fs::rename(&settings, kept).with_context(|| cannot_remove(&settings))?;
    }
    Ok(kept)
}

/// At start, one plugin that does not load is an error.
pub fn all_loaded(listing: &PluginFolder) -> Result<Vec<Arc<Spec>>> {
    listing.values().map(|spec| spec.clone().map_err(anyhow::Error::msg)).collect()
}

fn json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, json(value))).collect()
        }
    }
}
