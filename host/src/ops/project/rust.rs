//! Builds a Rust project with cargo.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

const TARGET: &str = "wasm32-unknown-unknown";
/// Names a Rust installation that has the target, where the one on the path does not.
const TOOLCHAIN_VARIABLE: &str = "PGWITNESS_GUEST_TOOLCHAIN";

pub fn build(dir: &Path) -> Result<Vec<u8>> {
    require_target(dir)?;
    let built = (tool("cargo", dir)?)
        .args([
            "build",
            "--release",
            "--lib",
            "--target",
            TARGET,
            "--message-format=json-render-diagnostics",
        ])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    if !built.status.success() {
        bail!("the plugin does not compile; cargo's errors are above");
    }
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let artifacts = built
        .stdout
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let module = artifacts
        .flat_map(|artifact| artifact.filenames)
        .rfind(|file| file.extension().is_some_and(|it| it == "wasm"));
    let module = module.context(
        "cargo built no Wasm module; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
    )?;
    (wit_component::ComponentEncoder::default().validate(true).module(&std::fs::read(module)?))
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| anyhow!("the module cannot become a component: {error:#}. A dependency may need JavaScript or an operating system"))
}

fn tool(name: &str, dir: &Path) -> Result<Command> {
    let mut command = Command::new(name);
    if let Some(root) = std::env::var_os(TOOLCHAIN_VARIABLE).filter(|root| !root.is_empty()) {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let first = std::path::absolute(Path::new(&root).join("bin"))?;
        command.env(
            "PATH",
            std::env::join_paths([first].into_iter().chain(std::env::split_paths(&path)))?,
        );
    }
    command.current_dir(dir);
    Ok(command)
}

fn require_target(dir: &Path) -> Result<()> {
    let output =
        tool("rustc", dir)?.args(["--print", "target-libdir", "--target", TARGET]).output();
    let output = output.context(
        "building a plugin needs Rust, and rustc is not on the path; install it with rustup",
    )?;
    if !Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir() {
        bail!(
            "the Rust target {TARGET} is not installed; run `rustup target add {TARGET}`, or set \
             {TOOLCHAIN_VARIABLE} to a Rust installation that has it"
        );
    }
    Ok(())
}
