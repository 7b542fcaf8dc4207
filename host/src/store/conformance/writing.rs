//! The real writer, with real records, over a backend that fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use strum::VariantArray;

use super::Subject;
use super::failing::{Failing, Failure, Script};
use crate::store::backend::{Change, Commit, Space};
use crate::store::log::Log;
use crate::store::tests::story::{
    SINK, Story, assert_verifies, everything_before, key_named, keyring, lines,
};
use crate::store::values::{self, key};
use crate::store::{Leased, Outbox, Pruning, Store, Writer};

fn store(subject: &impl Subject) -> Store {
    Store { connector: "main".into(), backend: subject.connect() }
}

fn writer(subject: &impl Subject, script: &Script) -> Writer {
    writer_over(Failing { inner: subject.connect(), script: script.clone(), sent: Arc::default() })
}

fn writer_over(backend: Failing) -> Writer {
    let store = Store { connector: "main".into(), backend: Box::new(backend) };
    let leased = Leased::wait_for(store, std::time::Duration::from_secs(1));
    Writer::new(leased.unwrap().unwrap()).unwrap()
}

fn random_script(seed: u64) -> Script {
    let mut random = fastrand::Rng::with_seed(seed);
    let failure = |_| random.bool().then(|| *random.choice(Failure::VARIANTS).unwrap());
    Script::new((0..24).map(failure).collect::<std::collections::VecDeque<_>>().into())
}

fn waiting_alerts(subject: &impl Subject) -> Vec<String> {
    let alerts = Outbox::new(store(subject), SINK).unwrap().pending(usize::MAX).unwrap();
    alerts.iter().map(|alert| alert.entry.line()).collect()
}

pub fn failures_and_lost_replies_lose_nothing_and_repeat_nothing<S: Subject>() {
    let mut met = BTreeSet::new();
    for seed in 0..6 {
        let (undisturbed, disturbed, script) = (S::default(), S::default(), random_script(seed));
        met.extend(script.lock().unwrap().iter().flatten().copied());
        Story::new(seed).write(&mut writer(&undisturbed, &Script::default()), 24);
        let (mut writer, mut story) = (writer(&disturbed, &script), Story::new(seed));
        for _ in 0..24 {
            // More is added whether or not the last commit went through.
            writer.add(story.next_update().pack("main"));
            assert!(writer.commit().err().is_none_or(|error| error.may_pass()), "seed {seed}");
        }
        assert!(script.lock().unwrap().is_empty());
        writer.commit().unwrap();

        assert!(lines(&store(&disturbed)) == lines(&store(&undisturbed)), "seed {seed}");
        assert!(!waiting_alerts(&undisturbed).is_empty());
        assert_eq!(waiting_alerts(&disturbed), waiting_alerts(&undisturbed), "seed {seed}");
        assert_verifies(&store(&disturbed));
    }
    assert_eq!(met.len(), Failure::VARIANTS.len());
}

pub fn a_writer_that_dies_in_doubt_leaves_a_whole_commit_or_none<S: Subject>() {
    for (failure, is_stored) in [(Failure::RequestLost, false), (Failure::ReplyLost, true)] {
        let (subject, script, mut story) = (S::default(), Script::default(), Story::new(1));
        let mut dying = writer(&subject, &script);
        story.write(&mut dying, 3);
        let mut story_before = story.clone();
        script.lock().unwrap().push_back(Some(failure));
        dying.add(story.next_update().pack("main"));
        dying.commit().unwrap_err();
        drop(dying);

        // The cursor is what tells its successor where to go on from.
        let story = if is_stored { &mut story } else { &mut story_before };
        let mut successor = writer(&subject, &script);
        assert_eq!(successor.store().view().unwrap().cursor().unwrap(), story.cursor());
        story.write(&mut successor, 2);
        assert_eq!(assert_verifies(&store(&subject)).records, story.records);
    }
}

pub fn a_prune_survives_failures_and_lost_replies<S: Subject>() {
    for &failure in Failure::VARIANTS {
        let (subject, script, mut story) = (S::default(), Script::default(), Story::new(2));
        let mut writer = writer(&subject, &script);
        story.write(&mut writer, 8);
        let cutoff = everything_before(story.now());
        story.write(&mut writer, 4);
        let (before, alerts) = (lines(&store(&subject)), waiting_alerts(&subject));

        script.lock().unwrap().push_back(Some(failure));
        let _ = Pruning::new(&writer, cutoff).run(&mut writer);
        assert!(script.lock().unwrap().is_empty());
        story.write(&mut writer, 1);
        assert_verifies(&store(&subject));
        Pruning::new(&writer, cutoff).run(&mut writer).unwrap();

        let through = assert_verifies(&store(&subject)).pruned_through.unwrap() as usize;
        let after = lines(&store(&subject));
        assert!(through < before.len(), "{failure:?}");
        assert!(before[through..].iter().all(|line| after.contains(line)), "{failure:?}");
        assert!(waiting_alerts(&subject).starts_with(&alerts), "{failure:?}");
    }
}

/// The log that a commit is signed for, and the numbers and hashes of the records in it.
fn signed_in(commit: &Commit) -> Option<(String, Vec<(u64, String)>)> {
    let log: Log = commit.changes.iter().find_map(|change| match change {
        Change::Put { space: Space::State, key, value } if key == key::LOG.as_bytes() => {
            serde_json::from_slice(values::unwrap(Space::State, key, value).unwrap()).ok()
        }
        _ => None,
    })?;
    let mut reader = crate::store::block::BlockReader::default();
    let blocks = commit.blocks.iter();
    let entries = blocks.flat_map(|block| reader.read(&block.heading, &block.body, &[]).unwrap());
    Some((
        log.stamp().unwrap().tree.origin,
        entries.map(|it| (it.n, it.hash.to_string())).collect(),
    ))
}

/// Even a head that was never stored counts: the backend has seen it.
pub fn no_log_is_signed_two_ways_through_failures_and_deaths<S: Subject>() {
    let (key, mut places_filled_twice) = (key_named("log"), 0);
    for seed in 0..8 {
        let (subject, script, sent) =
            (S::default(), random_script(seed), Arc::<Mutex<_>>::default());
        let start = || {
            let (inner, script, sent) = (subject.connect(), script.clone(), Arc::clone(&sent));
            let mut writer = writer_over(Failing { inner, script, sent });
            writer.take_key(&keyring(&key), key.clone()).unwrap();
            writer
        };
        let (mut writer, mut random) = (start(), fastrand::Rng::with_seed(seed));
        let mut stories = vec![Story::new(seed)];
        for _ in 0..30 {
            let mut story = stories[stories.len() - 1].clone();
            match random.u8(..6) {
                0 => drop(Pruning::new(&writer, everything_before(story.now())).run(&mut writer)),
                1 => {
                    drop(writer);
                    writer = start();
                    let cursor = writer.store().view().unwrap().cursor().unwrap();
                    stories.truncate(
                        1 + stories.iter().rposition(|it| it.cursor() == cursor).unwrap_or(0),
                    );
                }
                _ => {
                    writer.add(story.next_update().pack("main"));
                    stories.push(story);
                    let _ = writer.commit();
                }
            }
        }
        script.lock().unwrap().clear();
        writer.commit().unwrap();
        assert_verifies(writer.store());

        let (mut in_logs, mut anywhere) = (BTreeMap::new(), BTreeMap::new());
        for (origin, records) in sent.lock().unwrap().iter().filter_map(signed_in) {
            for (n, hash) in records {
                let first = in_logs.entry((origin.clone(), n)).or_insert(hash.clone());
                assert_eq!(*first, hash, "seed {seed}: record {n} of {origin}");
                places_filled_twice +=
                    u32::from(*anywhere.entry(n).or_insert(hash.clone()) != hash);
            }
        }
    }
    assert!(places_filled_twice > 10, "{places_filled_twice}");
}
