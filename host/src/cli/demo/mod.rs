//! `demo`.

mod live;
mod story;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::story::{SCENES, Scene};
use super::output::{BOLD, DIM, Out, PLAIN};
use super::{Common, Outcome, render};
use crate::evidence::record::{Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::{Coverage, Verdict};
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{Plugins, Reading, replay};
use crate::plugin::directory::{Loader, all_loaded};
use crate::postgres::throwaway;

const RECORDING: &[u8] = include_bytes!("../../../embedded/demo.jsonl.zst");
const CHANGES_SHOWN: usize = 3;

/// See the whole story on a throwaway Postgres, which is removed afterwards
#[derive(clap::Args)]
#[command(
    after_help = "It uses the newest Postgres server on this machine, or the one in PGWITNESS_POSTGRES_BIN.
Without one, it replays a recording of the same story."
)]
pub struct Args {
    /// Also save the story as a recording, to try plugins on
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A scene's transaction, and what became of it.
struct Judged<'a> {
    tx: &'a Transaction,
    verdict: Verdict,
    findings: Vec<&'a Record>,
    gaps: &'a [Gap],
}

/// Tells the story to people, or as one JSON line for each scene.
struct Narrator<'a> {
    out: &'a mut Out,
    json: bool,
    scenes_told: usize,
}

impl Narrator<'_> {
    fn say(&mut self, text: impl std::fmt::Display) -> Result<()> {
        if !self.json {
            self.out.line(text)?;
        }
        Ok(self.out.flush()?)
    }

    fn scene(&mut self, scene: &Scene, judged: Judged<'_>) -> Result<()> {
        self.scenes_told += 1;
        if self.json {
            let codes: Vec<_> = judged
                .findings
                .iter()
                .filter_map(|finding| Some(finding.concern()?.code))
                .collect();
            return self.out.json(&serde_json::json!({"scene": scene.title, "verdict": judged.verdict, "findings": codes, "gaps": judged.gaps}));
        }
        self.out.line("")?;
        self.out.styled_line(BOLD, format_args!("{}. {}", self.scenes_told, scene.title))?;
        self.out.put(PLAIN, "  ")?.styled_line(DIM, scene.shown)?;
        render::details(
            self.out,
            judged.tx,
            judged.verdict,
            judged.findings.into_iter(),
            judged.gaps,
            CHANGES_SHOWN,
        )?;
        Ok(self.out.flush()?)
    }
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let mut narrator = Narrator { out, json: common.json, scenes_told: 0 };
    let folder = tempfile::Builder::new().prefix("pgwitness-demo-").tempdir()?;
    match throwaway::find_bin() {
        Some(bin) => crate::witness::block_on(live::perform(
            &bin,
            folder.path(),
            args.output.as_deref(),
            &mut narrator,
        ))?,
        None => from_recording(folder.path(), args.output.as_deref(), &mut narrator)?,
    }
    Ok(Outcome::Fine)
}

fn from_recording(folder: &Path, output: Option<&Path>, narrator: &mut Narrator<'_>) -> Result<()> {
    narrator.say("No Postgres server (15 or later) was found, so this replays a recording of the demo through the same plugins.")?;
    narrator.say(format_args!(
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
    output.map_or(Ok(()), |path| save(records.iter().map(|(record, _)| record), path))
}

fn save<'a>(records: impl Iterator<Item = &'a Record>, path: &Path) -> Result<()> {
    let mut writer = crate::pipeline::recording::Writer::create(path)?;
    records.into_iter().try_for_each(|record| writer.write(record))?;
    Ok(writer.flush()?)
}
