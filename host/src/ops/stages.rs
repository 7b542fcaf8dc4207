//! Times each stage by itself, on captured pgoutput messages, for `./dev bench stages`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::boundary::tracker::{Cursor, KnownCatalog};
use crate::evidence::assemble::{Assembler, Options, TablePolicy};
use crate::evidence::builder::{DEFAULT_MAX_IMAGES, Standing};
use crate::evidence::charset::Charset;
use crate::evidence::conceal::Concealer;
use crate::evidence::record::Record;
use crate::evidence::{Lsn, Time};
use crate::pgoutput::Message;
use crate::pipeline::Pipeline;
use crate::plugin::directory::{Loader, all_loaded};
use crate::store::filter::Filter;
use crate::store::{self, Location, Scan, Update, Writer, key};

/// The capture is read over and over, until this much has gone through.
const TOTAL_BYTES: usize = 100 << 20;

/// In microseconds for each transaction.
#[derive(serde::Serialize)]
pub struct Timing {
    stage: &'static str,
    wall: f64,
    cpu: f64,
}

#[derive(Default)]
struct Stopwatch(Vec<Timing>);

impl Stopwatch {
    fn time<T>(&mut self, stage: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let cpu = || {
            let usage = getrusage(UsageWho::RUSAGE_SELF)?;
            anyhow::Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64)
        };
        let (cpu_before, began) = (cpu()?, Instant::now());
        let result = work()?;
        let (wall, cpu) = (began.elapsed().as_secs_f64() * 1e6, cpu()? - cpu_before);
        match self.0.iter_mut().find(|timing| timing.stage == stage) {
            Some(timing) => {
                timing.wall += wall;
                timing.cpu += cpu;
            }
            None => self.0.push(Timing { stage, wall, cpu }),
        }
        Ok(result)
    }
}

/// A capture is a Zstandard frame of messages, each after its length in four bytes. It should hold
/// about one batch, since each pass over it is stored as one.
pub fn time(capture: &Path, plugins: &Path) -> Result<Vec<Timing>> {
    let capture = zstd::decode_all(std::fs::File::open(capture)?)?;
    let messages = split(&capture).context("the capture is cut short")?;
    let options = Options {
        overflow: None,
        max_images: DEFAULT_MAX_IMAGES,
        message_prefixes: Vec::new(),
        concealer: Concealer::Plain,
    };
    let mut assembler = Assembler::new(Charset::Utf8, options);
    let specs = all_loaded(&Loader::default().list(plugins)?)?;
    let mut pipeline =
        Pipeline::start(&specs, Arc::default(), Default::default(), |_| Ok(Default::default()))?;
    let folder = tempfile::tempdir_in(".")?;
    let mut writer = Writer::new(Location::new(folder.path(), "main").lease()?)?;

    let (mut stopwatch, mut transactions) = (Stopwatch::default(), 0);
    for _ in 0..TOTAL_BYTES / capture.len() {
        let mut update = Update::default();
        update.records = stopwatch.time("assemble", || assemble(&mut assembler, &messages))?;
        transactions += update.records.len() as u64;
        stopwatch.time("plugins", || check(&mut pipeline, &update.records))?;
        update.set(key::CURSOR, &Cursor::default());
        if transactions == update.records.len() as u64 {
            update.set(key::CATALOG, &KnownCatalog::default());
        }
        writer.add(stopwatch.time("pack", || Ok(update.pack("main")))?);
        stopwatch.time("seal and commit", || Ok(writer.commit()?))?;
    }
    let scanned = stopwatch.time("read back", || {
        let (everything, mut count) = (Filter::default(), 0);
        let mut scan = Scan::new(writer.store(), &everything, 0)?;
        while scan.next()?.is_some() {
            count += 1;
        }
        Ok(count)
    })?;
    let verified =
        stopwatch.time("verify", || Ok(store::verify(writer.store(), Default::default())?))?;
    ensure!(scanned == transactions && verified.digests_recomputed == transactions);
    ensure!(verified.fault.is_none(), "{:?}", verified.fault);
    for timing in &mut stopwatch.0 {
        timing.wall /= transactions as f64;
        timing.cpu /= transactions as f64;
    }
    Ok(stopwatch.0)
}

fn split(mut capture: &[u8]) -> Option<Vec<&[u8]>> {
    let mut messages = Vec::new();
    while let Some((length, rest)) = capture.split_first_chunk() {
        capture = rest;
        messages.push(capture.split_off(..u32::from_be_bytes(*length) as usize)?);
    }
    Some(messages)
}

/// Every table is watched, and has its first column as its key.
fn assemble(assembler: &mut Assembler, messages: &[&[u8]]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for message in messages {
        match Message::parse(message)? {
            Message::Begin { commit_lsn, committed_at, xid } => {
                assembler.begin(Lsn(commit_lsn), Time::from_postgres_micros(committed_at), xid)?;
            }
            Message::Relation(relation) => {
                let relation = assembler.describe(&relation)?;
                let mut layout = relation.layout();
                layout.key.extend(layout.columns.first().map(|column| column.name.clone()));
                let sensitive = vec![false; layout.columns.len()];
                let policy = TablePolicy { standing: Standing::Watched, layout, sensitive };
                assembler.prepare(&relation, policy);
            }
            Message::Change(change) => assembler.change(&change)?,
            Message::Commit { commit_lsn, .. } => {
                let tx = assembler.commit(Lsn(commit_lsn))?;
                records.extend(tx.map(|tx| Record::Transaction(Arc::new(tx))));
            }
            _ => {}
        }
    }
    Ok(records)
}

fn check(pipeline: &mut Pipeline, mut records: &[Record]) -> Result<()> {
    while !records.is_empty() {
        let (slice, rest) = records.split_at(pipeline.slice_len().min(records.len()));
        let findings = pipeline.check(slice)?.concat();
        ensure!(findings.is_empty(), "the plugins should find nothing: {findings:?}");
        records = rest;
    }
    Ok(())
}
