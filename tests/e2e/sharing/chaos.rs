//! Three hosts, a standby, a store and NATS, all failing under load. `./dev chaos` is the long run.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::*;
use crate::chaos::{StopOnDrop, load};
use crate::support::nats::Nats;
use crate::support::standby::Standby;
use crate::support::store_server::{Machine, holder_among, streaming_holder};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    Reset,
    CutFromStore,
    CutFromDatabase,
}

const FAULTS: [Fault; 5] =
    [Fault::Kill, Fault::Freeze, Fault::Reset, Fault::CutFromStore, Fault::CutFromDatabase];

struct Rig {
    world: World,
    store: StoreServer,
    standby: Standby,
    machines: Vec<Machine>,
    /// By commit LSN, from a slot of the test's own that fails over too.
    committed: BTreeMap<u64, Vec<Value>>,
    random: fastrand::Rng,
    takeovers: u32,
}

impl Rig {
    fn pause(&mut self, most_ms: u64) {
        std::thread::sleep(Duration::from_millis(self.random.u64(..most_ms)));
    }

    fn strike(&mut self, fault: Fault) {
        let holder = holder_among(&self.world, &self.machines);
        let victim = if self.random.u8(..5) == 0 { self.random.usize(..3) } else { holder };
        self.pause(400);
        let machine = &mut self.machines[victim];
        let pid = machine.host.child.id();
        match fault {
            Fault::Kill => machine.reboot(&self.world),
            Fault::Freeze => machine.host.signal(Signal::SIGSTOP),
            Fault::Reset => machine.relays().for_each(|relay| relay.cut()),
            Fault::CutFromStore => machine.to_store.swallow(),
            Fault::CutFromDatabase => machine.to_databases.iter().for_each(|relay| relay.swallow()),
        }
        // Some end before the lease does, and some in the very middle of a takeover.
        if victim == holder && fault != Fault::Reset && self.random.u8(..3) > 0 {
            until("another holds it", || {
                streaming_holder(&self.world, "shop").is_some_and(|it| it != pid)
            });
            self.takeovers += 1;
        }
        self.pause(1000);
        self.machines[victim].host.signal(Signal::SIGCONT);
        self.machines[victim].relays().for_each(|relay| relay.heal());
    }

    fn await_standby(&mut self) {
        let Self { world, standby, committed, .. } = self;
        standby.hold_streams(world);
        standby.await_copies(world, 2, || read_independently(world, committed));
        until("a failover would be survived", || world.check_line("failover")["status"] == "pass");
    }

    fn fail_over(&mut self) {
        self.pause(1000);
        self.world.server.stop(*self.random.choice(&[Signal::SIGINT, Signal::SIGQUIT]).unwrap());
        self.standby.promote(&mut self.world);
        self.standby.rebuild(&self.world);
        self.await_standby();
    }
}

fn read_independently(world: &World, committed: &mut BTreeMap<u64, Vec<Value>>) {
    committed.extend(
        oracle::take(&world.db, &["public.orders"])
            .into_iter()
            .map(|it| (it.commit_lsn, it.changes)),
    );
}

#[test]
fn nothing_is_lost_doubled_or_forked() {
    let plan = std::env::var("PGWITNESS_SHARED_CHAOS").unwrap_or("10,2,1".into());
    let plan: Vec<u32> = plan.split(',').map(|it| it.parse().unwrap()).collect();
    let [faults, restarts, promotions] = plan[..] else {
        panic!("give faults,restarts,promotions")
    };
    let seed = std::env::var("PGWITNESS_SEED").map_or(1, |seed| seed.parse().unwrap());

    let mut world = World::bare(SHOP);
    let store = StoreServer::beside(&mut world);
    let nats = Nats::start(&world, "");
    nats.add_stream();
    use_new_key(&mut world, "shop");
    let sinks = nats.sink("witness.records", "records = true") + &nats.sink("witness.alerts", "");
    let heads = "heartbeat = '500ms'\n[[sinks]]\nkind = 'file'\npath = 'heads.jsonl'\nheads = true\ncodes = ['none']";
    configure(&world, "failover = true", &format!("{SIGNED}\n{heads}\n{sinks}"));
    world.init();
    world.install("unruly", "");
    world.install("rate-limit", "max_rows = 70\nwindow_seconds = 1");
    world.catch_up();
    world.db.run("CREATE PUBLICATION oracle FOR TABLE orders");
    world
        .db
        .run("SELECT pg_create_logical_replication_slot('oracle', 'pgoutput', failover => true)");
    let standby = Standby::of(&mut world);
    let ports = [world.server.port, standby.server.port];
    let machines = Vec::from_iter([(); 3].map(|()| Machine::start(&world, &store, &ports)));
    let dsn = format!("{}?target_session_attrs=read-write", world.env["SHOP_AGENT_DSN"]);
    let random = fastrand::Rng::with_seed(seed);
    let mut rig =
        Rig { world, store, standby, machines, committed: BTreeMap::new(), random, takeovers: 0 };

    let (done, mut round_of_faults) = (AtomicBool::new(false), FAULTS);
    std::thread::scope(|scope| {
        let (dsn, done) = (&dsn, &done);
        let _stops_the_load = StopOnDrop(done);
        (1..=2).for_each(|writer| drop(scope.spawn(move || load(dsn, writer, 80, done))));
        rig.await_standby();
        for step in 0..faults {
            if step % 5 == 0 {
                rig.random.shuffle(&mut round_of_faults);
            }
            rig.strike(round_of_faults[step as usize % 5]);
            let is_due = |count| {
                (2 * step + 2) * count / faults % 2 == 1 && 2 * step * count / faults % 2 == 0
            };
            if is_due(restarts) {
                rig.store.restart(*rig.random.choice(&[Signal::SIGINT, Signal::SIGQUIT]).unwrap());
            }
            if is_due(promotions) {
                rig.fail_over();
            }
            for machine in &mut rig.machines {
                assert!(machine.host.child.try_wait().unwrap().is_none(), "a host ended by itself");
            }
        }
    });
    let Rig { world, machines, mut committed, takeovers, store: _store, standby: _standby, .. } =
        rig;
    world.settle();
    until("the sinks have it all", || {
        world.status()["sinks"].as_array().unwrap().iter().all(|it| it["pending"] == 0)
    });
    machines.into_iter().for_each(|machine| drop(machine.host.stop()));
    world.catch_up();

    read_independently(&world, &mut committed);
    let records = world.json("log");
    let of_type = |kind: &'static str| records.iter().filter(move |record| record["type"] == kind);
    let stored: Vec<_> =
        of_type("transaction").map(|tx| (lsn(&tx["commit_lsn"]), oracle::changes_of(tx))).collect();
    assert!(
        stored == Vec::from_iter(committed.clone()),
        "seed {seed}: {} stored of {}",
        stored.len(),
        committed.len()
    );
    assert_eq!(stored.len().to_string(), world.db.value("SELECT count(*) FROM deedglass.ledger"));
    world.assert_gaps(&[]);
    let count = |code| of_type("event").filter(|event| event["code"] == code).count();
    assert_eq!(count("timeline_changed"), promotions as usize);

    let heads = world.read("heads.jsonl").lines().count();
    world.ok("verify --key shop.pub --head heads.jsonl");
    let findings = world.json("findings");
    assert!(heads > 10 && findings.len() > 20 && takeovers > faults / 5, "{heads} {takeovers}");
    world.write("export.jsonl", world.ok("log --json"));
    let (replayed, live) =
        (world.json("replay export.jsonl"), crate::replay::unlinked(findings.clone()));
    assert_eq!(replayed.iter().zip(&live).find(|(one, other)| one != other), None, "seed {seed}");
    assert_eq!(replayed.len(), live.len(), "seed {seed}");

    let hash = |record: &Value| record["hash"].clone();
    assert!(
        Vec::from_iter(nats.json("witness.records").iter().map(hash)) == hashes(&world),
        "seed {seed}"
    );
    let alerts = nats.json("witness.alerts").into_iter().filter(|it| it["type"] == "finding");
    assert!(alerts.map(|it| hash(&it["data"])).eq(findings.iter().map(hash)), "seed {seed}");
    println!(
        "{faults} faults, {takeovers} awaited takeovers, {restarts} restarts, {promotions} promotions: \
         {} transactions, {} findings, {} records, {heads} heads, {} new logs",
        stored.len(),
        findings.len(),
        records.len(),
        count("log_restarted")
    );
}
