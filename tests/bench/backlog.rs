//! A WAL backlog that is filled once, and read from equal slots by each reader in turn.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::measure::Usage;
use crate::support::oracle::{self, Decoded};
use crate::support::world::SHOP;
use crate::support::{Setup, World, json, until};

const STORE: &str = ".pgwitness/shop.db";

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Witness,
    Recvlogical,
    Peek,
    Debezium,
}

pub const WITH_PEERS: &[Reader] = &[Reader::Witness, Reader::Recvlogical, Reader::Peek];

/// What a right reading of the backlog comes to.
#[derive(Debug, Default, PartialEq)]
struct Totals {
    transactions: u64,
    changes: u64,
    /// Over every transaction's `changes_digest`, in order.
    digest: [u8; 32],
}

impl Totals {
    fn add(&mut self, changes: u64, digest: &str) {
        (self.transactions, self.changes) = (self.transactions + 1, self.changes + changes);
        self.digest =
            Sha256::new().chain_update(self.digest).chain_update(digest).finalize().into();
    }
}

pub struct Backlog {
    pub world: World,
    end: String,
    expected: Totals,
    pgoutput_bytes: u64,
}

/// A server on which nothing but the workload writes WAL or takes a core.
pub fn quiet_world() -> World {
    let settings = &[
        "autovacuum=off",
        "max_wal_size=40GB",
        "checkpoint_timeout=1d",
        "shared_buffers=1GB",
        "fsync=on",
    ];
    World::bare(Setup { settings, schema: "SELECT", ..SHOP })
}

/// Watches `tables` with four plugins that check the first of them, and find nothing.
pub fn watch(world: &mut World, tables: &[String], immutable: &str) {
    world.configure(&format!(
        "writable_tables = {tables:?}\n[witness]\nwatched_tables = {tables:?}"
    ));
    world.init();
    world.install("writable-watched", "");
    world.install("row-limit", "max_rows = 100000000");
    world.install(
        "column-guard",
        &format!("[[settings.rules]]\ntable = '{}'\nimmutable = ['{immutable}']", tables[0]),
    );
    world.install("attribution", "");
    world.catch_up();
}

pub fn each_line(command: &mut Command, mut each: impl FnMut(&str)) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::with_capacity(1 << 20, child.stdout.take().unwrap())
        .lines()
        .for_each(|line| each(&line.unwrap()));
    assert!(child.wait().unwrap().success());
}

impl Backlog {
    pub fn fill(world: World, write: impl FnOnce(&World)) -> Self {
        std::fs::copy(world.path(STORE), world.path("baseline.db")).unwrap();
        world.db.run("SELECT pg_copy_logical_replication_slot('pgwitness_shop', 'baseline')");
        write(&world);
        world.db.run("CHECKPOINT");
        let end = world.db.value("SELECT pg_current_wal_flush_lsn()");
        // So that a reader which stops at the first record past the end has one to stop at.
        world.db.run("CREATE TABLE past_the_end ()");
        let mut backlog = Self { world, end, expected: Totals::default(), pgoutput_bytes: 0 };
        backlog.read_independently();
        backlog
    }

    fn copy_out(&self, column: &str, format: &str) -> Command {
        let mut psql = self.world.postgres_tool("psql");
        psql.args([
            "-Xqc",
            &format!(
                "COPY ({}) TO STDOUT (FORMAT {format})",
                oracle::peek(column, "baseline", "deedglass_pub")
            ),
        ]);
        psql
    }

    fn read_independently(&mut self) {
        let (mut decoder, mut hasher, mut seq) = (oracle::Decoder::default(), Sha256::new(), 0);
        each_line(&mut self.copy_out("encode(data, 'hex')", "text"), |line| {
            let message = hex::decode(line).unwrap();
            self.pgoutput_bytes += message.len() as u64;
            let Decoded::Changes(changes) = decoder.decode(&message) else { return };
            for mut change in changes {
                seq += 1;
                let mut canonical = json!({"op": change[0], "seq": seq, "table": change[1]});
                for (field, image) in [("old", change[2].take()), ("new", change[3].take())] {
                    if !image.is_null() {
                        canonical[field] = image;
                    }
                }
                // With ASCII keys, serde_json's compact form is the canonical one.
                hasher.update(serde_json::to_string(&canonical).unwrap() + "\n");
            }
            if message[0] == b'C' && seq > 0 {
                self.expected.add(
                    std::mem::take(&mut seq),
                    &format!("sha256:{}", hex::encode(hasher.finalize_reset())),
                );
            }
        });
    }

    fn rewind(&self) {
        until("the slot is free", || self.world.slot("active") == "f");
        self.world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
        self.world.db.run("SELECT pg_copy_logical_replication_slot('baseline', 'pgwitness_shop')");
    }

    fn read(&self, reader: Reader) -> Usage {
        self.rewind();
        let world = &self.world;
        match reader {
            Reader::Witness => {
                std::fs::copy(world.path("baseline.db"), world.path(STORE)).unwrap();
                let usage = Usage::of(&world.command(&format!("run --until-lsn {}", self.end)));
                self.verify();
                usage
            }
            Reader::Recvlogical => Usage::of(
                (world.postgres_tool("pg_recvlogical"))
                    .args([
                        "--dbname=shop",
                        "--slot=pgwitness_shop",
                        "--start",
                        "--no-loop",
                        "--file=/dev/null",
                        "--fsync-interval=0",
                    ])
                    .args([
                        "--endpos",
                        &self.end,
                        "-o",
                        "proto_version=1",
                        "-o",
                        "publication_names=deedglass_pub",
                        "-o",
                        "messages=true",
                    ]),
            ),
            Reader::Peek => Usage::of(&self.copy_out("data", "binary")),
            Reader::Debezium => Usage::of(&crate::debezium::command(world, self.expected.changes)),
        }
    }

    fn verify(&self) {
        #[derive(Deserialize)]
        struct Line {
            r#type: String,
            total: Option<u64>,
            changes_digest: Option<String>,
            verdict: Option<String>,
        }
        let mut stored = Totals::default();
        each_line(&mut self.world.command("log --json"), |line| {
            match serde_json::from_str(line).unwrap() {
                Line { total: Some(total), changes_digest: Some(digest), verdict, .. } => {
                    assert_eq!(verdict.as_deref(), Some("clean"));
                    stored.add(total, &digest);
                }
                Line { r#type, .. } => {
                    assert!(["boundary", "plugins", "checkpoint"].contains(&&*r#type), "{line}")
                }
            }
        });
        assert_eq!(stored, self.expected);
    }

    /// Prints each reader's medians, and returns the witness's. The witness must be the first.
    pub fn compare(&self, readers: &[Reader], runs: u32) -> Usage {
        let rounds: Vec<Vec<_>> =
            (0..runs).map(|_| readers.iter().map(|reader| self.read(*reader)).collect()).collect();
        let medians: Vec<_> = (0..readers.len())
            .map(|i| Usage::median(&rounds.iter().map(|round| round[i]).collect::<Vec<_>>()))
            .collect();
        for (reader, usage) in readers.iter().zip(&medians) {
            let name = match reader {
                Reader::Witness => "pgwitness",
                Reader::Recvlogical => "pg_recvlogical",
                Reader::Peek => "COPY of the SQL peek",
                Reader::Debezium => "Debezium",
            };
            println!(
                "{name:22}{usage}   pgwitness takes {:.2} × this",
                medians[0].wall / usage.wall
            );
        }
        let (Totals { transactions, changes, .. }, sent) =
            (&self.expected, self.pgoutput_bytes as f64);
        let store = self.world.status()["store_bytes"].as_f64().unwrap();
        println!("verified: {transactions} transactions, {changes} changes, every digest");
        println!(
            "store: {:.1} MB, {:.2} × the {:.1} MB of pgoutput",
            store / 1e6,
            store / sent,
            sent / 1e6
        );
        medians[0]
    }
}
