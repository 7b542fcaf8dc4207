//! The real writer, with real records, over a backend that fails.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::Subject;
use super::failing::{Failing, Failure, Script};
use crate::store::tests::story::{SINK, Story, assert_verifies, everything_before, lines};
use crate::store::{Leased, Outbox, Pruning, Store, Writer};

fn store(subject: &impl Subject) -> Store {
    Store { connector: "main".into(), backend: subject.connect() }
}

fn writer(subject: &impl Subject, script: &Script) -> Writer {
    let backend = Box::new(Failing { inner: subject.connect(), script: script.clone() });
    let leased = Leased::wait_for(Store { connector: "main".into(), backend });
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
