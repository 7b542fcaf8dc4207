//! `backup`.

use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;

use super::output::Out;
use super::select::Select;
use super::{Common, Outcome};
use crate::ops::backup::back_up;

/// Copy a store to one file, as of one commit. The host may be running
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness backup --connector orders orders-monday.db
  pgwitness verify orders-monday.db

To restore it, stop the host, move DATA_DIR/NAME.db* aside, and copy it to DATA_DIR/NAME.db.")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// The copy
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let backup = back_up(&args.select.location(common)?, &args.file, args.force)?;
    if common.json {
        out.json(&backup)?;
    } else {
        out.line(format_args!("Wrote {}, {}.", args.file.display(), HumanBytes(backup.bytes)))?;
        out.line(format_args!("head {} (record {})", backup.head, backup.head_n))?;
    }
    Ok(Outcome::Fine)
}
