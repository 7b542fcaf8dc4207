//! Recording files and fixtures, through the line reader, the decoder and the chain's verifier.

#![no_main]

use std::io::Write;

use libfuzzer_sys::Corpus;
use pgwitness_fuzz::evidence::chain::{self, Head};
use pgwitness_fuzz::evidence::decode::Decoder;
use pgwitness_fuzz::evidence::encode;
use pgwitness_fuzz::evidence::record::Record;
use pgwitness_fuzz::evidence::verify::Verifier;
use pgwitness_fuzz::recording::Lines;
use pgwitness_fuzz::round_trip;
use tempfile::NamedTempFile;

/// A `repeat` may honestly take a second, so an input that expands past this is not kept.
const MAX_CHANGES: u64 = 2000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let Ok(mut lines) = Lines::open(file.path()) else { return Corpus::Keep };
    let (mut decoder, mut verifier) = (Decoder::default(), Verifier::default());
    let (mut count, mut last_number, mut changes) = (0, 0, 0_u64);
    while let Ok(Some((number, line))) = lines.next() {
        assert!(number > last_number && !line.is_empty() && !line.contains('\n'));
        count += 1;
        last_number = number;
        verifier.add_line(line);
        let Ok(record) = decoder.decode(line) else { continue };
        if line.contains("repeat") {
            changes = changes.saturating_add(record.transaction().map_or(0, |tx| tx.total));
        }
        if changes > MAX_CHANGES {
            return Corpus::Reject;
        }
        round_trip::check(&record);
        check_stored(&record);
    }
    assert_eq!(verifier.finish().records, count);
    Corpus::Keep
});

/// A stored record verifies unless it misstates its digest, and an altered one never does.
fn check_stored(record: &Record) {
    let (mut draft, before) = (Vec::new(), Head::default());
    let seams = encode::draft(&mut draft, record, Some("main"));
    let stored = chain::line(&draft, seams, before, chain::hash(&draft, seams, before));
    let line = str::from_utf8(&stored).unwrap();
    let fault = |line: &str| {
        let mut verifier = Verifier::default();
        verifier.add_line(line);
        verifier.finish().fault
    };
    let honest = (record.transaction())
        .is_none_or(|tx| tx.recomputed_digest().is_none_or(|digest| digest == tx.digest()));
    assert_eq!(fault(line).is_none(), honest, "{:?}: {line}", fault(line));
    assert!(fault(&line.replace(r#""connector":"main""#, r#""connector":"mail""#)).is_some());
}
