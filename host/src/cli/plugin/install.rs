//! `plugin add` and `plugin list`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::cli::output::Out;
use crate::cli::{Common, Outcome};
use crate::plugin::bundled::{self, Overwrite, Package};
use crate::plugin::directory::Loader;
use crate::plugin::{Runtime, read_component};

/// Install a bundled plugin or a component's file, with commented settings
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness plugin add row-limit attribution
  pgwitness plugin add my-policy/my-policy.wasm --force")]
pub struct Args {
    /// Names from `plugin list`, or files
    #[arg(required = true, value_name = "NAME|FILE")]
    names: Vec<PathBuf>,
    /// Replace a different component of the same name. Its settings are kept
    #[arg(long)]
    force: bool,
}

pub fn add(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (dir, overwrite) =
        (common.plugins_dir(), if args.force { Overwrite::Component } else { Overwrite::Never });
    for plugin in &args.names {
        let (name, component);
        let package = if plugin.is_file() {
            name = super::stem(plugin)?;
            component = read_component(plugin)?;
            let described = Runtime::new()?
                .compile(&component)
                .and_then(|it| it.describe().map_err(anyhow::Error::msg));
            let description =
                described.with_context(|| format!("cannot load {}", plugin.display()))?;
            Package { name: &name, component: &component, description }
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
