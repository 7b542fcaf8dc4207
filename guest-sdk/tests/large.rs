//! Transactions too large for their pages to stay in memory.
#![cfg(not(target_arch = "wasm32"))]

use std::alloc::System;
use std::cell::Cell;

use cap::Cap;
use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, json, not_sent};
use pgwitness_sdk::{Change, Decimal, Plugin, Report, Result, Transaction, Value};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const MIB: usize = 1 << 20;
const RUNS: u64 = 40;
const RUN_LENGTH: u64 = 500;
const NOTE_BYTES: usize = 3000;

type Check = fn(&Transaction) -> Result<()>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

#[derive(serde::Deserialize)]
struct Probe {}

impl Plugin for Probe {
    fn on_transaction(&self, tx: &Transaction, _: &mut Report) -> Result<()> {
        CHECK.get().expect("`run` sets it")(tx)
    }
}

fn note(run: u64) -> String {
    format!("{run:>NOTE_BYTES$}")
}

fn run_of(change: &Change) -> u64 {
    (change.seq() - 1) / RUN_LENGTH
}

/// 60 MB of updates, in runs that alternate between two partitions.
fn run(check: Check) -> Result<()> {
    let boundary = Boundary::new()
        .table("lines", &[("id", "int8"), ("amount", "numeric"), ("note", "text")])
        .partition("even", "lines")
        .partition("odd", "lines")
        .mirrored("lines");
    let mut tx = TransactionBuilder::new().keep_all_changes();
    for run in 0..RUNS {
        let old = json!({"id": run, "amount": "1.00", "note": note(run)});
        let new = json!({"id": run, "amount": "1.25", "note": not_sent()});
        tx = tx.update(if run % 2 == 0 { "even" } else { "odd" }, old, new).repeat(RUN_LENGTH);
    }
    CHECK.set(Some(check));
    let mut plugin = Harness::<Probe>::with_boundary("", boundary)?;
    plugin.rows("lines", (0..RUNS).map(|run| json!({"id": run, "note": note(run)})));
    assert_eq!(plugin.run(&tx)?, []);
    Ok(())
}

fn owned_reads_and_lookups_leave_nothing_behind(tx: &Transaction) -> Result<()> {
    let before = HEAP.allocated();
    for (table, expected) in [("lines", RUNS * RUN_LENGTH), ("odd", RUNS * RUN_LENGTH / 2)] {
        let mut count = 0;
        for change in tx.updates(table) {
            let run = run_of(&change);
            assert_eq!(change.table().name() == "public.odd", run % 2 == 1);
            assert_eq!(change.key().unwrap().to_string(), format!("id={run}"));
            assert_eq!(change.get::<Decimal>("amount")?, "1.25".parse()?);
            assert_eq!(change.get::<Option<String>>("note")?.unwrap().len(), NOTE_BYTES);
            assert!(change.with_value("note", |note| matches!(note, Value::Text(_)))?);
            assert!(change.changed_columns().eq(["amount"]));
            assert_eq!(tx.lookup("lines", change.key())?.unwrap().get::<u64>("id")?, run);
            count += 1;
        }
        assert_eq!(count, expected);
    }
    let grown = HEAP.allocated() - before;
    assert!(grown < 24 * MIB, "{grown} bytes");
    Ok(())
}

fn changes_and_borrowed_text_outlast_their_pages(tx: &Transaction) -> Result<()> {
    let changes: Vec<Change> = tx.all_changes().collect();
    assert!(changes.iter().map(Change::seq).eq(1..=RUNS * RUN_LENGTH));
    let mut notes: Vec<(u64, &str)> = Vec::new();
    for change in changes.iter().rev().step_by(97) {
        notes.push((run_of(change), change.get("note")?));
        let (_, id) = change.old_row().unwrap().iter().next().unwrap();
        assert_eq!(id, Value::Text(&run_of(change).to_string()));
    }
    assert!(notes.into_iter().all(|(run, text)| text == note(run)));
    Ok(())
}

/// One test, because the count of allocated bytes is the whole process's.
#[test]
fn any_change_can_be_read_in_bounded_memory() -> Result<()> {
    run(owned_reads_and_lookups_leave_nothing_behind)?;
    run(changes_and_borrowed_text_outlast_their_pages)
}
