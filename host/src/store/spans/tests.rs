//! What the spans count is what the records hold.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::*;
use crate::evidence::record::Record;
use crate::evidence::verdict::Verdict;
use crate::store::filter::Filter;
use crate::store::tests::story::{Story, assert_verifies, everything_before, groups};
use crate::store::{Location, Pruning, Store, Writer, verify};

fn stored_spans(store: &Store) -> Vec<Span> {
    let mut spans = Vec::new();
    let keep = |span| {
        spans.push(span);
        Ok(Continue(()))
    };
    store.view().unwrap().spans(keep).unwrap();
    spans
}

fn assert_counts(store: &Store, minutes: std::ops::RangeInclusive<i64>) {
    let (mut verdicts, mut findings) = (BTreeMap::<(i64, Verdict), u64>::new(), Vec::new());
    for group in groups(store, &Filter::default()).unwrap() {
        let minute = group.first.record.time().unix_minute();
        if let Some(verdict) = group.verdict.filter(|_| minutes.contains(&minute)) {
            *verdicts.entry((minute, verdict)).or_default() += 1;
        }
        for entry in group.entries() {
            if let Record::Finding(finding) = &entry.record {
                findings.push((entry.n, FindingKind::of(finding)));
            }
        }
    }
    let (view, mut counted, mut listed) = (store.view().unwrap(), BTreeMap::new(), Vec::new());
    let add = |minute, verdict, count| *counted.entry((minute, verdict)).or_default() += count;
    view.count_verdicts(minutes, &|| false, add).unwrap();
    counted.retain(|_, count| *count > 0);
    assert_eq!(counted, verdicts);
    view.count_findings(&|| false, |kind, numbers| {
        listed.extend(numbers.map(|n| (n, kind.clone())))
    })
    .unwrap();
    listed.sort();
    assert_eq!(listed, findings);
}

#[test]
fn totals_are_those_of_the_records_through_restarts_and_prunes() {
    for seed in 0..3 {
        let (folder, mut story) = (TempDir::new().unwrap(), Story::brisk(seed));
        let (location, mut random) =
            (Location::new(folder.path(), "main"), fastrand::Rng::with_seed(seed));
        for _ in 0..4 {
            let mut writer = Writer::new(location.lease().unwrap()).unwrap();
            story.write(&mut writer, random.usize(1..6));
            let cutoff = everything_before(story.now());
            story.write(&mut writer, 2);
            if random.u8(..3) == 0 {
                assert!(Pruning::new(&writer, cutoff).run(&mut writer).unwrap() > 0);
            }
            story.write(&mut writer, 10);
            assert!(stored_spans(writer.store()).len() > 1);
            assert_counts(writer.store(), i64::MIN..=i64::MAX);
            let now = story.now().unix_minute();
            assert_counts(writer.store(), now - 3..=now - 1);
            assert_verifies(writer.store());
        }
    }
}

#[test]
fn a_transaction_counts_once_by_its_weightiest_finding() {
    use Class::{Gap, Note, Violation};
    let mut span = Span::starting_at(1, 0);
    for classes in [&[Gap, Violation, Gap][..], &[Note, Gap, Gap], &[Note], &[Violation, Violation]]
    {
        let commit = crate::evidence::Lsn(span.last_n);
        span.add(
            span.last_n + 1,
            &Outline::Transaction { commit, action: None, minute: 0, kept_changes: 1 },
        );
        for &class in classes {
            let (plugin, code, severity) = ("p".into(), "c".into(), Severity::Info);
            let kind = FindingKind { plugin, code, class, severity, shadow: None };
            span.add(span.last_n + 1, &Outline::Finding(Box::new(kind), true));
        }
    }
    assert_eq!((span.transactions, span.violations, span.unverifiable), (4, 2, 1));
}

#[test]
fn verify_finds_a_span_that_hides_a_violation() {
    let folder = TempDir::new().unwrap();
    let mut writer = Writer::new(Location::new(folder.path(), "main").lease().unwrap()).unwrap();
    Story::brisk(1).write(&mut writer, 10);
    let mut span = stored_spans(writer.store()).remove(1);
    span.violations -= 1;
    let row = values::put(
        Space::Spans,
        values::number(span.first_n),
        postcard::to_stdvec(&span).unwrap(),
    );
    writer.store().backend.post(&[row]).unwrap();
    let fault = verify(writer.store(), Default::default()).unwrap().fault.unwrap();
    assert!(fault.problem.contains("`spans` miscounts"), "{}", fault.problem);
}
