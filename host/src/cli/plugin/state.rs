//! `plugin state`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;

use crate::cli::output::Out;
use crate::cli::select::{self, Select};
use crate::cli::{Common, Outcome};
use crate::ops::plugin_state::{self, Entries};
use crate::plugin::directory::{Loader, named_connectors};
use crate::text;

const VALUE_BYTES_SHOWN: usize = 200;

/// Show what a plugin remembers, or replace it, whether or not the host is running
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness plugin state rate-limit
  pgwitness plugin state rate-limit --reset
  pgwitness log --json | pgwitness plugin state rate-limit --seed -")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// As `plugin list` names it
    name: String,
    /// Forget it all
    #[arg(long)]
    reset: bool,
    /// Give it the state that a replay of this recording ends with; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "reset")]
    seed: Option<PathBuf>,
    /// Who, for the record [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (location, dir, name) = (args.select.location(common)?, common.plugins_dir(), &args.name);
    let (stored, installed) = (plugin_state::stored(&location, name)?, named_connectors(&dir));
    if !installed.contains_key(name) && (stored.is_empty() || args.seed.is_some()) {
        let nearest = text::suggestion(name, installed.keys().map(String::as_str));
        bail!("there is no plugin {name}{nearest}; `pgwitness plugin list` names them");
    }
    let entries = match &args.seed {
        Some(recording) => {
            let [wasm, settings] =
                ["wasm", "toml"].map(|ending| dir.join(format!("{name}.{ending}")));
            plugin_state::after_replay(&Loader::default().load(name, &wasm, &settings)?, recording)?
        }
        None if args.reset => Entries::new(),
        None => return show(&stored, common, out),
    };
    let (before, keys) = (stored.len() as u64, entries.len() as u64);
    let by = select::named_or_user(args.by);
    let config = args.select.config_at_hand(common);
    plugin_state::replace(&location, config.as_ref(), name, entries, by)?;
    if common.json {
        out.json(&json!({"plugin": name, "keys": keys}))?;
    } else {
        out.line(format_args!(
            "The state of {name} had {}, and now has {keys}.",
            text::counted(before, "key")
        ))?;
    }
    Ok(Outcome::Fine)
}

fn show(entries: &Entries, common: &Common, out: &mut Out) -> Result<Outcome> {
    if common.json {
        for (key, value) in entries {
            out.json(
                &json!({"key": key, "text": str::from_utf8(value).ok(), "hex": hex::encode(value)}),
            )?;
        }
    } else if entries.is_empty() {
        out.line("It has no state.")?;
    } else {
        let row = |(key, value): (&String, &Vec<u8>)| {
            let value = str::from_utf8(value)
                .map_or_else(|_| format!("\\x{}", hex::encode(value)), Into::into);
            vec![key.clone(), text::shortened(&value, VALUE_BYTES_SHOWN).into_owned()]
        };
        out.table(&["key", "value"], entries.iter().map(row))?;
    }
    Ok(Outcome::Fine)
}
