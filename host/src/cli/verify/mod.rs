//! `verify`.

mod chain;
mod receipt;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::output::{DOUBTFUL, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::config::period::Period;
use crate::evidence::Time;
use crate::evidence::chain::Hash;
use crate::evidence::signed::{Keyring, Signature, Trust, VerifierKey};
use crate::evidence::verify::Against;
use crate::ops::saved_heads;
use crate::ops::verify::{self, Checked};
use crate::text::{self, counted};

/// Check a store, a backup, an export or a receipt: its hashes, its verdicts and its signature
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness verify --connector orders
  pgwitness verify history.jsonl --head sha256:9f2c…
  pgwitness verify history.jsonl --key orders.pub --head monday.json
  pgwitness verify refund-7.json --key orders.pub")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A backup, an export from `log --json`, a receipt, or - for standard input
    #[arg(conflicts_with = "connector")]
    file: Option<PathBuf>,
    /// A verifier key, or a file of them, that must have signed it. Repeat it for former keys
    #[arg(long = "key", value_name = "VERIFIER")]
    keys: Vec<String>,
    /// A hash noted earlier that the chain must still hold or, with --key, a file of signed heads
    /// that it must extend
    #[arg(long, value_name = "HASH|FILE")]
    head: Option<String>,
    /// Fail if it was last signed longer ago than this, as when its tail was cut off
    #[arg(long, value_name = "TIME", requires = "keys")]
    max_age: Option<Period>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let mut trust = Trust::new(keyring(&args.keys)?);
    trust.signed_since = args.max_age.map(|age| Time::ago(age.0));
    let head = args.head.as_deref().map(|it| hash_or_heads(it, args, &mut trust)).transpose()?;
    let against =
        Against { head: head.flatten(), trust: (!args.keys.is_empty()).then_some(&trust) };
    let checked = match &args.file {
        None => Checked::Chain(verify::store(&args.select.location(common)?, against)?),
        Some(file) => verify::file(file, against)?,
    };
    match checked {
        Checked::Chain(verified) => chain::print(&verified, against.trust.is_some(), common, out),
        Checked::Receipt(checked) => receipt::print(&checked, common, out),
    }
}

fn keyring(typed: &[String]) -> Result<Keyring> {
    let mut keys = Vec::new();
    for typed in typed {
        match typed.parse::<VerifierKey>() {
            Ok(key) => keys.push(key),
            Err(_) if Path::new(typed).exists() => {
                let text = text::read_file(Path::new(typed))?;
                ensure!(!text.trim().is_empty(), "{typed} is empty; it should hold a verifier key");
                for line in text.lines().filter(|line| !line.trim().is_empty()) {
                    keys.push(line.parse().map_err(|problem| anyhow!("{typed}: {problem}"))?);
                }
            }
            Err(problem) => bail!("--key names no file, and {problem}"),
        }
    }
    Ok(Keyring(keys))
}

fn hash_or_heads(typed: &str, args: &Args, trust: &mut Trust) -> Result<Option<Hash>> {
    match typed.parse() {
        Ok(hash) => Ok(Some(hash)),
        Err(problem) if !Path::new(typed).exists() => bail!("--head names no file, and {problem}"),
        Err(_) => {
            ensure!(!args.keys.is_empty(), "signed heads are checked against a key; pass --key");
            saved_heads::remember(Path::new(typed), trust).map(|()| None)
        }
    }
}

fn print_signature(signature: &Signature, out: &mut Out) -> Result<()> {
    let Signature { tree, at, key, connector, heads_extended, heads_unchecked, .. } = signature;
    out.line(format_args!("signed at {} UTC by {key}", at.brief()))?;
    let records = counted(tree.size, "record");
    out.line(format_args!(
        "in the log {} of the connector {connector}, over {records}",
        tree.origin
    ))?;
    if *heads_extended > 0 {
        out.line(format_args!("it extends {}", counted(*heads_extended, "saved head")))?;
    }
    if *heads_unchecked > 0 {
        let heads = counted(*heads_unchecked, "saved head");
        out.styled_line(
            DOUBTFUL,
            format_args!("not checked: {heads} from before that, for want of a proof"),
        )?;
    }
    if signature.logs_restarted > 0 {
        let times = counted(signature.logs_restarted, "time");
        let line = format!(
            "a new log began {times}, as after a restore; the events `log_restarted` say why"
        );
        out.styled_line(DOUBTFUL, line)?;
    }
    if let Some(n) = signature.adopted.map(|it| it.pruned_through).filter(|n| *n > 0) {
        out.styled_line(DOUBTFUL, format_args!("pruned without this key: the records up to {n}"))?;
    }
    if let Some(adopted) = signature.adopted {
        out.styled_line(
            DOUBTFUL,
            format_args!(
                "signed late: among records {} to {} are some that were signed as they were found, \
                 by {} UTC, and not as they were stored",
                adopted.after + 1,
                adopted.through,
                adopted.at.brief()
            ),
        )?;
    }
    Ok(())
}
