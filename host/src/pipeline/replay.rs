//! Streams a recording through the pipeline, reading on one thread while checking on another.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::recording::Lines;
use super::{Pipeline, hindsight};
use crate::evidence::decode::Decoder;
use crate::evidence::join::Joiner;
use crate::evidence::record::{Event, Record};
use crate::evidence::signed;
use crate::mirror::SharedMirror;
use crate::plugin::{Spec, Start};
use crate::spool;

/// Enough for the hand-over between threads to cost nothing, and little enough to stay in cache.
const CHUNK_WEIGHT: usize = 128 << 10;
const CHUNKS_AHEAD: usize = 4;

/// A decoded stretch of the recording, with what was known of it by then.
struct Chunk {
    records: Arc<[Record]>,
    provenance: Provenance,
}

#[derive(Default, Clone)]
pub struct Provenance {
    /// The connector whose store it was exported from.
    connector: Option<String>,
    has_records: bool,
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

/// When the recording is read.
#[derive(Clone, Copy)]
pub enum Reading {
    /// On another thread, while the plugins run.
    Ahead,
    /// Between the plugins' turns, so that it does not disturb their timing.
    InTurn,
}

impl Reading {
    fn chunks(
        self,
        mut reader: impl Iterator<Item = Result<Chunk>> + Send + 'static,
    ) -> Result<Box<dyn Iterator<Item = Result<Chunk>>>> {
        if matches!(self, Self::InTurn) {
            return Ok(Box::new(reader));
        }
        let (sender, chunks) = flume::bounded(CHUNKS_AHEAD);
        // Records are held until the plugins are past them, so that this thread frees them.
        let mut held = VecDeque::new();
        let send = move |chunk: Result<Chunk>| {
            held.extend(chunk.iter().map(|chunk| chunk.records.clone()));
            held.drain(..held.len().saturating_sub(CHUNKS_AHEAD + 2));
            sender.send(chunk)
        };
        let thread = std::thread::Builder::new()
            .name("read".into())
            .spawn(move || reader.try_for_each(send).is_ok())?;
        // Joined only at the end: after an error here, it may be waiting on standard input.
        let died = std::iter::once_with(|| thread.join().is_err()).filter(|died| *died);
        let cut_short = |_| {
            Err(anyhow!(
                "an internal error, printed above, cut the reading short; please report it"
            ))
        };
        Ok(Box::new(chunks.into_iter().chain(died.map(cut_short))))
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
    reading: Reading,
    mut each: impl FnMut(&Pipeline, &Record, &[Record]) -> Result<()>,
) -> Result<Replayed> {
    let (name, file) = (lines.name.clone(), lines.file.clone());
    let chunks = reading.chunks(Reader::new(lines))?;
    let mut replayed: Option<Replayed> = None;
    let mut warned = Vec::new();
    for chunk in chunks {
        let Chunk { records, provenance } = chunk?;
        if !provenance.has_records {
            continue;
        }
        let Replayed { pipeline, provenance: known } = match &mut replayed {
            Some(replayed) => replayed,
            none => {
                let specs = plugins.for_recording(&provenance);
                let boundary = if let Some(Record::Boundary(boundary)) = records.first() {
                    boundary.clone()
                } else {
                    Arc::default()
                };
                let names_as_of = boundary.renames;
                let plainly = |_: &_| Ok(Start { names_as_of, ..Start::default() });
                let with_hindsight =
                    |spec: &_| Ok(hindsight::start_of(spec, &boundary, file.as_deref()));
                let mirror = SharedMirror::default();
                let pipeline = Pipeline::start(&specs, boundary.clone(), mirror.clone(), plainly)
                    .or_else(|_| {
                    Pipeline::start(&specs, boundary.clone(), mirror, with_hindsight)
                })?;
                none.insert(Replayed { pipeline, provenance: Provenance::default() })
            }
        };
        *known = provenance;
        let mut rest = &records[..];
        while !rest.is_empty() {
            let wanted = if matches!(reading, Reading::InTurn) { 1 } else { pipeline.slice_len() };
            let (slice, later) = rest.split_at(wanted.min(rest.len()));
            rest = later;
            for (record, findings) in slice.iter().zip(pipeline.check(slice)?) {
                each(pipeline, record, &findings)?;
            }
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

struct Reader {
    lines: Lines,
    decoder: Decoder,
    joiner: Joiner,
    provenance: Provenance,
    /// Counted up to the first transaction.
    records_read: u64,
    seen_transaction: bool,
    /// The number of the last record, in an export.
    last_n: Option<u64>,
    /// Some are missing since the last that a mirror took.
    has_hole: bool,
    /// Set at the end, with the error that follows the last chunk if there is one.
    ending: Option<Option<anyhow::Error>>,
}

impl Iterator for Reader {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        if let Some(error) = &mut self.ending {
            return error.take().map(Err);
        }
        let mut records = Vec::new();
        match self.fill(&mut records) {
            Ok(true) => {}
            ended => {
                self.joiner.finish(&mut records);
                self.ending = Some(ended.err());
            }
        }
        Some(Ok(Chunk { records: records.into(), provenance: self.provenance.clone() }))
    }
}

impl Reader {
    fn new(lines: Lines) -> Self {
        Self {
            lines,
            decoder: Decoder::spooling(spool::temporary()),
            joiner: Joiner::new(spool::temporary()),
            provenance: Provenance::default(),
            records_read: 0,
            seen_transaction: false,
            last_n: None,
            has_hole: false,
            ending: None,
        }
    }

    /// Returns whether there is more to read.
    fn fill(&mut self, records: &mut Vec<Record>) -> Result<bool> {
        let mut weight = 0;
        while weight < CHUNK_WEIGHT || records.is_empty() {
            let Some((number, line)) = self.lines.next()? else { return Ok(false) };
            let (record, link) = match self.decoder.decode_linked(line) {
                Ok(decoded) => decoded,
                Err(_) if signed::type_of(line).is_some_and(|it| it == signed::HEAD) => continue,
                Err(cause) => return Err(anyhow!("{}:{number}: {cause}", self.lines.name)),
            };
            self.provenance.typed = self.decoder.is_typed();
            let last_n = std::mem::replace(&mut self.last_n, link.n);
            self.has_hole |=
                last_n.zip(link.n).is_some_and(|(last, n)| n.checked_sub(last) != Some(1));
            if !self.seen_transaction {
                let (connector, n) = (link.connector.map(String::from), link.n);
                self.note_start(connector, n, &record);
            }
            weight += record.weight();
            if matches!(record, Record::Transaction(_) | Record::Rows(_))
                && std::mem::take(&mut self.has_hole)
            {
                let why = "records are missing from the export".into();
                self.joiner.finish(records);
                records.push(Record::Event(Box::new(Event::new(
                    record.time(),
                    Event::MIRROR_DISCARDED,
                    why,
                ))));
            }
            let joined = self.joiner.take(record, records);
            joined.map_err(|cause| anyhow!("{}:{number}: {cause}", self.lines.name))?;
        }
        Ok(true)
    }

    /// `connector` and `n` are its place in the store that it was exported from.
    fn note_start(&mut self, connector: Option<String>, n: Option<u64>, record: &Record) {
        self.records_read += 1;
        self.provenance.has_records = true;
        self.provenance.connector = connector;
        self.seen_transaction = matches!(record, Record::Transaction(_));
        self.provenance.starts_mid_history = !self.provenance.typed && n != Some(self.records_read);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_panics_is_not_taken_for_the_end_of_the_recording() {
        let reader = std::iter::from_fn(|| panic!("on purpose"));
        let chunks: Vec<_> = Reading::Ahead.chunks(reader).unwrap().collect();
        assert!(
            matches!(&chunks[..], [Err(error)] if error.to_string().contains("cut the reading"))
        );
    }
}
