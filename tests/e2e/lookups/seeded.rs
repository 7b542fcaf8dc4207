//! Lookups against an independent reading of the table, under concurrent writers and kills.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::*;
use crate::support::sql::Sql;

const KEYS: u32 = 8;
const WRITERS: u64 = 3;

type Table = BTreeMap<String, Value>;

fn write_randomly(db: &Sql, seed: u64, stop: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(seed);
    while !stop.load(Relaxed) {
        let statement = |_| {
            let (id, other, total) = (random.u32(..KEYS), random.u32(..KEYS), random.u32(..1000));
            match random.u8(..8) {
                0 | 1 => {
                    format!("INSERT INTO orders VALUES ({id}, {total}) ON CONFLICT DO NOTHING")
                }
                2 => format!("DELETE FROM orders WHERE id = {id}"),
                3 => format!("UPDATE orders SET id = {other} WHERE id = {id}"),
                4 => format!("SAVEPOINT s; DELETE FROM orders WHERE id = {id}; ROLLBACK TO s"),
                5 => format!("INSERT INTO refunds DEFAULT VALUES; SELECT pg_sleep(0.0{other})"),
                _ => format!("UPDATE orders SET total = total + {total} WHERE id = {id}"),
            }
        };
        let statements: Vec<_> = (0..4).map(statement).collect();
        // Two writers can deadlock, or want one key.
        if db.try_rows(&format!("BEGIN; {}; COMMIT", statements.join("; "))).is_err() {
            db.run("ROLLBACK");
        }
        std::thread::sleep(Duration::from_millis(random.u64(..20)));
    }
}

fn table_now(world: &World) -> Table {
    let rows = world.db.run("SELECT id, total FROM orders").into_iter();
    rows.map(|row| (row[0].clone(), json!({"id": row[0], "total": row[1]}))).collect()
}

fn apply(table: &mut Table, change: &Value) {
    let (old, new) = (&change[2], &change[3]);
    if change[1] != "public.orders" {
        return;
    }
    if let Some(id) = old["id"]["t"].as_str() {
        table.remove(id);
    }
    if let Some(id) = new["id"]["t"].as_str() {
        table.insert(id.into(), json!({"id": id, "total": new["total"]["t"]}));
    }
}

/// With an even seed the first snapshot is the slot's own. With an odd one it is taken in mid-stream.
fn run(seed: u64) {
    let schema = "CREATE TABLE orders (id int PRIMARY KEY, total int); CREATE TABLE refunds (id serial PRIMARY KEY);
                  INSERT INTO orders SELECT n, n FROM generate_series(0, 5) n";
    let unmirrored =
        "[witness]\nwatched_tables = ['orders', 'refunds']\nlook_interval = '50ms'\nmax_images = 2";
    let (mirrored, is_late) =
        (format!("{unmirrored}\nmirrored_tables = ['orders']"), seed % 2 == 1);
    let settings = &["deadlock_timeout=20ms"];
    let mut world =
        World::bare(Setup { schema, settings, config: mirrored.clone().leak(), ..SHOP });
    world.init();
    if is_late {
        world.configure(unmirrored);
        world.catch_up();
        world.configure(&mirrored);
    }
    let keys: Vec<_> = (0..KEYS).map(|id| [id.to_string()]).collect();
    world.install("looker", &format!("table = 'orders'\nkeys = {keys:?}"));
    oracle::start(&world.db);
    let (mut table, stop) = (table_now(&world), AtomicBool::new(false));
    let mut random = fastrand::Rng::with_seed(seed);
    std::thread::scope(|scope| {
        let _stops_the_writers = StopOnDrop(&stop);
        for writer in 0..WRITERS {
            let (db, stop) = (world.session(), &stop);
            scope.spawn(move || write_randomly(&db, seed * WRITERS + writer, stop));
        }
        let mut first = world.start_host();
        first.wait_for("shop: mirrored");
        world.settle();
        drop(first);
        for _ in 0..5 {
            if random.u8(..4) == 0 {
                std::fs::remove_file(world.path(".pgwitness/shop.mirror")).unwrap();
            }
            let _host = world.start_host();
            std::thread::sleep(Duration::from_millis(random.u64(..3000)));
        }
    });
    world.catch_up();

    let mut by_commit = BTreeMap::<u64, Vec<Value>>::new();
    for finding in world.json("findings --code row") {
        by_commit.entry(lsn(&finding["commit_lsn"])).or_default().extend(answers(&[finding]));
    }
    let exact_from = lsn(&world.records("rows")[0]["exact_from"]);
    let (mut compared, mut unknown) = (0, 0);
    for tx in oracle::read(&world.db, &["public.orders", "public.refunds"]) {
        let before = table.clone();
        tx.changes.iter().for_each(|change| apply(&mut table, change));
        let Some(seen) = by_commit.remove(&tx.commit_lsn) else {
            assert!(!is_late && tx.commit_lsn < exact_from, "seed {seed}: {tx:?} was not checked");
            continue;
        };
        let is_known = tx.commit_lsn >= exact_from;
        let expected = keys.iter().map(|key| {
            let row =
                |table: &Table| if is_known { json!(table.get(&key[0])) } else { json!("unknown") };
            json!({"key": key, "before": row(&before), "after": row(&table)})
        });
        assert_eq!(seen, expected.collect::<Vec<_>>(), "seed {seed}: {tx:?}");
        *(if is_known { &mut compared } else { &mut unknown }) += 1;
    }
    assert_eq!(table, table_now(&world), "the independent reading ends as the table does");
    assert!(compared > 50 && (unknown > 0) == is_late, "{compared} compared, {unknown} unknown");
    assert_eq!((by_commit.len(), world.records("rows").len()), (0, 1));
    assert_replays_alike(&world);
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn lookups_equal_the_table_as_of_each_commit() {
    (0..2).for_each(run);
}

#[test]
#[ignore = "the long form, for ./dev chaos"]
fn lookups_equal_the_table_for_many_seeds() {
    (2..30).for_each(run);
}
