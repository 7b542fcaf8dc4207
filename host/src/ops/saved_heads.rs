//! Reads signed heads as people save them: what `status --json` or the API gave, a sink's file, an
//! earlier receipt or export, or a bare checkpoint.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use crate::evidence::signed::{TreeHead, Trust};
use crate::pipeline::recording::Lines;

const SIGNATURE_START: &str = "— ";

#[derive(Deserialize)]
struct Saved {
    checkpoint: Option<String>,
    signed_head: Option<Box<Saved>>,
}

impl Saved {
    fn checkpoint(self) -> Option<String> {
        self.checkpoint.or(self.signed_head.and_then(|head| head.checkpoint))
    }
}

/// Fails unless one of the keys that are trusted signed each.
pub fn remember(path: &Path, trust: &mut Trust) -> Result<()> {
    each_checkpoint(path, |checkpoint| {
        let opened = TreeHead::open(checkpoint, &trust.keys).map(|(head, _)| head);
        trust.remember(opened.map_err(|why| anyhow!("a head in {} {why}", path.display()))?);
        Ok(())
    })
}

/// The size of the last. It only says what to prove, so its signature does not matter.
pub fn latest_size(path: &Path) -> Result<u64> {
    let mut size = 0;
    each_checkpoint(path, |checkpoint| {
        let head = TreeHead::unverified(checkpoint);
        size = head.map_err(|why| anyhow!("a head in {} {why}", path.display()))?.size;
        Ok(())
    })?;
    Ok(size)
}

fn each_checkpoint(path: &Path, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let (mut lines, mut found) = (Lines::open(path)?, 0);
    let mut take = |checkpoint: Option<String>| {
        found += u64::from(checkpoint.is_some());
        checkpoint.map_or(Ok(()), |checkpoint| take(&checkpoint))
    };
    let mut line = lines.next()?.map(|(_, line)| line.to_owned());
    match line.as_deref() {
        Some("{") => {
            let json = format!("{{{}", lines.rest()?);
            for saved in serde_json::Deserializer::from_str(&json).into_iter::<Saved>().flatten() {
                take(saved.checkpoint())?;
            }
        }
        Some(origin) if !origin.starts_with('{') => {
            // The blank line before the signatures was passed over.
            let note = format!("{origin}\n{}", lines.rest()?);
            let at = note.find(&format!("\n{SIGNATURE_START}"));
            take(at.map(|at| format!("{}\n{}", &note[..at], &note[at..])))?;
        }
        _ => {
            while let Some(json) = line {
                // A sink's file has alerts too, and perhaps half a line from a crash.
                take(serde_json::from_str(&json).ok().and_then(Saved::checkpoint))?;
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
