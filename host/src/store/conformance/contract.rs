//! The promises of [`Backend`], one by one, on bytes that mean nothing.

use std::ops::ControlFlow::{Break, Continue};

use strum::VariantArray;

use super::Subject;
use crate::evidence::chain::{Hash, Head};
use crate::store::backend::{
    Backend, Block, Change, Commit, Heading, Holder, Keys, Snapshot, Space,
};
use crate::store::copy::as_commits;
use crate::store::error::StoreError;
use crate::store::sqlite::Sqlite;
use crate::store::tests::story::{key_named, keyring};
use crate::store::values;

fn head(n: u64) -> Head {
    Head { n, hash: Hash([n as u8; 32]) }
}

fn block(first_n: u64, last_n: u64) -> Block {
    let heading =
        Heading { first_n, last: head(last_n), history: 7, earliest: -5, latest: 1 << 60 };
    Block { heading, index: vec![0, first_n as u8, 0xff], body: vec![last_n as u8; 100_000] }
}

fn put(space: Space, key: &[u8], value: &[u8]) -> Change {
    Change::Put { space, key: key.into(), value: value.into() }
}

/// Adds one block, and a value that says which.
fn append(after: u64, last_n: u64) -> Commit {
    Commit {
        spooled: Vec::new(),
        expected: head(after),
        head: head(last_n),
        removed: Vec::new(),
        blocks: vec![block(after + 1, last_n)],
        changes: vec![put(Space::State, b"last", &[last_n as u8])],
    }
}

fn writer(subject: &impl Subject) -> Box<dyn Backend> {
    let mut backend = subject.connect();
    assert!(backend.take_lease(&Holder::default()).unwrap());
    backend
}

fn blocks_after(snapshot: &dyn Snapshot, after: u64) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut visit = |heading: &Heading, index: &[u8]| {
        let body = snapshot.body(heading.last.n)?;
        blocks.push(Block { heading: *heading, index: index.into(), body });
        Ok(Continue(()))
    };
    snapshot.blocks_after(after, &mut visit).unwrap();
    blocks
}

fn values_in(snapshot: &dyn Snapshot, space: Space, keys: Keys) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut found = Vec::new();
    let mut visit = |key: &[u8], value: &[u8]| {
        found.push((key.into(), value.into()));
        Ok(Continue(()))
    };
    snapshot.values(space, &keys, &mut visit).unwrap();
    found
}

/// Asserts that it holds what [`append`] leaves, with blocks that end at these records.
#[track_caller]
fn assert_holds(snapshot: &dyn Snapshot, ends: &[u64]) {
    let starts = [0].iter().chain(ends);
    let blocks: Vec<_> = starts.zip(ends).map(|(after, last)| block(after + 1, *last)).collect();
    let last_n = ends[ends.len() - 1];
    assert_eq!(snapshot.head().unwrap(), head(last_n));
    assert!(blocks_after(snapshot, 0) == blocks);
    let state = values_in(snapshot, Space::State, values::all());
    assert_eq!(state, [(b"last".to_vec(), vec![last_n as u8])]);
}

pub fn a_new_store_is_empty<S: Subject>() {
    let subject = S::default();
    let assert_empty = |backend: Box<dyn Backend>| {
        let snapshot = backend.snapshot().unwrap();
        assert_eq!(snapshot.head().unwrap(), Head::default());
        assert!(blocks_after(&*snapshot, 0).is_empty());
        for &space in Space::VARIANTS {
            assert!(values_in(&*snapshot, space, values::all()).is_empty());
        }
    };
    assert_empty(subject.connect());
    assert_empty(writer(&subject));
}

pub fn a_commit_is_read_back_by_another_connection<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    for (after, last_n) in [(0, 3), (3, 4), (4, 9)] {
        writer.commit(&append(after, last_n)).unwrap();
    }
    drop(writer);
    let reader = subject.connect();
    let snapshot = reader.snapshot().unwrap();
    assert_holds(&*snapshot, &[3, 4, 9]);
    assert_eq!([2, 3, 8, 9, u64::MAX].map(|n| blocks_after(&*snapshot, n).len()), [3, 2, 1, 0, 0]);
    let mut newest = Vec::new();
    let mut take_two = |heading: &Heading, _: &[u8]| {
        newest.push(heading.last.n);
        Ok(if newest.len() < 2 { Continue(()) } else { Break(()) })
    };
    snapshot.blocks_newest_first(u64::MAX, &mut take_two).unwrap();
    assert_eq!(newest, [9, 4]);
    assert!(matches!(snapshot.body(5), Err(StoreError::Damaged(_))));
}

pub fn values_come_in_the_order_of_their_keys_and_stay_in_their_space<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    let sorted: [&[u8]; 7] = [b"", b"\0", b"\0\0", b"B", b"a", b"a\0", b"\xfe"];
    let mut commit = Commit::default();
    for &space in Space::VARIANTS {
        let name = space.into_str().as_bytes();
        commit.changes.extend(sorted.iter().rev().map(|key| put(space, key, name)));
    }
    commit.changes.push(Change::Remove { space: Space::Gaps, keys: b"\0\0".into()..b"a".into() });
    writer.commit(&commit).unwrap();

    let snapshot = writer.snapshot().unwrap();
    for &space in Space::VARIANTS {
        let mut expected = sorted.map(|key| (key.to_vec(), space.into_str().into())).to_vec();
        if space == Space::Gaps {
            expected.drain(2..4);
        }
        assert_eq!(values_in(&*snapshot, space, values::all()), expected);
    }
    assert_eq!(values_in(&*snapshot, Space::State, values::only(b"a")).len(), 1);
}

pub fn long_keys_and_long_lists_keep_their_order<S: Subject>() {
    let (subject, mut random) = (S::default(), fastrand::Rng::with_seed(1));
    let mut writer = writer(&subject);
    let noise: Vec<_> = std::iter::repeat_with(|| random.u8(..0xff)).take(20_000).collect();
    let mut model = std::collections::BTreeMap::new();
    for round in 0..3 {
        let mut key = || {
            [&noise[..*random.choice(&[0, 1023, 1024, 20_000]).unwrap()], &[random.u8(..250)]]
                .concat()
        };
        let mut commit = Commit::default();
        for step in 0..600 {
            let (key, value) = (key(), vec![round, step as u8]);
            if step % 50 == 49 {
                let keys = key.clone()..[&key[..key.len() - 1], &[key[key.len() - 1] + 5]].concat();
                model.retain(|key, _| !keys.contains(key));
                commit.changes.push(Change::Remove { space: Space::PluginState, keys });
            } else {
                commit.changes.push(put(Space::PluginState, &key, &value));
                model.insert(key, value);
            }
        }
        writer.commit(&commit).unwrap();
    }
    assert!(model.len() > 600);
    assert!(
        values_in(&*writer.snapshot().unwrap(), Space::PluginState, values::all())
            == Vec::from_iter(model)
    );
}

pub fn a_commit_removes_before_it_adds<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    for n in 0..4 {
        writer.commit(&append(n, n + 1)).unwrap();
    }
    let mut merge = append(4, 5);
    merge.removed.push(2..=4);
    merge.blocks.insert(0, block(2, 4));
    merge.changes.insert(0, Change::Remove { space: Space::State, keys: values::all() });
    writer.commit(&merge).unwrap();
    while writer.tidy().unwrap() {}
    assert_holds(&*writer.snapshot().unwrap(), &[1, 4, 5]);
}

pub fn a_snapshot_does_not_change_and_holds_no_commit_up<S: Subject>() {
    let subject = S::default();
    let (mut writer, reader) = (writer(&subject), subject.connect());
    writer.commit(&append(0, 1)).unwrap();
    let snapshot = reader.snapshot().unwrap();
    let merge = Commit { removed: vec![1..=1], blocks: vec![block(1, 2)], ..append(1, 2) };
    writer.commit(&merge).unwrap();
    while writer.tidy().unwrap() {}
    assert_holds(&*snapshot, &[1]);
    drop(snapshot);
    assert_holds(&*reader.snapshot().unwrap(), &[2]);
}

pub fn a_commit_needs_the_head_that_it_expects<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    writer.commit(&append(0, 2)).unwrap();
    let forked = Commit { expected: Head { n: 2, hash: Hash([9; 32]) }, ..append(2, 3) };
    for commit in [append(0, 3), append(3, 4), forked] {
        assert!(!writer.commit(&commit).unwrap_err().may_pass());
    }
    assert_holds(&*writer.snapshot().unwrap(), &[2]);
}

pub fn a_commit_sent_again_is_stored_once<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    for commit in [append(0, 1), append(1, 2), append(1, 2)] {
        writer.commit(&commit).unwrap();
    }
    assert_holds(&*writer.snapshot().unwrap(), &[1, 2]);
}

pub fn a_commit_that_fails_midway_leaves_nothing<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    writer.commit(&append(0, 1)).unwrap();
    let mut clashing = append(1, 2);
    clashing.removed.push(1..=1);
    clashing.blocks.push(block(2, 2));
    writer.commit(&clashing).unwrap_err();
    assert_holds(&*subject.connect().snapshot().unwrap(), &[1]);
    writer.commit(&append(1, 2)).unwrap();
}

pub fn the_lease_has_one_holder_and_a_commit_needs_it<S: Subject>() {
    let subject = S::default();
    let mut second = subject.connect();
    assert_eq!(second.holder(), None);
    let mut first = writer(&subject);
    assert!(!second.take_lease(&Holder::default()).unwrap());
    assert!(matches!(second.commit(&append(0, 1)), Err(StoreError::Fenced)));
    let troubled = Holder { is_brief: false, trouble: Some("the disk is full".into()) };
    first.announce(&troubled);
    assert_eq!(second.holder(), Some(troubled));
    drop(first);
    assert_eq!(second.holder(), None);
    assert!(second.take_lease(&Holder::default()).unwrap());
    second.commit(&append(0, 1)).unwrap();
}

pub fn a_deposed_writer_stores_nothing<S: Subject>() {
    let subject = S::default();
    let mut deposed = writer(&subject);
    deposed.commit(&append(0, 1)).unwrap();
    subject.depose();
    let mut successor = writer(&subject);
    // Its head is still the right one, so only the lease can stop it.
    assert!(matches!(deposed.commit(&append(1, 2)), Err(StoreError::Fenced)));
    successor.commit(&append(1, 3)).unwrap();
    assert!(matches!(deposed.commit(&append(1, 3)), Err(StoreError::Fenced)));
    assert_holds(&*successor.snapshot().unwrap(), &[1, 3]);
}

pub fn a_post_needs_no_lease_and_moves_no_head<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    writer.commit(&append(0, 1)).unwrap();
    subject.connect().post(&[put(Space::Requests, b"id", b"prune")]).unwrap();
    writer.commit(&append(1, 2)).unwrap();
    let snapshot = writer.snapshot().unwrap();
    assert_holds(&*snapshot, &[1, 2]);
    assert_eq!(values_in(&*snapshot, Space::Requests, values::all())[0].1, b"prune");
}

pub fn a_backup_is_a_store_of_the_same_commit<S: Subject>() {
    let subject = S::default();
    let mut writer = writer(&subject);
    writer.commit(&append(0, 2)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    subject.connect().back_up(file.path()).unwrap();
    writer.commit(&append(2, 3)).unwrap();
    assert_holds(&*Sqlite::open(file.path()).unwrap().snapshot().unwrap(), &[2]);
}

pub fn a_copy_that_was_cut_short_is_no_store_and_is_made_again<S: Subject>() {
    let subjects = [S::default(), S::default()];
    let [mut source, mut copy] = subjects.each_ref().map(writer);
    let ends: Vec<_> = (1..=100).collect();
    ends.iter().for_each(|&n| source.commit(&append(n - 1, n)).unwrap());
    let (snapshot, mut sent) = (source.snapshot().unwrap(), 0);
    let cut_short = as_commits(&*snapshot, |commit| {
        sent += 1;
        if sent > 1 { Err(StoreError::unavailable("it is down")) } else { copy.commit(commit) }
    });
    assert!(cut_short.is_err() && !blocks_after(&*copy.snapshot().unwrap(), 0).is_empty());
    assert_eq!(copy.snapshot().unwrap().head().unwrap(), Head::default());
    as_commits(&*snapshot, |commit| copy.commit(commit)).unwrap();
    assert_holds(&*copy.snapshot().unwrap(), &ends);
}

pub fn the_next_holder_is_told_the_last_head_that_was_signed<S: Subject>() {
    let (subject, key) = (S::default(), key_named("log"));
    assert!(matches!(subject.connect().note_signed(head(1), &key), Err(StoreError::Fenced)));
    let mut first = writer(&subject);
    assert_eq!(first.last_signed(&keyring(&key)), None);
    first.note_signed(head(100), &key).unwrap();
    first.note_signed(head(3), &key).unwrap();
    drop(first);
    let next = writer(&subject);
    assert_eq!(next.last_signed(&keyring(&key)), Some(head(3)));
    assert_eq!(next.last_signed(&keyring(&key_named("other"))), None);
}
