//! `demo`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{BOLD, DIM, Out, PLAIN};
use super::{Common, Outcome, render, serve};
use crate::api::Source;
use crate::ops::demo::{self, Judged, Narrator, Scene};
use crate::witness::Handle;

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
    /// Then go on with live traffic until Ctrl-C, and print a link to the console
    #[arg(long)]
    console: bool,
    /// Where the console is served
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0", requires = "console")]
    listen: String,
}

/// Tells the story to people, or as one JSON line for each scene.
struct Printer<'a> {
    out: &'a mut Out,
    json: bool,
    scenes_told: usize,
    /// Where to serve the console, if it is wanted.
    console: Option<&'a str>,
}

#[async_trait::async_trait(?Send)]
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

    async fn open_console(&mut self, handle: Handle, is_live: bool) -> Result<bool> {
        let Some(address) = self.console else { return Ok(false) };
        let source = if is_live { Source::Host } else { Source::File };
        let link = serve::serve_by_link(address, None, source, vec![handle]).await?;
        self.say("")?;
        serve::announce(&link, self.json, self.out).map(|()| true)
    }
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let console = args.console.then_some(&*args.listen);
    let mut printer = Printer { out, json: common.json, scenes_told: 0, console };
    demo::perform(args.output.as_deref(), &mut printer)?;
    Ok(Outcome::Fine)
}
