//! The property that every record has, wherever it came from.

use crate::evidence::decode::Decoder;
use crate::evidence::encode;
use crate::evidence::record::Record;

/// Checks that the record's line decodes to a record with the same line, and returns that record.
pub fn check(record: &Record) -> Record {
    let line = encode::to_string(record);
    assert!(!line.contains('\n'), "a record takes more than one line: {line}");
    let read = Decoder::default().decode(&line).unwrap_or_else(|cause| panic!("{cause}: {line}"));
    let again = encode::to_string(&read);
    assert!(line == again, "a record changes when read back:\n{line}\n{again}");
    read
}
