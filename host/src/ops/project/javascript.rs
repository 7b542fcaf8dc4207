//! Builds a JavaScript project with ComponentizeJS, which it installs into `node_modules`.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};

use super::tools::{Pins, command};

const OLDEST_NODE: (u32, u32) = (20, 19);

pub fn build(dir: &Path) -> Result<Vec<u8>> {
    require_node(dir)?;
    // ComponentizeJS counts the syntax errors in this file, but does not say where they are.
    run_node(dir, &["--check".as_ref(), "plugin.js".as_ref()])?;
    let pins = Pins::read(&dir.join("package-lock.json"), &dir.join("node_modules"))?;
    if !pins.are_installed() {
        install(dir)?;
        pins.mark_installed()?;
    }
    let component = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    run_node(dir, &["sdk/build.js".as_ref(), component.path()])?;
    Ok(std::fs::read(component.path())?)
}

fn run_node(dir: &Path, arguments: &[&Path]) -> Result<()> {
    if !command("node", dir).args(arguments).status().context("cannot run node")?.success() {
        bail!("the plugin does not build; JavaScript's error is above");
    }
    Ok(())
}

fn require_node(dir: &Path) -> Result<()> {
    let advice = format!("install Node.js {}.{} or later", OLDEST_NODE.0, OLDEST_NODE.1);
    let output = command("node", dir).arg("--version").stdout(Stdio::piped()).output();
    let output = output.with_context(|| {
        format!("building this plugin needs Node.js, and node is not on the path; {advice}")
    })?;
    let version = String::from_utf8_lossy(&output.stdout);
    if major_and_minor(&version).is_some_and(|version| version < OLDEST_NODE) {
        bail!("node is {}, which is too old to build this plugin; {advice}", version.trim());
    }
    Ok(())
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.strip_prefix('v')?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn install(dir: &Path) -> Result<()> {
    tracing::info!("installing package-lock.json into node_modules");
    let installed = command("npm", dir)
        .args(["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"])
        .status()
        .context(
            "building this plugin needs npm, and it is not on the path; install it with Node.js",
        )?;
    if !installed.success() {
        bail!("npm cannot install package-lock.json; its errors are above. It needs a registry");
    }
    Ok(())
}
