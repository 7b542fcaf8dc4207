//! Builds a Python project with componentize-py, which it installs into the project's `.venv`.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail};

use super::tools::{Pins, command};

pub fn build(dir: &Path) -> Result<Vec<u8>> {
    let dir = &std::path::absolute(dir)?;
    let venv = dir.join(".venv");
    let python = venv.join("bin/python");
    let pins = Pins::read(&dir.join("requirements.txt"), &venv)?;
    if !python.exists() || !pins.are_installed() {
        install(dir, &python)?;
        pins.mark_installed()?;
    }
    let component = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    // Through Python, as the script's first line holds a path that a moved folder has lost.
    let built = command(&python, dir)
        .arg(venv.join("bin/componentize-py"))
        .args(["--quiet", "--wit-path", "sdk/wit", "--world", "plugin", "componentize", "plugin"])
        .args(["--python-path", ".", "--python-path", "sdk", "--output"])
        .arg(component.path())
        .env("VIRTUAL_ENV", &venv)
        .stderr(Stdio::piped())
        .output()
        .with_context(|| {
            format!("cannot run {}; delete .venv and build again", python.display())
        })?;
    if !built.status.success() {
        let stderr = String::from_utf8_lossy(&built.stderr);
        if stderr.contains("called trapping stub: pgwitness:") {
            bail!(
                "the plugin's top level calls the host, which is not there during the build; resolve names, log and use state in `configure` or later"
            );
        }
        eprintln!("{}", traceback_in(&stderr));
        bail!("the plugin does not build; Python's error is above");
    }
    Ok(std::fs::read(component.path())?)
}

fn install(dir: &Path, python: &Path) -> Result<()> {
    if !python.exists() || !python.with_file_name("pip").exists() {
        let made = command("python3", dir).args(["-m", "venv", ".venv"]).status().context(
            "building this plugin needs Python, and python3 is not on the path; install Python 3.11 or later",
        )?;
        if !made.success() {
            bail!(
                "python3 cannot make the virtual environment .venv; on Debian or Ubuntu, install python3-venv"
            );
        }
    }
    tracing::info!("installing requirements.txt into .venv");
    let installed = command(python, dir)
        .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
        .args(["--requirement", "requirements.txt"])
        .status()
        .with_context(|| {
            format!("cannot run {}; delete .venv and build again", python.display())
        })?;
    if !installed.success() {
        bail!(
            "pip cannot install requirements.txt; its errors are above. It needs a package index, and Python 3.11 or later"
        );
    }
    Ok(())
}

/// The plugin's traceback, which componentize-py wraps in one of its own and then repeats.
fn traceback_in(stderr: &str) -> String {
    let inner = stderr.split_once("\nAssertionError: ").map_or(stderr, |(_, inner)| inner);
    let first = inner.split_once("\n\nCaused by:").map(|(first, _)| first);
    let once = first.filter(|first| !first.trim().is_empty()).unwrap_or(inner);
    // It numbers the folders of `--python-path`.
    once.trim().replace("File \"/0/", "File \"").replace("File \"/1/", "File \"sdk/")
}
