//! `receipt`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{self, Out};
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::ops::saved_heads;
use crate::query::Evidence;
use crate::query::receipts::{ReceiptOptions, ReceiptRefusal};

/// Print a signed receipt for one transaction, which an auditor can verify without the rest
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness receipt refund-7 > refund-7.json
  pgwitness verify refund-7.json --key orders.pub

It needs store.signing_key. It exits 1, and prints nothing, while the verdict is pending.")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A commit LSN, an action id, or a record's number
    transaction: String,
    /// Leave out the changes past the image cap
    #[arg(long)]
    short: bool,
    /// Also prove that it extends the signed head that is saved in this file
    #[arg(long, value_name = "FILE")]
    head: Option<PathBuf>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let config = select::config_if_valid(&args.select.connector(common)?)?;
    let earlier =
        args.head.as_deref().map(|file| saved_heads::latest_size(file, &config.id)).transpose()?;
    let options = ReceiptOptions { is_short: args.short, earlier };
    let evidence = Evidence::open(&args.select.location(common)?)?;
    match evidence.receipt(&args.transaction, &config, &options) {
        Ok(receipt) => {
            out.json_line(&receipt.json)?;
            out.warn(&receipt.warnings)?;
            Ok(Outcome::Fine)
        }
        Err(error) if error.downcast_ref().is_some_and(ReceiptRefusal::is_pending) => {
            output::print_error(&error);
            Ok(Outcome::Failed)
        }
        Err(error) => Err(error),
    }
}
