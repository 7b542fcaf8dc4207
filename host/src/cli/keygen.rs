//! `keygen`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::Out;
use super::{Common, Outcome};
use crate::ops::keygen::keygen;

/// Write a signing key to a file, and print only the verifier key, which auditors need
#[derive(clap::Args)]
#[command(after_help = "Example:
  pgwitness keygen example.com/orders -o orders.key > orders.pub
  export ORDERS_SIGNING_KEY=$(cat orders.key)

Then set signing_key = \"${ORDERS_SIGNING_KEY}\" under [store] in the connector's config.")]
pub struct Args {
    /// Who signs, such as example.com/orders. The names of its logs start with it
    name: String,
    /// A new file, which only you will be able to read
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let verifier = keygen(&args.name, &args.output)?.to_string();
    if common.json {
        out.json(&serde_json::json!({"verifier_key": verifier}))?;
    } else {
        out.line(verifier)?;
    }
    Ok(Outcome::Fine)
}
