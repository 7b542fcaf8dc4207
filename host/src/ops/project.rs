//! A plugin author's Rust project: making one, and building it into a component.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/sdk");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/wit");
static STARTER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/embedded/starter");

const TARGET: &str = "wasm32-unknown-unknown";
/// Names a Rust installation that has the target, where the one on the path does not.
const TOOLCHAIN_VARIABLE: &str = "PGWITNESS_GUEST_TOOLCHAIN";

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

/// Writes a working plugin, with a copy of the SDK so that it builds with no registry entry.
pub fn create(dir: &Path) -> Result<()> {
    let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(plain)
        || name == "pgwitness-sdk"
    {
        bail!(
            "`{name}` cannot name a plugin; start with a letter, and use letters, digits, `-` and `_`, as in no-big-refunds"
        );
    }
    if std::fs::read_dir(dir).map_or(dir.exists(), |mut entries| entries.next().is_some()) {
        bail!("{} already exists; choose another name", dir.display());
    }
    unpack(&STARTER, dir, &|text| text.replace("starter", name))?;
    unpack(&SDK, &dir.join("sdk"), &str::to_owned)?;
    unpack(&WIT, &dir.join("sdk/wit"), &str::to_owned)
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

/// Builds the project in `dir`, and returns the path of its component.
pub fn build(dir: &Path) -> Result<PathBuf> {
    let (name, manifest) = (name_of(dir)?, dir.join("Cargo.toml"));
    if !manifest.exists() {
        bail!(
            "{} does not exist; run this in a plugin's folder, or make one with `pgwitness plugin new NAME`",
            manifest.display()
        );
    }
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
    let component = (wit_component::ComponentEncoder::default().validate(true).module(&std::fs::read(module)?))
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| anyhow!("the module cannot become a component: {error:#}. A dependency may need JavaScript or an operating system"))?;
    let path = dir.join(format!("{name}.wasm"));
    crate::files::replace(&path, &component)?;
    Ok(path)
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
