//! Tells the demo from a recording, for a machine with no Postgres.

use std::path::Path;

use anyhow::Result;

use super::narrator::{Judged, Narrator};
use super::story::{self, SCENES};
use crate::evidence::coverage::Coverage;
use crate::evidence::record::Record;
use crate::ops::serve;
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{Plugins, Reading, replay};
use crate::plugin::directory::{Loader, all_loaded};
use crate::source::throwaway;
use crate::witness::block_on;
use crate::witness::signals::{Repeat, stop_on_signal};

const RECORDING: &[u8] = include_bytes!("../../../embedded/demo.jsonl.zst");

/// Returns the story's records.
pub fn perform(folder: &Path, narrator: &mut dyn Narrator) -> Result<Vec<Record>> {
    narrator.say("No Postgres server (15 or later) was found, so this replays a recording of the demo through the same plugins.")?;
    narrator.say(&format!(
        "To see it live, install Postgres, or set {} to the folder that holds initdb.",
        throwaway::BIN_VARIABLE
    ))?;
    let (file, plugins) = (folder.join("demo.jsonl.zst"), folder.join("plugins"));
    std::fs::write(&file, RECORDING)?;
    story::install_plugins(&plugins)?;
    let specs = all_loaded(&Loader::default().list(&plugins)?)?;
    let (mut coverage, mut records) = (Coverage::default(), Vec::new());
    replay(
        Lines::open(&file)?,
        Plugins::Serving(&specs, None),
        Reading::InTurn,
        |_, record, findings| {
            match record {
                Record::Gap(gap) => coverage.note_gap((**gap).clone()),
                Record::Checkpoint(checkpoint) => {
                    coverage.complete_through = checkpoint.complete_through
                }
                _ => {}
            }
            records.push((record.clone(), findings.to_vec()));
            Ok(())
        },
    )?;
    let transactions =
        records.iter().filter_map(|(record, findings)| Some((record.transaction()?, findings)));
    for (scene, (tx, findings)) in SCENES.iter().zip(transactions) {
        let gaps: Vec<_> = coverage.gaps_over(tx.commit_lsn).cloned().collect();
        let verdict = coverage.verdict(tx.commit_lsn, crate::evidence::verdict::worst(findings));
        narrator.scene(
            scene,
            Judged { tx, verdict, findings: findings.iter().collect(), gaps: &gaps },
        )?;
    }
    let handle = serve::of_recording(&file, &specs, None, folder)?;
    block_on(async {
        let stop = stop_on_signal(Repeat::Ignored)?;
        if narrator.open_console(handle, false).await? {
            stop.cancelled().await;
        }
        anyhow::Ok(())
    })?;
    Ok(records.into_iter().map(|(record, _)| record).collect())
}
