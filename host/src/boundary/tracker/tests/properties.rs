//! Seeded runs of invented DDL, writes, looks, lag, config edits and crashes.

use std::collections::{BTreeMap, BTreeSet};

use super::host::Host;
use super::world::{ORDERS, World, Write, scope};
use crate::evidence::assemble::TablePolicy;
use crate::evidence::record::Record;

const NAMES: [&str; 5] = ["a", "b", "c", "ssn", "x"];
const RUNS: u64 = 600;

#[derive(Clone, Copy, PartialEq)]
enum Mix {
    NoDdl,
    Columns,
    Publication,
}

struct Run {
    world: World,
    host: Host,
    is_listed: bool,
    /// The columns that the host has been shown under the sensitive name since it was listed.
    marked: BTreeSet<u16>,
    /// For each write, by xid, the columns that were secret when it committed.
    secret: BTreeMap<u32, BTreeSet<u16>>,
    told: u64,
    concealed: u64,
}

impl Run {
    fn of(seed: u64, mix: Mix) -> Self {
        let random = &mut fastrand::Rng::with_seed(seed);
        let world = World::new(&["a", "ssn", "b"]);
        let host = Host::start(&world, scope(&["ssn"]));
        let (marked, secret) = (BTreeSet::from([2]), BTreeMap::new());
        let mut run = Self { world, host, is_listed: true, marked, secret, told: 0, concealed: 0 };
        for _ in 0..60 {
            run.step(random, mix);
        }
        while run.read() {}
        run.host.look(&run.world.look());
        run
    }

    fn step(&mut self, random: &mut fastrand::Rng, mix: Mix) {
        let [one, other] = [(); 2].map(|()| *random.choice(&NAMES).unwrap());
        match random.u8(..20) {
            0..6 if mix == Mix::Columns => match (self.world.has(one), self.world.has(other)) {
                (true, false) => self.world.rename(one, other),
                (true, true) => self.world.drop_column(one),
                (false, _) => self.world.add(one),
            },
            0..2 if mix == Mix::Publication => self.world.toggle_publication(),
            0..11 => self.write(),
            11..15 => drop(self.read()),
            15 => self.host.look(&self.world.busy_look()),
            16 | 17 => {
                self.host.look(&self.world.look());
                self.mark();
            }
            18 => self.host.restart(&self.world, self.scope()),
            _ => self.toggle_listing(),
        }
    }

    fn scope(&self) -> crate::boundary::Scope {
        scope(if self.is_listed { &["ssn"] } else { &[] })
    }

    fn toggle_listing(&mut self) {
        self.is_listed = !self.is_listed;
        self.marked.clear();
        self.host.restart(&self.world, self.scope());
        self.mark();
    }

    fn mark(&mut self) {
        let named = self.world.columns.iter().filter(|it| it.name == "ssn" && self.is_listed);
        self.marked.extend(named.map(|column| column.attnum));
    }

    fn write(&mut self) {
        let write = self.world.write();
        if !write.hidden {
            self.mark();
        }
        self.secret.insert(write.xid, self.marked.clone());
    }

    fn read(&mut self) -> bool {
        let Some((write, policy)) = self.host.read(&self.world) else { return false };
        for (column, sensitive) in write.columns.iter().zip(&policy.sensitive) {
            let is_secret = self.secret[&write.xid].contains(&column.attnum);
            assert!(*sensitive || !is_secret, "{} is kept as text", column.name);
            self.concealed += u64::from(is_secret);
        }
        self.check_names(&write, &policy);
        true
    }

    /// A column that is not uncertain goes under its own name in the boundary, and never another's.
    fn check_names(&mut self, write: &Write, policy: &TablePolicy) {
        let at = self.host.records.iter().rposition(|it| it.transaction().is_some()).unwrap();
        let is_boundary = |record: &Record| matches!(record, Record::Boundary(_));
        if self.host.records[at..].iter().any(is_boundary) {
            return;
        }
        let listed = self.host.tracker.known.tables[&ORDERS].listed.as_ref().unwrap();
        let in_boundary = &self.host.tracker.boundary().unwrap().tables["public.orders"];
        for (real, kept) in write.columns.iter().zip(&policy.layout.columns) {
            let by_number = listed.attnums.iter().position(|attnum| *attnum == real.attnum);
            if !kept.uncertain {
                assert_eq!(in_boundary.position(kept.name_in_boundary()), by_number, "{kept:?}");
                self.told += u64::from(kept.known_as.is_some());
            }
        }
    }
}

#[test]
fn columns_are_never_mistaken_and_secret_ones_never_kept_as_text() {
    let runs: Vec<_> = (0..RUNS).map(|seed| Run::of(seed, Mix::Columns)).collect();
    let told: u64 = runs.iter().map(|run| run.told).sum();
    assert!(told > RUNS / 2, "only {told} renames were followed");
    assert!(runs.iter().map(|run| run.concealed).sum::<u64>() > RUNS, "few secrets were written");
}

#[test]
fn a_checkpoint_covers_only_what_is_already_stored_or_inside_a_gap() {
    let mut hidden = 0;
    for seed in 0..RUNS {
        let Run { world, host, .. } = Run::of(seed, Mix::Publication);
        let (mut stored, mut gaps) = (BTreeSet::new(), BTreeMap::new());
        for record in &host.records {
            match record {
                Record::Transaction(tx) => {
                    assert!(stored.insert(tx.commit_lsn), "seed {seed}: stored twice")
                }
                Record::Gap(gap) => drop(gaps.insert(gap.id, gap)),
                Record::Checkpoint(checkpoint) => {
                    let covered = world
                        .writes
                        .iter()
                        .filter(|it| it.commit_lsn <= checkpoint.complete_through);
                    for write in covered.filter(|write| !stored.contains(&write.commit_lsn)) {
                        assert!(
                            write.hidden,
                            "seed {seed}: a checkpoint precedes {}",
                            write.commit_lsn
                        );
                        assert!(
                            gaps.values().any(|gap| gap.covers(write.commit_lsn)),
                            "seed {seed}"
                        );
                    }
                }
                _ => {}
            }
        }
        for write in world.writes.iter().filter(|write| write.hidden) {
            assert!(gaps.values().any(|gap| gap.covers(write.commit_lsn)), "seed {seed}");
            hidden += 1;
        }
    }
    assert!(hidden > RUNS);
}

#[test]
fn with_no_ddl_there_is_no_gap_and_every_commit_gets_its_checkpoint() {
    for seed in 0..RUNS {
        let Run { world, host, .. } = Run::of(seed, Mix::NoDdl);
        assert_eq!(host.gaps(), [], "seed {seed}");
        let last = world.writes.last().expect("a write");
        assert!(host.tracker.cursor().checkpointed() >= last.commit_lsn, "seed {seed}");
    }
}
