//! A plugin's fixtures: recordings, each with the findings that it should give.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::recording::Lines;
use super::replay::{Plugins, Reading, replay};
use crate::evidence::Lsn;
use crate::evidence::decode::json;
use crate::evidence::record::{Class, Record, Severity};
use crate::plugin::Spec;

const EXPECTED_SUFFIX: &str = ".expected.jsonl";

pub struct Fixture {
    pub name: String,
    pub recording: PathBuf,
    pub expected: PathBuf,
    /// Replaces the plugin's settings for this fixture, if it exists.
    pub settings: PathBuf,
}

/// The part of a finding that a fixture pins. A whole finding record reads as one too.
#[derive(Serialize, Deserialize)]
struct Expected {
    code: String,
    class: Class,
    severity: Severity,
    message: String,
    commit_lsn: Option<Lsn>,
    #[serde(default)]
    changes: Vec<u64>,
}

pub fn all_in(dir: &Path) -> Result<Vec<Fixture>> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    files.sort();
    let fixture = |file: &String| {
        let name = file
            .strip_suffix(".jsonl")
            .or(file.strip_suffix(".jsonl.zst"))
            .or(file.strip_suffix(".zst"))?;
        (!file.ends_with(EXPECTED_SUFFIX) && !file.starts_with('.')).then(|| Fixture {
            name: name.to_owned(),
            recording: dir.join(file),
            expected: dir.join(format!("{name}{EXPECTED_SUFFIX}")),
            settings: dir.join(format!("{name}.toml")),
        })
    };
    let fixtures: Vec<_> = files.iter().filter_map(fixture).collect();
    if fixtures.is_empty() {
        bail!("there are no fixtures in {}; add a recording there as NAME.jsonl", dir.display());
    }
    Ok(fixtures)
}

impl Fixture {
    /// The findings that the plugin gives, in the form of the expected file.
    pub fn actual(&self, spec: &Arc<Spec>) -> Result<String> {
        let mut text = String::new();
        replay(
            Lines::open(&self.recording)?,
            Plugins::Only(&spec.out_of_shadow()),
            Reading::InTurn,
            |_, _, findings| {
                for finding in findings {
                    let Record::Finding(finding) = finding.clone() else { continue };
                    let crate::evidence::record::Finding {
                        code,
                        class,
                        severity,
                        message,
                        commit_lsn,
                        changes,
                        ..
                    } = *finding;
                    text +=
                        &line(&Expected { code, class, severity, message, commit_lsn, changes })?;
                }
                Ok(())
            },
        )?;
        Ok(text)
    }

    /// The expected findings in that same form, however they were spaced. `None` without the file.
    pub fn expected(&self) -> Result<Option<String>> {
        if !self.expected.exists() {
            return Ok(None);
        }
        let (mut lines, mut text) = (Lines::open(&self.expected)?, String::new());
        while let Some((number, typed)) = lines.next()? {
            let expected = json::parse(typed)
                .map_err(|cause| anyhow!("{}:{number}: {cause}", self.expected.display()))?;
            text += &line(&expected)?;
        }
        Ok(Some(text))
    }
}

fn line(expected: &Expected) -> Result<String> {
    Ok(serde_json::to_string(expected).context("cannot write a finding")? + "\n")
}
