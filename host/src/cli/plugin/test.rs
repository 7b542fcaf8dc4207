//! `plugin test`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use crate::cli::output::{BAD, DOUBTFUL, GOOD, Out, PLAIN};
use crate::cli::{Common, Outcome};
use crate::ops::project::{self, Language};
use crate::pipeline::fixture::{self, Fixture};
use crate::plugin::directory::Loader;

/// Replay each fixtures/CASE.jsonl, and compare the findings with fixtures/CASE.expected.jsonl
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness plugin test
  pgwitness plugin test --update             accept what the plugin finds now
  pgwitness plugin test --junit report.xml")]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The component [default: DIR/NAME.wasm]
    #[arg(long, value_name = "FILE")]
    wasm: Option<PathBuf>,
    /// Write the findings as the expected ones
    #[arg(long)]
    update: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Passed,
    Updated,
    Failed,
    Error,
}

#[derive(Serialize)]
struct Case {
    fixture: String,
    status: Status,
    /// A diff, or an error.
    detail: String,
    #[serde(skip)]
    time: Duration,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let name = project::name_of(&args.dir)?;
    let wasm = args.wasm.clone().unwrap_or_else(|| args.dir.join(format!("{name}.wasm")));
    if !wasm.exists() {
        bail!("{} does not exist; run `pgwitness plugin build`, or pass --wasm", wasm.display());
    }
    warn_if_stale(&wasm, &args.dir);
    let (mut loader, mut cases) = (Loader::default(), Vec::new());
    for fixture in fixture::all_in(&args.dir.join("fixtures"))? {
        let settings = if fixture.settings.exists() {
            fixture.settings.clone()
        } else {
            args.dir.join(format!("{name}.toml"))
        };
        let (spec, started) = (loader.load(&name, &wasm, &settings), Instant::now());
        let compared = spec.and_then(|spec| compare(&fixture, &fixture.actual(&spec)?, args));
        let (status, detail) =
            compared.unwrap_or_else(|error| (Status::Error, format!("{error:#}")));
        let case = Case { fixture: fixture.name, status, detail, time: started.elapsed() };
        if common.json {
            out.json(&case)?
        } else {
            print(&case, out)?
        }
        cases.push(case);
    }
    if let Some(path) = &args.junit {
        crate::files::replace(path, junit(&name, &cases).to_string()?.as_bytes())?;
    }
    let failed = cases.iter().filter(|case| case.status >= Status::Failed).count();
    if !common.json {
        out.line(format_args!("{} passed, {failed} failed", cases.len() - failed))?;
    }
    match cases.iter().find(|case| case.status == Status::Error) {
        Some(case) => bail!("{}", case.detail),
        None => Ok(Outcome::failed_if(failed > 0)),
    }
}

fn warn_if_stale(wasm: &Path, dir: &Path) {
    let Some(language) = Language::of(dir) else { return };
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if language.sources(dir).any(|source| modified(&source) > modified(wasm)) {
        tracing::warn!(
            "{} is older than its sources; run `pgwitness plugin build`",
            wasm.display()
        );
    }
}

fn compare(fixture: &Fixture, actual: &str, args: &Args) -> Result<(Status, String)> {
    let expected =
        if args.update { fixture.expected().unwrap_or_default() } else { fixture.expected()? };
    if expected.as_deref() == Some(actual) {
        return Ok((Status::Passed, String::new()));
    }
    let diff = similar::TextDiff::from_lines(expected.as_deref().unwrap_or_default(), actual);
    let diff = diff.unified_diff().context_radius(1).header("expected", "actual").to_string();
    if args.update {
        crate::files::replace(&fixture.expected, actual.as_bytes())?;
        return Ok((Status::Updated, diff));
    }
    let missing =
        expected.is_none().then(|| format!("{} does not exist.\n", fixture.expected.display()));
    Ok((
        Status::Failed,
        format!(
            "{diff}{}If the actual findings are right, accept them with --update.",
            missing.unwrap_or_default()
        ),
    ))
}

fn print(case: &Case, out: &mut Out) -> Result<()> {
    let style = match case.status {
        Status::Passed => GOOD,
        Status::Updated => DOUBTFUL,
        Status::Failed | Status::Error => BAD,
    };
    out.put(style, format_args!("{:<8}", case.status))?.line(&case.fixture)?;
    case.detail.lines().try_for_each(|line| {
        let style = if line.starts_with('-') {
            BAD
        } else if line.starts_with('+') {
            GOOD
        } else {
            PLAIN
        };
        out.styled_line(style, format_args!("    {line}"))
    })
}

fn junit(plugin: &str, cases: &[Case]) -> Report {
    let test_case = |case: &Case| {
        let mut status = match case.status {
            Status::Passed | Status::Updated => TestCaseStatus::success(),
            Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        status.set_description(&case.detail);
        let mut test_case = TestCase::new(&case.fixture, status);
        test_case.set_classname(plugin).set_time(case.time);
        test_case
    };
    let (mut report, mut suite) = (Report::new("pgwitness plugin test"), TestSuite::new(plugin));
    suite.add_test_cases(cases.iter().map(test_case));
    report.add_test_suite(suite);
    report
}
