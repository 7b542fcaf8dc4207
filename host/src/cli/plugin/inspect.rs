//! `plugin inspect`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use indicatif::HumanBytes;

use crate::cli::output::{BOLD, Out};
use crate::cli::{Common, Outcome};
use crate::ops::project::{self, Language};
use crate::plugin::{Runtime, bundled, read_component};

/// Show a plugin's description, settings, WIT version, imports and digest
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness plugin inspect row-limit
  pgwitness plugin inspect my-policy.wasm")]
pub struct Args {
    /// A component's file, a plugin's folder, or the name of an installed or bundled plugin
    plugin: PathBuf,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let name = args.plugin.to_string_lossy();
    let named = |cause| anyhow!("cannot load {name}: {cause:#}");
    let installed = common.plugins_dir().join(format!("{name}.wasm"));
    let file = match &args.plugin {
        dir if Language::of(dir).is_some() => built_in(dir)?,
        file => file.clone(),
    };
    // The bare file where there is one: a settings file that no longer fits must not get in the way.
    let compiled = match [&file, &installed].into_iter().find(|file| file.is_file()) {
        Some(file) => Runtime::new()?.compile(&read_component(file)?).map_err(named)?,
        None => match super::find(&args.plugin, common)? {
            Some(spec) => spec.compiled.clone(),
            None => Runtime::new()?.compile(bundled::named(&name)?.component)?,
        },
    };
    let description = compiled.describe().map_err(|cause| named(anyhow!(cause)))?;
    if common.json {
        let mut json = serde_json::to_value(&description)?;
        json["wit_version"] = compiled.wit_version.into();
        json["imports"] = compiled.imports.into();
        json["digest"] = compiled.digest.into();
        json["bytes"] = compiled.bytes.into();
        out.json(&json)?;
        return Ok(Outcome::Fine);
    }
    out.put(BOLD, format_args!("{} {}", description.name, description.version))?
        .line(format_args!(": {}", description.summary))?;
    let row = |label: &str, text: &str| vec![format!("  {label}"), text.to_owned()];
    let mut rows = vec![
        row("WIT", &format!("pgwitness:plugin@{}", compiled.wit_version)),
        row("digest", &compiled.digest),
        row("size", &HumanBytes(compiled.bytes as u64).to_string()),
    ];
    rows.extend(
        compiled
            .imports
            .iter()
            .enumerate()
            .map(|(index, import)| row(if index == 0 { "imports" } else { "" }, import)),
    );
    out.table(&[], rows)?;
    out.line("")?;
    out.styled_line(BOLD, "[settings]")?;
    description.settings.trim().lines().try_for_each(|line| out.line(line))?;
    Ok(Outcome::Fine)
}

fn built_in(dir: &Path) -> Result<PathBuf> {
    let wasm = dir.join(format!("{}.wasm", project::name_of(dir)?));
    if !wasm.exists() {
        bail!("{} does not exist; run `pgwitness plugin build`", wasm.display());
    }
    Ok(wasm)
}
