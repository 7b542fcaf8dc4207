//! The log through appends, prunes and restarts.

mod tampering;

use serde_json::json;
use tempfile::TempDir;

use super::rows::TILE_LEAVES;
use super::*;
use crate::evidence::record::{Event, Record};
use crate::evidence::signed::{Frontier, Proved, Receipt, SigningKey, TreeHead, Trust};
use crate::evidence::verify::{Against, Verified, Verifier};
use crate::store::filter::Filter;
use crate::store::tests::story::{
    Story, everything_before, groups, key_named, keyring, lines, record,
};
use crate::store::{Group, Location, Pruning, Update, Writer, verify};

struct Signing {
    /// `None` only while it restarts.
    writer: Option<Writer>,
    story: Story,
    key: SigningKey,
    folder: TempDir,
}

impl Signing {
    /// Not signed yet.
    fn new(seed: u64) -> Self {
        let (story, folder) = (Story::brisk(seed), TempDir::new().unwrap());
        let mut it = Self { writer: None, story, key: key_named("log"), folder };
        it.reopen().unwrap();
        it
    }

    fn location(&self) -> Location {
        Location::new(self.folder.path(), "main")
    }

    fn writer(&mut self) -> &mut Writer {
        self.writer.as_mut().unwrap()
    }

    fn view(&self) -> View<'_> {
        self.writer.as_ref().unwrap().store().view().unwrap()
    }

    fn reopen(&mut self) -> Result<()> {
        self.writer = None;
        self.writer = Some(Writer::new(self.location().lease().unwrap())?);
        Ok(())
    }

    fn restart_with_key(&mut self) -> Result<()> {
        self.reopen()?;
        let key = self.key.clone();
        self.writer().take_key(&keyring(&key), key)?;
        self.writer().commit()
    }

    fn write(&mut self, updates: usize) {
        self.story.write(self.writer.as_mut().unwrap(), updates);
    }

    fn change_plugins(&mut self) {
        let mut update = Update::default();
        update.records.push(record(json!({"type": "plugins", "at": self.story.now()})));
        self.writer().add(update.pack("main"));
        self.writer().commit().unwrap();
    }

    /// An event has the time of day, and so would end every prune by the story's clock.
    fn prune_but(&mut self, newest: u64) -> Result<u64> {
        let last_n = self.writer().head_n().saturating_sub(newest);
        let order = PruneOrder::unsigned(everything_before(crate::evidence::Time::now()), last_n);
        Pruning::ordered(self.writer(), &order).run(self.writer())
    }

    fn groups(&self) -> Vec<Group> {
        groups(&self.location().open().unwrap(), &Filter::default()).unwrap()
    }

    fn events(&self) -> Vec<Event> {
        let event = |group: Group| match group.first.record {
            Record::Event(event) => Some(*event),
            _ => None,
        };
        self.groups().into_iter().filter_map(event).collect()
    }

    fn head(&self) -> TreeHead {
        self.view().log().unwrap().unwrap().stamp().unwrap().tree
    }

    fn trust(&self, saved: &[TreeHead]) -> Trust {
        let mut trust = Trust::new(keyring(&self.key));
        saved.iter().for_each(|head| trust.remember(None, Ok(head.clone())));
        trust
    }

    fn verify(&self, saved: &[TreeHead]) -> Verified {
        let against = Against { head: None, trust: Some(&self.trust(saved)) };
        verify(&self.location().open().unwrap(), against).unwrap()
    }

    fn verify_export(&self, saved: &TreeHead) -> Verified {
        let trust = self.trust(std::slice::from_ref(saved));
        let mut verifier = Verifier::new(Against { head: None, trust: Some(&trust) });
        let head = self.view().export_head(Some(saved.size)).unwrap().unwrap();
        verifier.add_line(&json!(head).to_string());
        lines(&self.location().open().unwrap()).iter().for_each(|line| verifier.add_line(line));
        verifier.finish()
    }

    fn receipt(&self, n: u64, saved: Option<&TreeHead>) -> Result<Proved, NoReceipt> {
        let earlier = saved.map(|head| head.size);
        let order = ReceiptOrder { n, key: &self.key, wants_rest: true, earlier };
        let (receipt, _) = self.view().receipt(&order)?;
        let trust = self.trust(&Vec::from_iter(saved.cloned()));
        Ok(Receipt::check_text(&json!(receipt).to_string(), &trust).unwrap())
    }
}

#[test]
fn whatever_happens_it_verifies_extends_its_heads_and_gives_true_receipts() {
    let (mut gaps, mut pruned_heads, mut most_leaves) = (0, 0, 0);
    for seed in 0..4 {
        let (mut it, mut random) = (Signing::new(seed), fastrand::Rng::with_seed(seed));
        // Signing starts on a new store, an old one, or one that was pruned.
        it.write(seed as usize * 4);
        if seed >= 2 {
            it.change_plugins();
            it.write(2);
            assert!(it.prune_but(20).unwrap() > 0);
        }
        it.restart_with_key().unwrap();
        it.write(1);
        let all: Vec<_> = it.groups().iter().flat_map(Group::entries).map(|it| it.hash).collect();
        assert_eq!(it.head().root, Frontier::of(&all).root());

        let origin = it.head().origin;
        for _ in 0..8 {
            let saved = it.head();
            it.write(random.usize(1..8));
            match random.u8(..4) {
                0 => it.restart_with_key().unwrap(),
                1 => it.change_plugins(),
                _ => drop(it.prune_but(random.u64(..150)).unwrap()),
            }
            for verified in [it.verify(std::slice::from_ref(&saved)), it.verify_export(&saved)] {
                assert!(verified.fault.is_none(), "seed {seed}: {:?}", verified.fault);
                assert_eq!(verified.signature.unwrap().heads_extended, 1);
            }
            pruned_heads += u32::from(saved.size < it.view().log().unwrap().unwrap().pruned_leaves);
            gaps += check_receipts(&it, &saved);
        }
        assert_eq!(it.head().origin, origin, "a plain restart goes on with the log");
        most_leaves = most_leaves.max(it.head().size);
    }
    assert!(gaps > 3 && pruned_heads > 3, "{gaps} {pruned_heads}");
    assert!(most_leaves > 3 * TILE_LEAVES, "{most_leaves}");
}

/// Returns how many gaps they held.
fn check_receipts(it: &Signing, saved: &TreeHead) -> usize {
    let (mut plugins, mut gaps) = (None, 0);
    for group in it.groups() {
        let n = group.first.n;
        if let Record::Plugins(_) = group.first.record {
            plugins = Some(n);
        }
        let is_sampled = n.is_multiple_of(16) || !group.gaps.is_empty();
        let Some(tx) = group.transaction().filter(|_| is_sampled) else { continue };
        let proved = it.receipt(n, Some(saved)).unwrap();
        assert_eq!(Some(proved.statement.verdict), group.verdict);
        let (in_receipt, others): (Vec<_>, Vec<_>) =
            proved.records.iter().partition(|(_, record)| record.gap().is_some());
        let own = plugins.into_iter().chain(group.entries().map(|entry| entry.n));
        assert!(others.iter().map(|(n, _)| *n).eq(own));
        assert!(
            in_receipt.iter().map(|it| it.1.gap().unwrap()).eq(group.gaps.iter().map(|it| &**it))
        );
        gaps += group.gaps.len();

        let ids = [tx.action_field("action_id").unwrap().to_owned()];
        for sought in [Sought::Commit(tx.commit_lsn), Sought::Action(&ids)] {
            assert!(it.view().locate(&sought).unwrap().unwrap() < n);
        }
    }
    gaps
}

#[test]
fn old_pruned_hashes_are_let_go_and_a_head_among_them_is_not_passed() {
    let mut it = Signing::new(1);
    it.restart_with_key().unwrap();
    it.write(1);
    it.change_plugins();
    it.write(12);
    let old = it.head();
    it.write(40);
    let recent = it.head();
    it.write(2);
    it.prune_but(10).unwrap();
    assert!(old.size > TILE_LEAVES && old.size + 3 * TILE_LEAVES < it.head().size);

    assert!(it.verify(std::slice::from_ref(&old)).fault.unwrap().problem.contains("was pruned"));
    let signature = it.verify(&[old, recent.clone()]).signature.unwrap();
    assert_eq!((signature.heads_extended, signature.heads_unchecked), (1, 1));
    let last = it.groups().into_iter().rfind(|group| group.transaction().is_some()).unwrap();
    let proved = it.receipt(last.first.n, Some(&recent)).unwrap();
    assert!(matches!(proved.records[0], (n, Record::Plugins(_)) if n < TILE_LEAVES));
}

#[test]
fn records_that_were_stored_without_the_key_are_signed_only_as_found() {
    let mut it = Signing::new(2);
    it.restart_with_key().unwrap();
    it.write(3);
    let (saved, signed_through) = (it.head(), it.writer().head_n());
    it.reopen().unwrap();
    it.writer().stop_signing(&[]);
    it.write(3);
    let stored_through = it.writer().head_n();
    assert_eq!(it.verify(&[]).fault.unwrap().n, signed_through + 1);
    assert!(matches!(it.receipt(2, None), Err(NoReceipt::Unsigned)));

    it.restart_with_key().unwrap();
    let codes: Vec<_> = it.events().into_iter().map(|event| event.code).collect();
    assert_eq!(codes, [Event::SIGNING_STARTED, Event::POLICY_WEAKENED, Event::LOG_RESTARTED]);
    let signature = it.verify(std::slice::from_ref(&saved)).signature.unwrap();
    assert_ne!(signature.tree.origin, saved.origin);
    let adopted = signature.adopted.unwrap();
    assert_eq!((adopted.after, adopted.through), (signed_through, stored_through));
    it.write(1);
    for (n, is_late) in [(2, true), (signed_through + 2, true), (stored_through + 2, false)] {
        assert_eq!(it.receipt(n, None).unwrap().signature.adopted.is_some(), is_late, "{n}");
    }
}

#[test]
fn a_prune_without_the_key_is_named_for_good_and_extends_no_earlier_head() {
    for other_key in [None, Some(key_named("other"))] {
        let mut it = Signing::new(4);
        it.restart_with_key().unwrap();
        it.write(3);
        let saved = it.head();
        it.reopen().unwrap();
        match other_key {
            Some(key) => _ = it.writer().take_key(&keyring(&key), key).unwrap(),
            None => it.writer().stop_signing(&[]),
        }
        it.write(5);
        it.prune_but(60).unwrap();
        let pruned_through = it.view().pruned_through().unwrap();
        assert!(it.verify(&[]).fault.is_some());

        it.restart_with_key().unwrap();
        it.write(2);
        assert!(it.prune_but(5).unwrap() > 0);
        assert_eq!(
            it.verify(&[]).signature.unwrap().adopted.unwrap().pruned_through,
            pruned_through
        );
        assert!(it.verify(&[saved]).fault.is_some());
    }
}

#[test]
fn an_order_to_prune_counts_only_from_the_signer_and_for_its_log() {
    let mut it = Signing::new(3);
    it.restart_with_key().unwrap();
    it.write(1);
    let order = |it: &Signing, key: &SigningKey| {
        PruneOrder::signed_with(&it.view(), everything_before(it.story.now()), key).unwrap()
    };
    let (own, other) = (order(&it, &it.key), order(&it, &key_named("other")));
    let head = it.writer().head_n();
    it.write(1);
    assert_eq!(it.writer().open_prune_order(&own).unwrap().last_n, head);
    assert!(it.writer().open_prune_order(&other).is_none());

    let mut namesake = Signing::new(3);
    namesake.restart_with_key().unwrap();
    namesake.write(1);
    assert!(namesake.writer().open_prune_order(&own).is_none());
}
