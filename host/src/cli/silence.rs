//! `silence`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::output::Out;
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::config::period::Period;
use crate::evidence::Time;
use crate::evidence::record::Concern;
use crate::evidence::silence::{Order, Silence};
use crate::ops::{silence, writing};
use crate::plugin::directory::named_connectors;
use crate::text;

const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_NOTE_BYTES: usize = 1000;

/// Keep alerts from the sinks for a while, or list the silences. Halts and weakened policy always get through
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness silence --for 30m --note 'backfilling orders'
  pgwitness silence --for 2h --note 'new importer' --plugin row-limit --sink pager
  pgwitness silence --end")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// How long it lasts: 30 days at most
    #[arg(long = "for", value_name = "TIME", requires = "note")]
    length: Option<Period>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", requires = "length")]
    note: Option<String>,
    /// Only alerts with this code. Each filter can be repeated
    #[arg(long = "code", value_name = "CODE", requires = "length")]
    codes: Vec<String>,
    /// Only this plugin's, or `host` for gaps and events
    #[arg(long = "plugin", value_name = "NAME", requires = "length")]
    of_plugins: Vec<String>,
    /// Only those for this sink
    #[arg(long = "sink", value_name = "NAME", requires = "length")]
    sinks: Vec<String>,
    /// End every silence now
    #[arg(long, conflicts_with = "length")]
    end: bool,
    /// Who, for the record [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (location, now) = (args.select.location(common)?, Time::now());
    let config = args.select.config_at_hand(common);
    let by = select::named_or_user(args.by.clone());
    let (silences, verb) = if let Some(Period(length)) = args.length {
        check(&args, length, common)?;
        let silence = Silence {
            id: format!("{:016x}", writing::new_id()?),
            from: now,
            until: now.plus(length),
            by,
            note: args.note.unwrap_or_default(),
            codes: args.codes,
            plugins: args.of_plugins,
            sinks: args.sinks,
        };
        silence::give(&location, config.as_ref(), &Order::Begin(silence.clone()))?;
        (vec![silence], "Silenced")
    } else if args.end {
        let open = silence::open(&location)?;
        silence::give(&location, config.as_ref(), &Order::End { at: now, by })?;
        (
            open.into_iter().map(|silence| Silence { until: now, ..silence }).collect(),
            "Ended the silence of",
        )
    } else {
        (silence::open(&location)?, "Silenced:")
    };
    for silence in &silences {
        match common.json {
            true => out.json(silence)?,
            false => out.line(format_args!("{verb} {}", silence.in_words()))?,
        }
    }
    if silences.is_empty() && !common.json {
        out.line("No silence is open.")?;
    }
    Ok(Outcome::Fine)
}

/// A misspelt filter would leave the pager on, for someone who believes it off. Codes cannot be
/// checked, since a plugin makes up its own.
fn check(args: &Args, length: Duration, common: &Common) -> Result<()> {
    ensure!(
        length <= LONGEST,
        "a silence can last 30 days at most; for longer, filter the sink in the config"
    );
    let note = args.note.as_deref().unwrap_or_default();
    ensure!(
        !note.trim().is_empty() && note.len() <= MAX_NOTE_BYTES,
        "--note takes a reason of 1 to {MAX_NOTE_BYTES} bytes"
    );
    let mut plugins: Vec<_> = named_connectors(&common.plugins_dir()).into_keys().collect();
    plugins.push(Concern::HOST.into());
    require_among("plugin", &args.of_plugins, &plugins)?;
    if !args.sinks.is_empty() {
        let config = select::config_if_valid(&args.select.connector(common)?)?;
        require_among(
            "sink",
            &args.sinks,
            &Vec::from_iter(config.sinks.into_iter().map(|sink| sink.name)),
        )?;
    }
    Ok(())
}

fn require_among(kind: &str, names: &[String], known: &[String]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        let nearest = text::suggestion(name, known.iter().map(String::as_str));
        bail!("there is no {kind} {name}{nearest}; correct --{kind}");
    }
    Ok(())
}
