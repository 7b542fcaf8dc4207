//! Someone who can write the store, and work its checksums out again, but has no key.

use std::ops::ControlFlow::Continue;

use super::*;
use crate::evidence::Lsn;
use crate::evidence::verdict::Verdict;
use crate::store::backend::{Change, Commit, Space};
use crate::store::block::{self, BlockReader, Entry};
use crate::store::log::rows::Row;
use crate::store::values::{self, StoredGap};

fn signed() -> Signing {
    let mut it = Signing::new(5);
    it.restart_with_key().unwrap();
    it.write(1);
    it.change_plugins();
    it.write(16);
    assert!(it.verify(&[]).fault.is_none());
    it
}

fn post(it: &Signing, change: Change) {
    it.location().open().unwrap().backend.post(&[change]).unwrap();
}

/// Changes one record, and hashes it again, in a block that is sound by itself.
fn rewrite(it: &mut Signing, n: u64, edit: impl Fn(&mut serde_json::Value)) {
    let (view, mut reader, mut found) = (it.view(), BlockReader::default(), None);
    let find = |heading: &crate::store::backend::Heading, _: block::index::Index<'_>| {
        found = found.or((heading.last.n >= n).then_some(*heading));
        Ok(Continue(()))
    };
    view.blocks_after(0, find).unwrap();
    let (heading, head) = (found.unwrap(), view.head().unwrap());
    let mut entries: Vec<Entry> = view.entries(&heading, &mut reader).unwrap();
    drop(view);
    let entry = &mut entries[(n - heading.first_n) as usize];
    let mut fields: serde_json::Value = serde_json::from_str(&entry.line()).unwrap();
    fields.as_object_mut().unwrap().remove("hash");
    edit(&mut fields);
    let hash = crate::evidence::sha256::Sha256::of(&[fields.to_string().as_bytes()]);
    fields["hash"] = json!(crate::evidence::chain::Hash(hash));
    *entry = reader.line(&fields.to_string()).unwrap();
    let commit = Commit {
        expected: head,
        head,
        removed: vec![heading.last.n..=heading.last.n],
        blocks: Vec::from_iter(block::of_lines(heading.history, &entries)),
        ..Commit::default()
    };
    it.writer().store.backend.commit(&commit).unwrap();
}

fn with_verdict(it: &Signing, verdict: Verdict) -> Group {
    it.groups().into_iter().rfind(|group| group.verdict == Some(verdict)).unwrap()
}

#[track_caller]
fn assert_no_receipt(it: &Signing, n: u64) {
    let refusal = it.receipt(n, None).err().expect("a refusal");
    assert!(matches!(refusal, NoReceipt::Store(StoreError::Damaged(_))), "{refusal}");
}

#[test]
fn a_gap_that_is_hidden_from_the_tables_is_not_hidden_from_a_receipt() {
    let it = signed();
    let covered = with_verdict(&it, Verdict::Unverifiable);
    let (n, mut gap) = (covered.first.n, (*covered.gaps[0]).clone());
    let landmark =
        it.groups().iter().find(|it| it.first.record.gap() == Some(&gap)).unwrap().first.n;
    gap.from_lsn = Lsn(u64::MAX);
    post(
        &it,
        values::put_json(Space::Gaps, values::number(gap.id), &StoredGap { history: 0, gap }),
    );
    let shown = it.groups().into_iter().find(|group| group.first.n == n).unwrap();
    assert_eq!(shown.verdict, Some(Verdict::Clean));
    assert_eq!(it.receipt(n, None).unwrap().statement.verdict, Verdict::Unverifiable);

    post(&it, Row::Landmark.remove(landmark..landmark + 1));
    assert_no_receipt(&it, n);
    assert!(it.verify(&[]).fault.is_some());
}

#[test]
fn a_finding_that_is_made_into_something_else_stops_the_receipt() {
    let mut it = signed();
    let n = with_verdict(&it, Verdict::Violation).first.n;
    rewrite(&mut it, n + 1, |finding| finding["commit_lsn"] = json!(null));
    assert!(it.groups().iter().any(|group| group.first.n == n && group.findings.is_empty()));
    assert_no_receipt(&it, n);
    assert!(it.verify(&[]).fault.is_some());
}

#[test]
fn a_record_that_is_made_to_look_old_is_not_pruned() {
    let mut it = signed();
    let cutoff = everything_before(crate::evidence::Time::from_unix_micros(1));
    let first = it.groups().remove(1);
    assert!(first.findings.is_empty() && first.first.record.time() >= cutoff.before);
    rewrite(&mut it, first.first.n, |tx| tx["committed_at"] = json!("1970-01-01T00:00:00.000000Z"));
    let refusal = Pruning::new(it.writer(), cutoff).run(it.writer()).unwrap_err();
    assert!(refusal.to_string().contains("not as it was signed"), "{refusal}");
}

#[test]
fn a_prune_that_was_kept_from_seeing_a_record_in_force_is_refused() {
    let it = signed();
    let all: Vec<_> = it.groups().into_iter().map(|group| group.first).collect();
    let gap = all.iter().rfind(|entry| entry.record.gap().is_some()).unwrap();
    // With no transaction going, every gap may still cover one that stays.
    let is_in_force = |entry: &&Entry| landmarks::Landmark::of(&entry.record).is_some();
    let in_force: Vec<_> = all.iter().filter(is_in_force).collect();
    assert!(in_force.len() >= 4);
    let prune_keeping = |kept| {
        let removal = Removal { last: gap, last_transaction: None, kept };
        let mut tree = it.writer.as_ref().unwrap().sealer.tree.clone().unwrap();
        tree.prune(&it.view(), &removal, &mut Vec::new())
    };
    prune_keeping(in_force.clone()).unwrap();
    for hidden in &in_force {
        let kept = in_force.iter().copied().filter(|entry| entry.n != hidden.n).collect();
        let refusal = prune_keeping(kept).unwrap_err().to_string();
        assert!(refusal.contains(&format!("record {} is not as it was", hidden.n)), "{refusal}");
    }
}

#[test]
fn a_writer_does_not_sign_on_top_of_what_differs_from_its_head() {
    let tamperings: [fn(&mut Signing); 3] = [
        |it| {
            let n = it.writer().head_n() - 1;
            rewrite(it, n, |record| record["connector"] = json!("other"));
        },
        |it| post(it, Row::Subtree(8).put(0, vec![0; 32])),
        |it| {
            let mut log = it.view().log().unwrap().unwrap();
            log.bearings.complete_through = Lsn(u64::MAX);
            post(it, values::put_json(Space::State, key::LOG.into(), &log));
        },
    ];
    for tamper in tamperings {
        let mut it = signed();
        assert_eq!(it.head().size / TILE_LEAVES, 1);
        tamper(&mut it);
        assert!(it.verify(&[]).fault.is_some());
        assert!(matches!(it.restart_with_key(), Err(StoreError::Damaged(_))));
    }
}

#[test]
fn a_store_that_was_stripped_of_its_log_is_signed_again_only_as_found() {
    let mut it = signed();
    let (n, saved) = (with_verdict(&it, Verdict::Clean).first.n, it.head());
    post(&it, Change::Remove { space: Space::State, keys: values::only(key::LOG.as_bytes()) });
    assert!(it.verify(&[]).fault.unwrap().problem.contains("no signed head"));
    it.restart_with_key().unwrap();
    assert_ne!(it.head().origin, saved.origin);
    assert!(it.receipt(n, Some(&saved)).unwrap().signature.adopted.is_some());
    let notice = Record::Event(Box::new(it.events().pop().unwrap()));
    assert_eq!(notice.concern().unwrap().severity, crate::evidence::record::Severity::Warning);
}

#[test]
fn a_writer_does_not_go_on_from_a_place_in_the_stream_that_it_did_not_sign() {
    let mut it = signed();
    let mut cursor = json!(it.story.cursor());
    cursor["position"] = json!("0/10");
    let mut update = Update::default();
    update.set(key::CURSOR, &cursor);
    it.writer().add(update.pack("main"));
    it.writer().commit().unwrap();
    it.restart_with_key().expect("a move that adds no record is signed too");

    cursor["position"] = json!("0/FFFF");
    post(&it, values::put_json(Space::State, key::CURSOR.into(), &cursor));
    let refusal = it.restart_with_key().unwrap_err().to_string();
    assert!(refusal.contains("its place in the stream"), "{refusal}");
}
