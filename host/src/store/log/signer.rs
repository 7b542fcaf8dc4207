//! Signs each commit's head, and starts a new log wherever going on might contradict a head that
//! was signed before.

use std::time::{Duration, Instant};

use super::tree::Tree;
use crate::config::sink::SinkConfig;
use crate::evidence::Time;
use crate::evidence::chain::Head;
use crate::evidence::log_change::{Adoption, LogChange};
use crate::evidence::record::{Event, Gap, Record};
use crate::evidence::signed::{SignedHead, SigningKey, Stamp, TreeHead};
use crate::store::backend::Commit;
use crate::store::error::{Result, StoreError};
use crate::store::handle::Store;
use crate::store::seal::Sealer;
use crate::store::update::{Packed, Update};

pub struct Signer {
    pub key: SigningKey,
    pub(super) heartbeat: Duration,
    pub(super) sinks: Vec<SinkConfig>,
    /// What the next commit is to record.
    pub(super) news: Option<News>,
    signed_at: Option<Instant>,
    /// Then nobody else can have signed for it.
    has_named_log: bool,
    /// A head was signed for a commit that failed. Trying again extends it, but a prune would not.
    has_unstored_head: bool,
}

#[derive(Clone)]
pub(super) enum News {
    Start,
    Rotate,
    /// It adopts the records past this one, if there is one.
    Restart(String, Option<u64>),
    /// It adopts them all, in a new tree, so that no earlier head vouches for a prune that nobody signed.
    Replant(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Append,
    Prune,
}

/// What was signed for one commit.
pub struct Signed {
    occasion: Occasion,
    pub is_of_new_head: bool,
    /// The event that goes with it.
    pub notice: Option<Event>,
}

const AFTER_FAILURE: &str = "a head was signed for a commit that the store refused";
const AFTER_SLOT_ADVANCED: &str = "the slot is ahead of the store, which may have been rolled back";

impl Signer {
    pub(super) fn new(key: SigningKey, news: Option<News>) -> Self {
        Self {
            key,
            heartbeat: Duration::MAX,
            sinks: Vec::new(),
            news,
            signed_at: None,
            has_named_log: false,
            has_unstored_head: false,
        }
    }

    /// Whether there is something to commit even with no new record.
    pub fn is_due(&self) -> bool {
        self.news.is_some() || self.signed_at.is_none_or(|at| at.elapsed() >= self.heartbeat)
    }

    /// Seals the updates into the commit, and signs its head if that is new or due.
    pub fn seal(
        &self,
        store: &Store,
        sealer: &mut Sealer,
        (updates, occasion): (&[Packed], Occasion),
        commit: &mut Commit,
    ) -> Result<Option<Signed>> {
        let before = sealer.head();
        let has_records = before.n > 0 || updates.iter().any(|update| !update.runs.is_empty());
        let must_plant = sealer.tree.is_none() || self.must_replant();
        // A prune must not wait for room for the tree, on a full disk.
        if must_plant && (!has_records || occasion == Occasion::Prune) {
            sealer.seal(updates, commit);
            return Ok(None);
        }
        if must_plant {
            let mut tree = Tree::plant(&store.view()?, &mut commit.changes)?;
            tree.log.head = sealer.tree.take().map(|old| old.log.head).unwrap_or_default();
            sealer.tree = Some(tree);
        }
        let state = sealer.tree.as_ref().map(|tree| tree.state);
        let notice = match (&mut sealer.tree, self.news_for(updates, occasion)) {
            (Some(tree), Some(news)) => Some(self.announce(news, tree, before)?),
            _ => None,
        };
        let packed = notice.clone().map(|event| alerting(event, &self.sinks, &store.connector));
        sealer.seal(updates.iter().chain(&packed), commit);
        let is_of_new_head = commit.head != before;
        let is_wanted =
            |tree: &&mut Tree| is_of_new_head || Some(tree.state) != state || self.is_due();
        let Some(tree) = sealer.tree.as_mut().filter(is_wanted) else { return Ok(None) };
        self.sign(tree, commit.head, &store.connector);
        Ok(Some(Signed { occasion, is_of_new_head, notice }))
    }

    fn news_for(&self, updates: &[Packed], occasion: Occasion) -> Option<News> {
        let mut gaps = updates.iter().flat_map(|update| &update.runs).flat_map(|run| &run.gaps);
        let doubt = if self.has_unstored_head && occasion == Occasion::Prune {
            Some(AFTER_FAILURE)
        } else if !self.has_named_log && gaps.any(|gap| gap.code == Gap::SLOT_ADVANCED) {
            Some(AFTER_SLOT_ADVANCED)
        } else {
            None
        };
        match doubt {
            Some(why) if !self.will_name_log() => Some(News::Restart(why.into(), None)),
            _ => self.news.clone(),
        }
    }

    fn will_name_log(&self) -> bool {
        matches!(self.news, Some(News::Start | News::Restart(..) | News::Replant(_)))
    }

    pub(super) fn must_replant(&self) -> bool {
        matches!(self.news, Some(News::Replant(_)))
    }

    /// `found` is the store's head before this commit.
    fn announce(&self, news: News, tree: &mut Tree, found: Head) -> Result<Event> {
        let (at, key) = (Time::now(), self.key.verifier());
        if !matches!(news, News::Rotate) {
            let id = getrandom::u64().map_err(StoreError::unavailable)?;
            tree.origin = format!("{}/{id:016x}", key.name());
        }
        let origin = tree.origin.clone();
        let is_planted = matches!(news, News::Start | News::Replant(_));
        let restarted = |why| format!("a new log, {origin}, is signed, since {why}");
        let (code, mut detail, adopts_after) = match news {
            News::Start => (Event::SIGNING_STARTED, format!("the log {origin} is signed"), Some(0)),
            News::Rotate => (
                Event::KEY_ROTATED,
                format!("the log {origin} is now signed by {}", key.label()),
                None,
            ),
            News::Restart(why, after) => (Event::LOG_RESTARTED, restarted(why), after),
            News::Replant(why) => (Event::LOG_RESTARTED, restarted(why), Some(0)),
        };
        let pruned_through = if is_planted { tree.log.bearings.pruned_through } else { 0 };
        let adopts_after = adopts_after.filter(|after| *after < found.n);
        let adopted =
            adopts_after.map(|after| Adoption { after, through: found.n, at, pruned_through });
        if let Some(new) = adopted {
            detail +=
                &format!("; records {} to {} are signed as found", new.after + 1, new.through);
            let Adoption { after, pruned_through, .. } = tree.adopted.unwrap_or(new);
            tree.adopted = Some(Adoption { after: after.min(new.after), pruned_through, ..new });
        }
        let previous = Some(tree.log.head.checkpoint.clone()).filter(|it| !it.is_empty());
        let log = LogChange { origin, key: key.to_string(), previous, adopted };
        Ok(Event { log: Some(log), ..Event::new(at, code, detail) })
    }

    fn sign(&self, tree: &mut Tree, last: Head, connector: &str) {
        let (size, root) = (tree.frontier.size(), tree.frontier.root());
        let stamp = Stamp {
            tree: TreeHead { origin: tree.origin.clone(), size, root },
            at: Time::now(),
            connector: connector.into(),
            last,
            adopted: tree.adopted,
            bearings: tree.log.bearings,
            state: tree.state,
        };
        tree.log.head = SignedHead::new(&stamp, &self.key);
        tree.log.key = self.key.verifier().to_string();
        tree.log.is_stopped = false;
    }

    pub fn note_stored(&mut self, signed: &Signed) {
        self.signed_at = Some(Instant::now());
        self.has_unstored_head &= !signed.is_of_new_head;
        if let Some(notice) = &signed.notice {
            self.has_named_log |= notice.code != Event::KEY_ROTATED;
            self.news = None;
        }
    }

    pub fn note_refused(&mut self, signed: &Signed) {
        self.has_unstored_head |= signed.is_of_new_head;
        // An event has its own time, so no later try can extend this head.
        let is_unrepeatable = signed.occasion == Occasion::Prune || signed.notice.is_some();
        if is_unrepeatable && !self.will_name_log() {
            self.news = Some(News::Restart(AFTER_FAILURE.into(), None));
        }
    }
}

/// An event that no silence holds back, with its alerts.
pub(super) fn alerting(event: Event, sinks: &[SinkConfig], connector: &str) -> Packed {
    let (mut update, record) = (Update::default(), Record::Event(Box::new(event)));
    update.records.push(record.clone());
    for sink in sinks.iter().filter(|sink| sink.wants(&record)) {
        update.alert(&sink.name);
    }
    update.pack(connector)
}
