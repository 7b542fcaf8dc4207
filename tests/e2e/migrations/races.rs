//! Looks that run ahead of the stream, behind it, and through a kill.

use super::Expected::Routine;
use super::*;

#[test]
fn a_look_waits_for_the_stream_to_explain_it_even_through_a_kill() {
    let mut world = World::new(LOGGED);
    let proxy = world.proxied();
    let mut db = Migrating {
        host: Some(world.start_host()),
        world,
        actions: Cell::new(0),
        last_n: Cell::new(0),
    };
    let migrator = db.login("migrator");
    db.innocent();
    db.news();
    proxy.hold_streams(true);
    for sql in [
        "ALTER TABLE orders ALTER total TYPE bigint",
        "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20)",
        "ALTER TABLE orders ALTER total TYPE int",
    ] {
        migrator.run(sql);
        db.innocent();
        db.world.await_look();
    }
    let boundary = db.world.records("boundary").pop().unwrap();
    assert!(boundary["tables"]["public.events_1"].is_object(), "the looks are ahead");
    assert_eq!(db.world.transactions().len(), 1, "the stream is behind");
    db.world.assert_gaps(&[]);

    db.host = None;
    proxy.hold_streams(false);
    until("the slot is free", || db.world.slot("active") == "f");
    let news = db.news();
    let gaps = db.world.gaps();
    assert_eq!(gaps.iter().map(kind_of).collect::<Vec<_>>(), [Routine("table_rewritten"); 2]);
    let transactions: Vec<_> = news.into_iter().filter(|it| it["type"] == "transaction").collect();
    assert_eq!(each(&transactions, "verdict"), ["clean"; 3]);
}

#[test]
fn a_backlog_with_no_ddl_in_it_is_vouched_for_as_it_is_read() {
    let db = Migrating::new(NEWEST, false);
    db.innocent();
    let first = db.world.db.value("SELECT pg_current_wal_flush_lsn()");
    (0..2).for_each(|_| db.innocent());
    db.world.ok(&format!("run --until-lsn {first}"));
    assert_eq!(each(&db.world.transactions(), "verdict"), ["clean"]);
}

#[test]
fn ddl_from_several_sessions_at_once_leaves_no_wide_gap() {
    const ROUNDS: u32 = 40;
    let world = World::new(Setup { config: CONFIG.replace("50ms", "1ms").leak(), ..LOGGED });
    let host = world.start_host();
    let dsn = world.dsn_of("migrator");
    std::thread::scope(|scope| {
        for session in 0..3 {
            let migrator = Sql::connect(&dsn).unwrap();
            scope.spawn(move || {
                for round in 1..=ROUNDS {
                    let low = 10 * (3 * round + session);
                    migrator.run(&format!("CREATE TABLE events_{low} PARTITION OF events FOR VALUES FROM ({low}) TO ({low} + 10)"));
                    migrator.run(&format!("ALTER TABLE orders ADD c{low} int DEFAULT 1"));
                    migrator.run(&format!("INSERT INTO events VALUES ({low})"));
                    migrator.run(&format!("ALTER TABLE orders ALTER c{low} TYPE bigint"));
                }
            });
        }
        for id in 0..3 * ROUNDS {
            world.act(&format!("steady-{id}"), &format!("INSERT INTO steady VALUES ({id})"));
        }
    });
    world.settle();
    host.stop();
    let gaps = world.gaps();
    let others: Vec<_> =
        gaps.iter().filter(|gap| kind_of(gap) != Routine("table_rewritten")).collect();
    assert_eq!((gaps.len(), others), (3 * ROUNDS as usize, Vec::new()));
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 6 * ROUNDS as usize]);
}
