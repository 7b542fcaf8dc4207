//! A commit's changes, as few statements.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tokio_postgres::types::ToSql;

use super::connection::{Connection, Parameters};
use super::error::in_commit;
use super::snapshot::bigint;
use crate::store::backend::{Block, Change, Commit, Heading, Keys};
use crate::store::error::{Result, StoreError};

/// Blocks are sent once they add up to this, so that a large commit is never all in memory.
const BYTES_PER_STATEMENT: usize = 4 << 20;

const REMOVE_BLOCKS: &str = "
    WITH gone AS (
        DELETE FROM blocks WHERE store = $1 AND last_n BETWEEN $2 AND $3
        RETURNING length(terms) + length(body) AS bytes)
    SELECT coalesce(sum(bytes), 0) FROM gone";
const ADD_BLOCKS: &str = "
    INSERT INTO blocks SELECT $1, * FROM unnest(
        $2::int8[], $3::int8[], $4::bytea[], $5::int8[], $6::int8[], $7::int8[], $8::bytea[], $9::bytea[])";
const REMOVE_VALUES: &str = "
    DELETE FROM entries WHERE space = $1 AND store = $2 AND key >= $3 AND key < $4
      AND stem BETWEEN substr($3, 1, 1024) AND substr($4, 1, 1024)";
const PUT_VALUES: &str = "
    INSERT INTO entries
    SELECT space, $1, substr(key, 1, 1024), CASE WHEN length(key) > 1024 THEN sha256(key) ELSE '' END, key, value
    FROM unnest($2::text[], $3::bytea[], $4::bytea[]) AS new (space, key, value)
    ON CONFLICT (space, store, stem, digest) DO UPDATE SET value = excluded.value";
const SET_HEAD: &str =
    "UPDATE stores SET head_n = $2, head_hash = $3, block_bytes = block_bytes + $4 WHERE id = $1";
pub const SET_MARK: &str =
    "INSERT INTO marks VALUES ($1, $2) ON CONFLICT (store) DO UPDATE SET note = excluded.note";

/// Inside a transaction that holds the store's row, which it then commits.
///
/// The values hold the signed head. They go last, with the `COMMIT`, so that a host that dies or is
/// deposed leaves no signature behind that the store does not keep.
pub fn commit(
    connection: &Connection,
    store: i32,
    commit: &Commit,
    mark: Option<&str>,
) -> Result<()> {
    let mut growth = -remove_blocks(connection, store, &commit.removed)?;
    let (removals, puts) = net_effect(&commit.changes);
    remove_values(connection, store, &removals)?;
    let mut blocks = BlockColumns::default();
    let spooled = commit.spooled.iter().map(|it| it.load().map_err(StoreError::unavailable));
    for block in commit.blocks.iter().cloned().map(Ok).chain(spooled) {
        if blocks.bytes >= BYTES_PER_STATEMENT {
            connection.rows(ADD_BLOCKS, &std::mem::take(&mut blocks).with(&store))?;
        }
        growth += blocks.add(block?) as i64;
    }
    let (head_n, head_hash) = (bigint(commit.head.n), &commit.head.hash.0[..]);
    let (block_values, put_values) = (blocks.with(&store), puts.with(&store));
    let head_values: Parameters<'_> = &[&store, &head_n, &head_hash, &growth];
    let mark_values: Parameters<'_> = &[&store, &mark];
    let mut last = Vec::new();
    last.extend((!blocks.bodies.is_empty()).then_some((ADD_BLOCKS, &block_values[..])));
    last.extend((growth != 0 || commit.head != commit.expected).then_some((SET_HEAD, head_values)));
    last.extend(mark.map(|_| (SET_MARK, mark_values)));
    last.push((PUT_VALUES, &put_values));
    connection.commit_after(&last).map_err(in_commit)
}

/// Inside a transaction, which it then commits.
pub fn post(connection: &Connection, store: i32, changes: &[Change]) -> Result<()> {
    let (removals, puts) = net_effect(changes);
    remove_values(connection, store, &removals)?;
    Ok(connection.commit_after(&[(PUT_VALUES, &puts.with(&store))])?)
}

/// Returns their bytes.
fn remove_blocks(
    connection: &Connection,
    store: i32,
    ranges: &[RangeInclusive<u64>],
) -> Result<i64> {
    let ends: Vec<_> = ranges.iter().map(|it| (bigint(*it.start()), bigint(*it.end()))).collect();
    let lists: Vec<[&(dyn ToSql + Sync); 3]> =
        ends.iter().map(|(first, last)| [&store as _, first as _, last as _]).collect();
    let sums = connection.for_each(REMOVE_BLOCKS, &lists)?;
    sums.iter().flatten().map(|row| Ok(row.try_get::<_, i64>(0)?)).sum()
}

fn remove_values(connection: &Connection, store: i32, removals: &[Removal<'_>]) -> Result<()> {
    let lists: Vec<[&(dyn ToSql + Sync); 4]> = (removals.iter())
        .map(|(space, keys)| [space as _, &store as _, &keys.start as _, &keys.end as _])
        .collect();
    connection.for_each(REMOVE_VALUES, &lists)?;
    Ok(())
}

type Removal<'a> = (&'static str, &'a Keys);

#[derive(Default)]
struct Puts<'a> {
    spaces: Vec<&'static str>,
    keys: Vec<&'a [u8]>,
    values: Vec<&'a [u8]>,
}

impl Puts<'_> {
    fn with<'a>(&'a self, store: &'a i32) -> [&'a (dyn ToSql + Sync); 4] {
        [store, &self.spaces, &self.keys, &self.values]
    }
}

/// Removals, and puts to follow them, that leave what the changes would in their own order.
fn net_effect(changes: &[Change]) -> (Vec<Removal<'_>>, Puts<'_>) {
    let (mut removals, mut latest) = (Vec::new(), BTreeMap::new());
    for change in changes {
        match change {
            Change::Put { space, key, value } => {
                latest.insert((space.into_str(), &key[..]), &value[..]);
            }
            Change::Remove { space, keys } if !keys.is_empty() => {
                let space = space.into_str();
                let range = (space, &keys.start[..])..(space, &keys.end[..]);
                latest.extract_if(range, |_, _| true).for_each(drop);
                removals.push((space, keys));
            }
            Change::Remove { .. } => {}
        }
    }
    let mut puts = Puts::default();
    for ((space, key), value) in latest {
        puts.spaces.push(space);
        puts.keys.push(key);
        puts.values.push(value);
    }
    (removals, puts)
}

#[derive(Default)]
struct BlockColumns {
    last_ns: Vec<i64>,
    first_ns: Vec<i64>,
    last_hashes: Vec<Vec<u8>>,
    histories: Vec<i64>,
    earliest: Vec<i64>,
    latest: Vec<i64>,
    indexes: Vec<Vec<u8>>,
    bodies: Vec<Vec<u8>>,
    bytes: usize,
}

impl BlockColumns {
    /// Returns its bytes.
    fn add(&mut self, Block { heading, index, body }: Block) -> usize {
        let Heading { first_n, last, history, earliest, latest } = heading;
        let bytes = index.len() + body.len();
        self.last_ns.push(bigint(last.n));
        self.first_ns.push(bigint(first_n));
        self.last_hashes.push(last.hash.0.into());
        self.histories.push(history.into());
        self.earliest.push(earliest);
        self.latest.push(latest);
        self.indexes.push(index);
        self.bodies.push(body);
        self.bytes += bytes;
        bytes
    }

    fn with<'a>(&'a self, store: &'a i32) -> [&'a (dyn ToSql + Sync); 9] {
        [
            store,
            &self.last_ns,
            &self.first_ns,
            &self.last_hashes,
            &self.histories,
            &self.earliest,
            &self.latest,
            &self.indexes,
            &self.bodies,
        ]
    }
}
