//! `demo`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{BOLD, DIM, Out, PLAIN};
use super::{Common, Outcome, render};
use crate::ops::demo::{self, Judged, Narrator, Scene};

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

/// Tells the story to people, or as one JSON line for each scene.
struct Printer<'a> {
    out: &'a mut Out,
    json: bool,
    scenes_told: usize,
}

impl Narrator for Printer<'_> {
    fn say(&mut self, text: &str) -> Result<()> {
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
            judged.findings.into_iter().map(|finding| (finding, None)),
            judged.gaps.iter().map(|gap| (&**gap, None)),
        )?;
        let kept = judged.tx.changes().len();
        judged.tx.changes().take(CHANGES_SHOWN).try_for_each(|it| render::change(self.out, it))?;
        render::more(self.out, judged.tx, kept.min(CHANGES_SHOWN) as u64, kept as u64)?;
        Ok(self.out.flush()?)
    }
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    demo::perform(args.output.as_deref(), &mut Printer { out, json: common.json, scenes_told: 0 })?;
    Ok(Outcome::Fine)
}
