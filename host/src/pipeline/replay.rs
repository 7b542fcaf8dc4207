//! Streams a recording through the pipeline, reading on one thread while checking on another.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use super::Pipeline;
use super::recording::Lines;
use crate::evidence::decode::Decoder;
use crate::evidence::record::Record;
use crate::plugin::{Spec, State};

/// Enough for the hand-over between threads to cost nothing, and little enough to stay in cache.
const CHUNK_WEIGHT: usize = 128 << 10;

/// A decoded stretch of the recording, with what was known of it by then.
struct Chunk {
    records: Vec<Record>,
    provenance: Provenance,
}

#[derive(Default, Clone)]
pub struct Provenance {
    /// The connector whose store it was exported from.
    connector: Option<String>,
    /// Its first transaction has others before it that it does not hold.
    starts_mid_history: bool,
    /// Its transactions were typed by hand, and so count as complete.
    pub typed: bool,
}

/// Which plugins a replay runs.
pub enum Plugins<'a> {
    /// Those that serve this connector or, if none is given, the one that an export names.
    Serving(&'a [Arc<Spec>], Option<&'a str>),
    Only(&'a Arc<Spec>),
}

impl Plugins<'_> {
    fn for_recording(&self, provenance: &Provenance) -> Vec<Arc<Spec>> {
        match *self {
            Self::Only(spec) => vec![spec.clone()],
            Self::Serving(specs, connector) => {
                let connector = connector.or(provenance.connector.as_deref());
                specs
                    .iter()
                    .filter(|spec| connector.is_none_or(|id| spec.serves(id)))
                    .cloned()
                    .collect()
            }
        }
    }
}

pub struct Replayed {
    pub pipeline: Pipeline,
    pub provenance: Provenance,
}

/// Calls `each` with every record and the findings on it. Findings in the input are ignored.
pub fn replay(
    lines: Lines,
    plugins: Plugins<'_>,
    mut each: impl FnMut(&Pipeline, &Record, &[Record]) -> Result<()>,
) -> Result<Replayed> {
    let name = lines.name.clone();
    let (sender, chunks) = flume::bounded(4);
    // Not joined: after an error here, it may be waiting on standard input.
    std::thread::Builder::new().name("read".into()).spawn(move || read(lines, &sender))?;
    let mut replayed: Option<Replayed> = None;
    let (mut findings, mut warned) = (Vec::new(), Vec::new());
    for chunk in chunks {
        let Chunk { records, provenance } = chunk?;
        let Some(first) = records.first() else { continue };
        let Replayed { pipeline, provenance: known } = match &mut replayed {
            Some(replayed) => replayed,
            none => {
                let specs = plugins.for_recording(&provenance);
                let boundary = if let Record::Boundary(boundary) = first {
                    boundary.clone()
                } else {
                    Arc::default()
                };
                let pipeline = Pipeline::start(&specs, boundary, |_| Ok(State::default()))?;
                none.insert(Replayed { pipeline, provenance: Provenance::default() })
            }
        };
        *known = provenance;
        for record in records.iter().filter(|record| !matches!(record, Record::Finding(_))) {
            pipeline.process(record, &mut findings);
            each(pipeline, record, &findings)?;
            findings.clear();
        }
        pipeline.take_state_changes().for_each(drop);
        for plugin in pipeline
            .plugins()
            .iter()
            .filter(|plugin| known.starts_mid_history && plugin.has_read_state())
        {
            if !warned.iter().any(|name| name == plugin.name()) {
                warned.push(plugin.name().to_owned());
                tracing::warn!(
                    "plugin {} keeps state, and this recording starts in mid-history: it starts with none, so its findings can differ from a live run's",
                    plugin.name()
                );
            }
        }
    }
    match replayed {
        Some(replayed) => Ok(replayed),
        None => bail!(
            "{name} holds no records; `pgwitness record` and `pgwitness log --json` write recordings"
        ),
    }
}

fn read(mut lines: Lines, chunks: &flume::Sender<Result<Chunk>>) {
    let mut reader = Reader::default();
    loop {
        let mut records = Vec::new();
        let more = reader.fill(&mut lines, &mut records);
        let sent = chunks.send(Ok(Chunk { records, provenance: reader.provenance.clone() }));
        match more {
            Ok(true) if sent.is_ok() => {}
            Ok(_) => return,
            Err(error) => return drop(chunks.send(Err(error))),
        }
    }
}

#[derive(Default)]
struct Reader {
    decoder: Decoder,
    provenance: Provenance,
    /// Counted up to the first transaction.
    records_read: u64,
    seen_transaction: bool,
}

impl Reader {
    /// Returns whether there is more to read.
    fn fill(&mut self, lines: &mut Lines, records: &mut Vec<Record>) -> Result<bool> {
        let mut weight = 0;
        while weight < CHUNK_WEIGHT {
            let Some((number, line)) = lines.next()? else { return Ok(false) };
            let record = match self.decoder.decode(line) {
                Ok(record) => record,
                Err(cause) => return Err(anyhow!("{}:{number}: {cause}", lines.name)),
            };
            self.provenance.typed = self.decoder.is_typed();
            if !self.seen_transaction {
                self.note_start(line, &record);
            }
            weight += record.weight();
            records.push(record);
        }
        Ok(true)
    }

    fn note_start(&mut self, line: &str, record: &Record) {
        #[derive(Default, Deserialize)]
        struct Link {
            connector: Option<String>,
            n: Option<u64>,
        }
        let link: Link = serde_json::from_str(line).unwrap_or_default();
        self.records_read += 1;
        self.provenance.connector = link.connector;
        self.seen_transaction = matches!(record, Record::Transaction(_));
        self.provenance.starts_mid_history =
            !self.provenance.typed && link.n != Some(self.records_read);
    }
}
