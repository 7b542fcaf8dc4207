//! A WAL backlog that is filled once, and read from equal slots by each reader in turn.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::measure::Usage;
use crate::release;
use crate::support::folder::Ran;
use crate::support::oracle::{self, Decoded};
use crate::support::world::SHOP;
use crate::support::{Folder, Setup, World, json, until};

/// The session's batch, which is what a capture should hold.
const CAPTURE_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Witness,
    Release,
    Recvlogical,
    Peek,
    Debezium,
}

impl Reader {
    pub fn name(self) -> &'static str {
        match self {
            Self::Witness => "pgwitness",
            Self::Release => release::COMMIT,
            Self::Recvlogical => "pg_recvlogical",
            Self::Peek => "COPY of the SQL peek",
            Self::Debezium => "Debezium",
        }
    }

    pub fn data_dir(self) -> &'static str {
        if self == Self::Release { "release" } else { ".pgwitness" }
    }

    /// Either version of pgwitness, on a store of its own.
    pub fn command(self, world: &World, arguments: &str) -> Command {
        let mut command = if self == Self::Release {
            world.program(release::binary())
        } else {
            world.command("")
        };
        command.args(arguments.split(' ')).args(["--data-dir", self.data_dir()]);
        command
    }
}

pub const VERSIONS: [Reader; 2] = [Reader::Witness, Reader::Release];
pub const WITH_PEERS: &[Reader] =
    &[Reader::Witness, Reader::Release, Reader::Recvlogical, Reader::Peek];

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
        self.transactions += 1;
        self.changes += changes;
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
    quiet_world_with(&[])
}

pub fn quiet_world_with(more: &[&'static str]) -> World {
    let quiet = [
        "autovacuum=off",
        "max_wal_size=40GB",
        "checkpoint_timeout=1d",
        "shared_buffers=1GB",
        "fsync=on",
    ];
    World::bare(Setup { settings: [&quiet, more].concat().leak(), schema: "SELECT", ..SHOP })
}

/// Four plugins that check the table, and find nothing.
pub fn install_plugins(folder: &Folder, table: &str, immutable: &str) {
    folder.install("writable-watched", "");
    folder.install("row-limit", "max_rows = 100000000");
    let rule = format!("[[settings.rules]]\ntable = '{table}'\nimmutable = ['{immutable}']");
    folder.install("column-guard", &rule);
    folder.install("attribution", "");
}

/// Watches `tables`, with the four plugins on the first of them.
pub fn watch(world: &mut World, tables: &[String], immutable: &str) {
    world.configure(&format!(
        "writable_tables = {tables:?}\n[witness]\nwatched_tables = {tables:?}"
    ));
    world.init();
    install_plugins(world, &tables[0], immutable);
    world.catch_up();
}

/// Prints each reader's medians beside those of the first, and returns them.
pub fn in_turns(readers: &[Reader], runs: u32, run: impl Fn(Reader) -> Usage) -> Vec<Usage> {
    let rounds: Vec<Vec<_>> =
        (0..runs).map(|_| readers.iter().copied().map(&run).collect()).collect();
    let medians: Vec<_> = (0..readers.len())
        .map(|i| Usage::median(&rounds.iter().map(|round| round[i]).collect::<Vec<_>>()))
        .collect();
    for (reader, usage) in readers.iter().zip(&medians) {
        let (wall, cpu) = (medians[0].wall / usage.wall, medians[0].cpu / usage.cpu);
        print!("{:22}{usage}", reader.name());
        match reader {
            Reader::Witness => println!(),
            Reader::Release => {
                println!("   pgwitness takes {wall:.2} × this, and {cpu:.2} × its CPU")
            }
            _ => println!("   pgwitness takes {wall:.2} × this"),
        }
    }
    medians
}

pub fn each_line(command: &mut Command, mut each: impl FnMut(&str)) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::with_capacity(1 << 20, child.stdout.take().unwrap())
        .lines()
        .for_each(|line| each(&line.unwrap()));
    assert!(child.wait().unwrap().success());
}

/// In place of any slot of that name.
pub fn copy_slot(world: &World, from: &str, to: &str) {
    until("the slot is free", || world.slot("active") != "t");
    world.db.run(&format!(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{to}'"
    ));
    world.db.run(&format!("SELECT pg_copy_logical_replication_slot('{from}', '{to}')"));
}

fn store_of(world: &World, version: Reader) -> std::path::PathBuf {
    world.path(version.data_dir()).join("shop.db")
}

fn baseline_slot(reader: Reader) -> &'static str {
    if reader == Reader::Release { "release_baseline" } else { "baseline" }
}

impl Backlog {
    pub fn fill(world: World, write: impl FnOnce(&World)) -> Self {
        // Each version starts from a store that it made itself.
        for version in [Reader::Release, Reader::Witness] {
            let _ = std::fs::remove_file(store_of(&world, version));
            until("the slot is free", || world.slot("active") == "f");
            world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
            Ran::of(&mut version.command(&world, "run --until-lsn now")).exits(0);
            let store = store_of(&world, version);
            std::fs::copy(&store, store.with_extension("baseline")).unwrap();
            let copy = format!("'pgwitness_shop', '{}'", baseline_slot(version));
            world.db.run(&format!("SELECT pg_copy_logical_replication_slot({copy})"));
        }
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

    /// Saves the first transactions, for the benchmark of each stage.
    pub fn capture(&self, to: &Path) {
        let (mut capture, mut is_full) = (Vec::new(), false);
        each_line(&mut self.copy_out("encode(data, 'hex')", "text"), |line| {
            if !is_full {
                let message = hex::decode(line).unwrap();
                capture.extend((message.len() as u32).to_be_bytes());
                capture.extend(&message);
                is_full = message[0] == b'C' && capture.len() >= CAPTURE_BYTES;
            }
        });
        std::fs::write(to, zstd::encode_all(&capture[..], 19).unwrap()).unwrap();
    }

    fn read(&self, reader: Reader) -> Usage {
        copy_slot(&self.world, baseline_slot(reader), "pgwitness_shop");
        let world = &self.world;
        match reader {
            Reader::Witness | Reader::Release => {
                let store = store_of(world, reader);
                std::fs::copy(store.with_extension("baseline"), &store).unwrap();
                let usage =
                    Usage::of(&reader.command(world, &format!("run --until-lsn {}", self.end)));
                self.verify(reader);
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

    fn verify(&self, version: Reader) {
        #[derive(Deserialize)]
        struct Line {
            r#type: String,
            total: Option<u64>,
            changes_digest: Option<String>,
            verdict: Option<String>,
        }
        let mut stored = Totals::default();
        each_line(&mut version.command(&self.world, "log --json"), |line| {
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
        let medians = in_turns(readers, runs, |reader| self.read(reader));
        let Totals { transactions, changes, .. } = self.expected;
        println!("verified: {transactions} transactions, {changes} changes, every digest");
        let sent = self.pgoutput_bytes as f64 / 1e6;
        for version in VERSIONS.into_iter().filter(|version| readers.contains(version)) {
            let store = store_of(&self.world, version).metadata().unwrap().len() as f64 / 1e6;
            let (name, share) = (version.name(), store / sent);
            println!("store of {name}: {store:.1} MB, {share:.2} × the {sent:.1} MB of pgoutput");
        }
        medians[0]
    }
}
