//! `plugin`: the plugin author's loop.

mod bench;
mod inspect;
mod install;
mod state;
mod test;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::output::Out;
use super::{Common, Outcome};
use crate::ops::project::{self, Language};
use crate::plugin::Spec;
use crate::plugin::directory::Loader;

/// Write, test and install plugins
#[derive(clap::Subcommand)]
#[command(after_help = "Example:
  pgwitness plugin new no-big-refunds && cd no-big-refunds
  pgwitness plugin build && pgwitness plugin test")]
pub enum Command {
    /// Make a folder with a small working plugin, its settings and a fixture
    New {
        /// The folder, which also names the plugin
        name: PathBuf,
        /// The language to write it in
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        lang: Language,
    },
    /// Build the plugin in a folder, leaving NAME.wasm there
    ///
    /// For Python or JavaScript, it first installs the pinned build tools into the folder.
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    Test(test::Args),
    Bench(bench::Args),
    Inspect(inspect::Args),
    Add(install::Args),
    /// Take a plugin out of the plugin directory. Its settings and its state are kept
    Remove {
        /// As `plugin list` names it
        name: String,
    },
    State(state::Args),
    /// List the installed plugins and the bundled ones
    List,
}

pub fn run(command: Command, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (path, advice) = match command {
        Command::Test(args) => return test::run(&args, common, out),
        Command::Bench(args) => return bench::run(&args, common, out),
        Command::Inspect(args) => return inspect::run(&args, common, out),
        Command::Add(args) => return install::add(&args, common, out),
        Command::Remove { name } => return install::remove(&name, common, out),
        Command::State(args) => return state::run(args, common, out),
        Command::List => return install::list(common, out),
        Command::New { name, lang } => {
            project::create(&name, lang)?;
            let advice = match lang {
                Language::Rust => {
                    "In it, run `cargo test`, `pgwitness plugin build` and `pgwitness plugin test`."
                }
                Language::Python | Language::Javascript => {
                    "In it, run `pgwitness plugin build` and `pgwitness plugin test`."
                }
            };
            (name, advice)
        }
        Command::Build { dir } => {
            (project::build(&dir)?, "`pgwitness plugin test` runs it on its fixtures.")
        }
    };
    if common.json {
        out.json(&serde_json::json!({"path": path.display().to_string()}))?;
    } else {
        out.line(format_args!("Made {}. {advice}", path.display()))?;
    }
    Ok(Outcome::Fine)
}

fn stem(path: &Path) -> Result<String> {
    Ok(path
        .file_stem()
        .with_context(|| format!("{} is not a file", path.display()))?
        .to_string_lossy()
        .into_owned())
}

/// Loads a component's file, a project's folder or an installed plugin, with its settings.
/// `None` if it is none of these.
fn find(plugin: &Path, common: &Common) -> Result<Option<Arc<Spec>>> {
    let in_dir = |dir: &Path, name: String| {
        (dir.join(format!("{name}.wasm")), dir.join(format!("{name}.toml")), name)
    };
    let (wasm, settings, name) = match plugin {
        file if file.is_file() => (file.to_owned(), file.with_extension("toml"), stem(file)?),
        dir if Language::of(dir).is_some() => in_dir(dir, project::name_of(dir)?),
        name => in_dir(&common.plugins_dir(), name.to_string_lossy().into_owned()),
    };
    (wasm.exists() || settings.exists())
        .then(|| Loader::default().load(&name, &wasm, &settings))
        .transpose()
}
