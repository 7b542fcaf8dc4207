//! `plugin add`, `plugin remove` and `plugin list`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::cli::output::Out;
use crate::cli::{Common, Outcome};
use crate::evidence::chain::Hash;
use crate::ops::download;
use crate::plugin::bundled::{self, Overwrite, Package};
use crate::plugin::directory::{self, Loader};
use crate::plugin::{Runtime, read_component};

/// Install a bundled plugin, a component's file or a download, with commented settings
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness plugin add row-limit attribution
  pgwitness plugin add my-policy/my-policy.wasm --force
  pgwitness plugin add https://example.com/my-policy.wasm --sha256 9f2c…")]
pub struct Args {
    /// Names from `plugin list`, files, or one HTTPS URL
    #[arg(required = true, value_name = "NAME|FILE|URL")]
    names: Vec<PathBuf>,
    /// Replace a different component of the same name. Its settings are kept
    #[arg(long)]
    force: bool,
    /// The hash that the download must have
    #[arg(long, value_name = "HASH")]
    sha256: Option<Hash>,
}

pub fn add(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (dir, overwrite) =
        (common.plugins_dir(), if args.force { Overwrite::Component } else { Overwrite::Never });
    let url_in =
        |plugin: &PathBuf| plugin.to_str().filter(|it| it.contains("://")).map(str::to_owned);
    ensure!(
        args.names.iter().all(|it| url_in(it).is_some() == args.sha256.is_some())
            && (args.sha256.is_none() || args.names.len() == 1),
        "a URL needs --sha256, and --sha256 takes exactly one URL; get the hash from whoever published it"
    );
    for plugin in &args.names {
        let own = match url_in(plugin).zip(args.sha256) {
            Some((url, sha256)) => Some(download::component(&url, sha256)?),
            None if plugin.is_file() => Some((super::stem(plugin)?, read_component(plugin)?)),
            None => None,
        };
        let package = if let Some((name, component)) = &own {
            let described = Runtime::new()?
                .compile(component)
                .and_then(|it| it.describe().map_err(anyhow::Error::msg));
            let source = if plugin.is_file() {
                plugin.display().to_string()
            } else {
                format!("{name}.wasm")
            };
            let description = described.with_context(|| format!("cannot load {source}"))?;
            Package { name, component, description }
        } else {
            bundled::named(&plugin.to_string_lossy())?
        };
        let wrote_settings = package.install(&dir, overwrite)?;
        let [wasm, settings] = ["wasm", "toml"]
            .map(|ending| dir.join(format!("{}.{ending}", package.name)).display().to_string());
        if common.json {
            out.json(
                &serde_json::json!({"plugin": package.name, "path": wasm, "settings": settings}),
            )?;
        } else {
            let kept = if wrote_settings { "are in" } else { "were kept:" };
            out.line(format_args!("Added {wasm}. Its settings {kept} {settings}."))?;
        }
    }
    Ok(Outcome::Fine)
}

pub fn remove(name: &str, common: &Common, out: &mut Out) -> Result<Outcome> {
    let kept = directory::remove(&common.plugins_dir(), name)?.map(|it| it.display().to_string());
    if common.json {
        out.json(&serde_json::json!({"plugin": name, "settings": kept}))?;
    } else {
        let kept =
            kept.map(|path| format!(" Its settings are kept in {path}.")).unwrap_or_default();
        out.line(format_args!("Removed {name}.{kept}"))?;
    }
    Ok(Outcome::Fine)
}

#[derive(Serialize)]
struct Listed {
    plugin: String,
    version: Option<String>,
    summary: Option<String>,
    installed: bool,
    bundled: bool,
    /// Why it does not load.
    problem: Option<String>,
}

pub fn list(common: &Common, out: &mut Out) -> Result<Outcome> {
    let (dir, bundled) = (common.plugins_to_load()?, bundled::all());
    let installed = if dir.exists() { Loader::default().list(&dir)? } else { Default::default() };
    let listed = |plugin: &str, described: Result<crate::plugin::Description, String>| Listed {
        plugin: plugin.to_owned(),
        installed: installed.contains_key(plugin),
        bundled: bundled.iter().any(|package| package.name == plugin),
        problem: described.as_ref().err().cloned(),
        version: described.as_ref().ok().map(|it| it.version.clone()),
        summary: described.ok().map(|it| it.summary),
    };
    let on_offer = bundled.iter().filter(|package| !installed.contains_key(package.name));
    let all: Vec<_> = (installed.iter())
        .map(|(name, spec)| listed(name, spec.clone().and_then(|spec| spec.compiled.describe())))
        .chain(on_offer.map(|package| listed(package.name, Ok(package.description.clone()))))
        .collect();
    if common.json {
        all.iter().try_for_each(|plugin| out.json(plugin))?;
        return Ok(Outcome::Fine);
    }
    let row = |it: Listed| {
        let state = if it.problem.is_some() {
            "broken"
        } else if it.installed {
            "installed"
        } else {
            "bundled"
        };
        vec![
            it.plugin,
            it.version.unwrap_or_default(),
            state.into(),
            it.problem.or(it.summary).unwrap_or_default(),
        ]
    };
    out.table(&["plugin", "version", "state", "what it does"], all.into_iter().map(row))?;
    Ok(Outcome::Fine)
}
