//! Reads signed heads as people save them: what `status --json` or the API gave, a sink's file, an
//! earlier receipt or export, or a bare checkpoint.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use crate::evidence::signed::{TreeHead, Trust};
use crate::pipeline::recording::Lines;

const SIGNATURE_START: &str = "— ";

#[derive(Default, Deserialize)]
struct Saved {
    connector: Option<String>,
    checkpoint: Option<String>,
    signed_head: Option<Box<Saved>>,
}

/// Fails unless the keys that are trusted signed all of some connector's.
pub fn remember(path: &Path, trust: &mut Trust) -> Result<()> {
    each_checkpoint(path, |connector, checkpoint| {
        let opened = TreeHead::open(checkpoint, &trust.keys).map(|(head, _)| head);
        trust.remember(
            connector,
            opened.map_err(|why| format!("a head in {} {why}", path.display())),
        );
        Ok(())
    })?;
    trust.require_usable().map_err(|why| anyhow!("{why}"))
}

/// Of this connector's, if there are several. It only says what to prove, so no signature matters.
pub fn latest_size(path: &Path, connector: &str) -> Result<u64> {
    let mut sizes = BTreeMap::<_, u64>::new();
    each_checkpoint(path, |connector, checkpoint| {
        let head = TreeHead::unverified(checkpoint);
        let head = head.map_err(|why| anyhow!("a head in {} {why}", path.display()))?;
        let size = sizes.entry(connector).or_default();
        *size = head.size.max(*size);
        Ok(())
    })?;
    let only = sizes.values().next().filter(|_| sizes.len() == 1);
    let size = sizes.get(&Some(connector.into())).or(only).copied();
    size.with_context(|| format!("no head in {} is of the connector {connector}", path.display()))
}

fn each_checkpoint(
    path: &Path,
    mut take: impl FnMut(Option<String>, &str) -> Result<()>,
) -> Result<()> {
    let (mut lines, mut found) = (Lines::open(path)?, 0);
    let mut take = |saved: Saved| {
        let checkpoint = saved.checkpoint.or(saved.signed_head.and_then(|head| head.checkpoint));
        found += u64::from(checkpoint.is_some());
        checkpoint.map_or(Ok(()), |checkpoint| take(saved.connector, &checkpoint))
    };
    let mut line = lines.next()?.map(|(_, line)| line.to_owned());
    match line.as_deref() {
        Some("{") => {
            let json = format!("{{{}", lines.rest()?);
            for saved in serde_json::Deserializer::from_str(&json).into_iter::<Saved>().flatten() {
                take(saved)?;
            }
        }
        Some(origin) if !origin.starts_with('{') => {
            // The blank line before the signatures was passed over.
            let note = format!("{origin}\n{}", lines.rest()?);
            let at = note.find(&format!("\n{SIGNATURE_START}"));
            let checkpoint = at.map(|at| format!("{}\n{}", &note[..at], &note[at..]));
            take(Saved { checkpoint, ..Saved::default() })?;
        }
        _ => {
            while let Some(json) = line {
                // A sink's file has alerts too, and perhaps half a line from a crash.
                take(serde_json::from_str(&json).unwrap_or_default())?;
                line = lines.next()?.map(|(_, line)| line.to_owned());
            }
        }
    }
    if found == 0 {
        bail!(
            "{} holds no signed head; save one with `pgwitness status --json`, or from a sink with \
             `heads = true`",
            lines.name
        );
    }
    Ok(())
}
