//! Kills the host and restarts Postgres at random, under load. `./dev chaos` is the long run.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use crate::prelude::*;
use crate::support::receiver::{Answer, Receiver};
use crate::support::sql::Sql;

/// Writes until told to stop, through restarts.
pub fn load(dsn: &str, writer: u64, longest_pause_ms: u64, done: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(writer);
    let mut session = None;
    for step in (0..1_000_000).take_while(|_| !done.load(SeqCst)) {
        let (id, note) =
            (writer * 1_000_000 + step, if random.u8(..8) == 0 { "count" } else { "" });
        let sql = format!(
            "{}; INSERT INTO orders VALUES ({id}, 'new', '{note}'); UPDATE orders SET status = 'old' WHERE id = {id} - 1;
             DELETE FROM orders WHERE id = {id} - {}",
            begin_action(&id.to_string()),
            random.u8(2..9)
        );
        session = session
            .or_else(|| Sql::connect(dsn).ok())
            .filter(|session| session.try_rows(&sql).is_ok());
        std::thread::sleep(Duration::from_millis(random.u64(..longest_pause_ms)));
    }
}

#[test]
fn nothing_is_lost_or_doubled() {
    let plan = std::env::var("PGWITNESS_CHAOS").unwrap_or("24,4".into());
    let (kills, restarts) = plan
        .split_once(',')
        .map(|(a, b)| (a.parse::<u32>().unwrap(), b.parse::<u32>().unwrap()))
        .unwrap();
    let seed = std::env::var("PGWITNESS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut luck) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(seed));
    let receiver = Receiver::start(move || match luck.u8(..12) {
        0 => Answer::Refuse("500 Internal Server Error"),
        1 => Answer::HangUp,
        _ => Answer::Accept,
    });
    let mut world = World::shop(NEWEST);
    world.configure(&format!("{}\n{}", SHOP.config, crate::alerts::webhook(&receiver)));
    world.install("unruly", "");
    world.install("rate-limit", "max_rows = 250\nwindow_seconds = 1");
    world.catch_up();
    oracle::start(&world.db);

    let (dsn, done) = (world.env["SHOP_AGENT_DSN"].clone(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let (dsn, done) = (&dsn, &done);
        let _stops_the_load = StopOnDrop(done);
        (1..=2).for_each(|writer| drop(scope.spawn(move || load(dsn, writer, 20, done))));
        for kill in 1..=kills {
            let mut host = world.spawn("run");
            // Most kills land while it streams, and the rest while it starts.
            if random.u8(..4) > 0 {
                host.wait_for("streaming from");
            }
            std::thread::sleep(Duration::from_millis(random.u64(..300)));
            if kill * restarts / kills > (kill - 1) * restarts / kills {
                world.restart_server(*random.choice(&[Signal::SIGINT, Signal::SIGQUIT]).unwrap());
                std::thread::sleep(Duration::from_millis(random.u64(..600)));
            }
            assert!(host.child.try_wait().unwrap().is_none(), "the host ended by itself");
        }
    });
    let host = world.start_host();
    world.settle();
    while world.status()["sinks"][0]["pending"] != 0 {
        let delivered = receiver.accepted().len();
        until("more alerts arrive", || {
            receiver.accepted().len() > delivered || world.status()["sinks"][0]["pending"] == 0
        });
    }
    host.stop();

    let committed: Vec<_> = oracle::read(&world.db, &["public.orders"])
        .into_iter()
        .map(|tx| (tx.commit_lsn, tx.changes))
        .collect();
    let stored: Vec<_> = world
        .transactions()
        .iter()
        .map(|tx| (lsn(&tx["commit_lsn"]), oracle::changes_of(tx)))
        .collect();
    assert!(
        stored == committed,
        "seed {seed}: {} stored, {} committed",
        stored.len(),
        committed.len()
    );
    world.assert_gaps(&[]);
    world.ok("verify");

    let findings = world.json("findings");
    // The oracle's publication takes in the ledger, which is worth one alert, however many restarts follow.
    let hazards = world.json("log").into_iter().filter(|it| it["code"] == "subscriber_at_risk");
    let hazards: Vec<_> = hazards.collect();
    assert_eq!(hazards.len(), 1);
    let received: HashSet<_> =
        receiver.accepted().iter().map(|alert| alert["data"]["hash"].to_string()).collect();
    assert_eq!(
        received,
        findings.iter().chain(&hazards).map(|it| it["hash"].to_string()).collect()
    );
    assert!(findings.len() > 20 && receiver.deliveries().iter().any(|delivery| !delivery.accepted));
    world.write("export.jsonl", world.ok("log --json"));
    println!(
        "{kills} kills, {restarts} restarts: {} transactions, {} findings, {} deliveries",
        stored.len(),
        findings.len(),
        receiver.deliveries().len()
    );
    assert_eq!(world.json("replay export.jsonl"), crate::replay::unlinked(findings));
}

pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
