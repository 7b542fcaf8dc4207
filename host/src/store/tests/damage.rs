//! A damaged store gives its true records or an error, never others.

use std::path::Path;

use rusqlite::Connection;
use tempfile::TempDir;

use super::story::{lines, try_lines};
use super::written;
use crate::store::backend::{Change, Space};
use crate::store::block::index::Summary;
use crate::store::values::{self, StoredGap, key};
use crate::store::{Location, Store, StoreError, Writer, verify};

/// A store that nothing has open, with its export.
fn closed_store(seed: u64, updates: usize) -> (Vec<u8>, Vec<String>) {
    let written = written(seed, updates);
    let export = lines(written.writer.store());
    drop(written.writer);
    (std::fs::read(written.folder.path().join("main.db")).unwrap(), export)
}

fn place(folder: &Path, file: &[u8]) -> Location {
    std::fs::write(folder.join("main.db"), file).unwrap();
    Location::new(folder, "main")
}

fn fault(store: &Store) -> String {
    verify(store, Default::default()).unwrap().fault.expect("a fault").problem
}

#[test]
fn a_flipped_bit_never_changes_what_is_read() {
    let (file, export) = closed_store(1, 12);
    let used: Vec<_> = (0..file.len()).filter(|at| file[*at] != 0).collect();
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..300 {
        let (at, bit) = (*random.choice(&used).unwrap(), random.u8(..8));
        let (folder, mut flipped) = (TempDir::new().unwrap(), file.clone());
        flipped[at] ^= 1 << bit;
        let Ok(store) = place(folder.path(), &flipped).open() else { continue };
        match try_lines(&store) {
            Ok(lines) => assert!(lines == export, "bit {bit} of byte {at} went unnoticed"),
            Err(_) => {
                assert!(
                    !verify(&store, Default::default()).is_ok_and(|it| it.fault.is_none()),
                    "byte {at}"
                );
                noticed += 1;
            }
        }
    }
    assert!(noticed > 30, "only {noticed} flips hit anything");
}

#[test]
fn rows_deleted_from_the_file_are_missed() {
    let (file, _) = closed_store(2, 20);
    let last_block = "DELETE FROM blocks WHERE last_n = (SELECT max(last_n) FROM blocks)";
    let head_too = "UPDATE head SET (n, hash) =
                    (SELECT last_n, last_hash FROM blocks ORDER BY last_n DESC LIMIT 1)";
    for (sql, stops_readers, stops_the_writer) in [
        ("DELETE FROM gaps", true, true),
        ("DELETE FROM state", true, true),
        ("DELETE FROM blocks", true, true),
        ("DELETE FROM blocks WHERE first_n = 1", true, false),
        ("UPDATE blocks SET history = history + 1", true, true),
        ("UPDATE blocks SET terms = x''", true, true),
        (last_block, true, true),
        (&format!("{last_block}; {head_too}"), false, true),
    ] {
        let folder = TempDir::new().unwrap();
        let location = place(folder.path(), &file);
        Connection::open(folder.path().join("main.db")).unwrap().execute_batch(sql).unwrap();
        let store = location.open().unwrap();
        assert!(verify(&store, Default::default()).unwrap().fault.is_some(), "{sql}");
        let is_damaged = |error| matches!(error, Some(StoreError::Damaged(_)));
        assert_eq!(is_damaged(try_lines(&store).err()), stops_readers, "{sql}");
        let writer = Writer::new(location.lease().unwrap());
        assert_eq!(is_damaged(writer.err()), stops_the_writer, "{sql}");
    }
}

/// Anyone can work a checksum out again. Only the chain is held to a head kept elsewhere.
#[test]
fn what_lies_beside_the_chain_is_derived_again_even_if_its_checksums_fit() {
    let (file, _) = closed_store(2, 20);
    let tampered = |change: &dyn Fn(&Store) -> Change| {
        let folder = TempDir::new().unwrap();
        let store = place(folder.path(), &file).open().unwrap();
        store.backend.post(&[change(&store)]).unwrap();
        try_lines(&store).unwrap();
        fault(&store)
    };
    let shrunk_gap = tampered(&|store| {
        let StoredGap { history, mut gap } = store.view().unwrap().all_gaps().unwrap().remove(0);
        gap.to_lsn = Some(gap.from_lsn);
        values::put_json(Space::Gaps, values::number(gap.id), &StoredGap { history, gap })
    });
    assert!(shrunk_gap.contains("verdict") || shrunk_gap.contains("`gaps`"), "{shrunk_gap}");
    let pruned = tampered(&|_| values::put_json(Space::State, key::PRUNED_THROUGH.into(), &5));
    assert!(pruned.contains("pruned_through"), "{pruned}");

    let folder = TempDir::new().unwrap();
    let store = place(folder.path(), &file).open().unwrap();
    let mut first = None;
    let take_first = |heading: &_, _: crate::store::block::index::Index<'_>| {
        first = Some(*heading);
        Ok(std::ops::ControlFlow::Break(()))
    };
    store.view().unwrap().blocks_after(0, take_first).unwrap();
    let empty_index = Summary::of([]).index(&first.unwrap());
    let db = Connection::open(folder.path().join("main.db")).unwrap();
    db.execute("UPDATE blocks SET terms = ? WHERE first_n = 1", [empty_index]).unwrap();
    assert!(fault(&store).contains("index is not that of its records"));
}
