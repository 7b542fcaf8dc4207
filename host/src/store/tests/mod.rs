//! What a store does with records, whatever its backend.

mod damage;
pub mod story;

use std::ops::ControlFlow::Continue;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use self::story::{SINK, Story, assert_verifies, everything_before, groups, lines, record};
use super::backend::Space;
use super::filter::{Filter, KeyPart};
use super::*;
use crate::evidence::Time;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::Record;
use crate::evidence::table::{Column, Layout};
use crate::evidence::verify::Verifier;

struct Written {
    writer: Writer,
    story: Story,
    folder: TempDir,
}

fn written(seed: u64, updates: usize) -> Written {
    let folder = TempDir::new().unwrap();
    let mut writer = Writer::new(Location::new(folder.path(), "main").lease().unwrap()).unwrap();
    let mut story = Story::new(seed);
    story.write(&mut writer, updates);
    Written { writer, story, folder }
}

fn commit(writer: &mut Writer, records: Vec<Record>) {
    let mut update = Update::default();
    update.records = records;
    writer.add(update.pack("main"));
    writer.commit().unwrap();
}

/// How many blocks there are, and the bytes of their bodies and bases.
fn blocks_and_bytes(store: &Store) -> (usize, usize) {
    let (mut blocks, mut bytes) = (0, bytes_in(store, Space::Bases));
    let view = store.view().unwrap();
    let count = |heading: &backend::Heading, _: block::index::Index<'_>| {
        blocks += 1;
        bytes += view.0.body(heading.last.n)?.len();
        Ok(Continue(()))
    };
    view.blocks_after(0, count).unwrap();
    (blocks, bytes)
}

fn bytes_in(store: &Store, space: Space) -> usize {
    let mut bytes = 0;
    let add = |_: &[u8], value: &[u8]| {
        bytes += value.len();
        Ok(Continue(()))
    };
    store.view().unwrap().values(space, &values::all(), add).unwrap();
    bytes
}

#[test]
fn an_export_is_the_same_however_it_was_committed_and_verifies_by_itself() {
    let one_by_one = written(3, 60);
    let mut at_once = written(3, 0);
    for _ in 0..60 {
        at_once.writer.add(at_once.story.next_update().pack("main"));
    }
    at_once.writer.commit().unwrap();
    let export = lines(one_by_one.writer.store());
    assert!(export == lines(at_once.writer.store()));
    assert!(blocks_and_bytes(one_by_one.writer.store()).0 < 45, "small blocks are merged");

    let mut verifier = Verifier::default();
    export.iter().for_each(|line| verifier.add_line(line));
    let (of_export, of_store) = (verifier.finish(), assert_verifies(one_by_one.writer.store()));
    assert_eq!(json!(of_export), json!(of_store));
    assert_eq!(of_store.records, one_by_one.story.records);
}

#[test]
fn a_search_by_key_finds_each_row_in_blocks_of_every_kind() {
    let Written { writer, story, .. } = &mut written(4, 15);
    let cutoff = everything_before(story.now());
    story.write(writer, 15);
    assert!(Pruning::new(writer, cutoff).run(writer).unwrap() > 0);
    let all = groups(writer.store(), &Filter::default()).unwrap();
    let commits: Vec<_> = all.iter().filter_map(|it| Some(it.transaction()?.commit_lsn)).collect();
    assert!(commits.len() > 15);
    for lsn in commits {
        let key = vec![KeyPart::new(&lsn.0.to_string(), &[], &[])];
        let found = groups(writer.store(), &Filter { key, ..Filter::default() }).unwrap();
        let found: Vec<_> = found.iter().map(|it| it.transaction().unwrap().commit_lsn).collect();
        assert_eq!(found, [lsn]);
    }
}

#[test]
fn a_waiting_alert_takes_a_few_bytes_until_its_record_is_pruned() {
    let mut written = written(5, 60);
    let location = Location::new(written.folder.path(), "main");
    let mut outbox = Outbox::new(location.open().unwrap(), SINK).unwrap();
    let mut pending = || -> Vec<_> {
        outbox.pending(usize::MAX).unwrap().iter().map(|alert| alert.entry.line()).collect()
    };
    let (alerts, writer) = (pending(), &mut written.writer);
    assert!(alerts.len() > 30);
    assert!(bytes_in(writer.store(), Space::Outbox) < 8 * alerts.len());

    Pruning::new(writer, everything_before(Time::now())).run(writer).unwrap();
    assert!(!lines(writer.store()).contains(&alerts[0]));
    assert_eq!(pending(), alerts);
    outbox.delivered(u64::from(u32::MAX));
    outbox.save().unwrap();
    assert_eq!(bytes_in(writer.store(), Space::Outbox), 0);
}

#[test]
fn a_column_added_among_many_tables_takes_space_for_what_is_new() {
    let mut written = written(6, 1);
    let (mut boundary, mut random) = (Boundary::default(), fastrand::Rng::with_seed(0));
    let mut column = || Column::new(format!("c{}", random.u64(..)), "text".into());
    for number in 0..1000 {
        let (name, columns) = (format!("t{number}"), (0..5).map(|_| column()).collect());
        let layout = Layout { schema: "public".into(), name, columns, ..Layout::default() };
        boundary.tables.insert(format!("public.t{number}"), layout);
    }
    let mut sizes = vec![blocks_and_bytes(written.writer.store()).1];
    for second in 100..104 {
        boundary.at = Time::from_unix_micros(second * 1_000_000);
        boundary.tables.get_mut("public.t500").unwrap().columns.push(column());
        commit(&mut written.writer, vec![Record::Boundary(Arc::new(boundary.clone()))]);
        sizes.push(blocks_and_bytes(written.writer.store()).1);
    }
    assert!(sizes[1] - sizes[0] > 40_000 && sizes[4] - sizes[1] < 3000, "{sizes:?}");

    let writer = &mut written.writer;
    let last = lines(writer.store()).pop().unwrap();
    assert!(Pruning::new(writer, everything_before(Time::now())).run(writer).unwrap() > 3);
    assert!(lines(writer.store()).contains(&last));
    assert_verifies(writer.store());
}

#[test]
fn one_clock_a_year_ahead_prunes_nothing_and_its_records_block_no_later_prune() {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    let mut written = written(7, 5);
    let (writer, story) = (&mut written.writer, &mut written.story);
    let (now, ahead) = (story.now(), story.now().plus(YEAR));
    for (host, server) in [(ahead, now), (now, ahead)] {
        let cutoff = Cutoff::of_retention(YEAR / 12, host, server);
        assert_eq!(Pruning::new(writer, cutoff).run(writer).unwrap(), 0);
    }

    commit(writer, vec![record(json!({"type": "event", "code": "misdated", "at": ahead}))]);
    let misdated = writer.head_n();
    story.write(writer, 10);
    let cutoff = Cutoff::of_retention(Duration::from_secs(2), story.now(), story.now());
    Pruning::new(writer, cutoff).run(writer).unwrap();
    assert!(assert_verifies(writer.store()).pruned_through > Some(misdated));
}

#[test]
fn a_reader_that_a_prune_overtakes_says_so() {
    let mut written = written(8, 30);
    let (store, filter) = (Location::new(written.folder.path(), "main").open(), Filter::default());
    let store = store.unwrap();
    let mut scan = Scan::new(&store, &filter, 0).unwrap();
    scan.next().unwrap().unwrap();
    assert!(scan.warnings().is_empty());
    let writer = &mut written.writer;
    Pruning::new(writer, everything_before(Time::now())).run(writer).unwrap();
    while scan.next().unwrap().is_some() {}
    assert!(scan.warnings()[0].contains("pruned while it was read"));
}
