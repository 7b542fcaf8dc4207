//! One connector's reading side, across all its connections.

use std::sync::Arc;

use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, Step};
use super::failure::Failure;
use super::goal::{PastCommits, Until};
use super::poller::LookTargets;
use super::prompts::Prompts;
use super::snapshots::Snapshots;
use super::stats::SharedStats;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::{Config, SensitiveList};
use crate::evidence::Position;
use crate::evidence::conceal::Concealer;
use crate::evidence::spool::Spools;
use crate::source::replication::SlotLife;
use crate::spool;
use crate::store::Location;

/// How a session is wired to the rest of the host.
pub struct SessionLinks {
    pub batches: flume::Sender<Batch>,
    pub stored: watch::Receiver<Position>,
    /// To read stored commits from. `None` when recording to a file.
    pub store: Option<Location>,
    /// Each valid config that the file has held.
    pub configs: watch::Receiver<Arc<Config>>,
    pub prompts: Prompts,
    pub stats: SharedStats,
    pub stop: CancellationToken,
}

impl SessionLinks {
    /// Beside the store, since a folder for temporary files is often in memory.
    pub fn spools(&self) -> Spools {
        self.store.as_ref().map_or_else(spool::temporary, |store| spool::in_dir(store.folder()))
    }
}

pub struct Assignment {
    pub slot: String,
    pub slot_life: SlotLife,
    pub until: Option<Until>,
    /// Ends the session after this many transactions.
    pub transactions_left: Option<u64>,
}

pub struct Session {
    pub links: SessionLinks,
    pub assignment: Assignment,
    pub targets: LookTargets,
    pub tracker: BoundaryTracker,
    pub snapshots: Snapshots,
    sensitive_list: SensitiveList,
    /// Under the key that the config's file names, whether or not that config is in force.
    pub key_on_file: Option<Concealer>,
    /// Whether the first batch has been sent.
    has_started: bool,
    /// What `Until::Now` came to.
    pub now: Option<PastCommits>,
    /// Whether the stream has been attached to, after which trouble is waited out.
    pub has_streamed: bool,
    /// The server process of the last stream.
    pub sender_pid: Option<i32>,
    /// What tells the server processes of this store's holders from other readers of the slot.
    pub sender_tag: Option<String>,
    /// Doubles whenever the server seems dead, in case it was only busy, until the stream catches up.
    pub silence_factor: u32,
}

impl Session {
    pub fn new(mut links: SessionLinks, assignment: Assignment, tracker: BoundaryTracker) -> Self {
        let running = links.configs.borrow_and_update().clone();
        Self {
            links,
            assignment,
            sensitive_list: SensitiveList::of(&running.path),
            targets: LookTargets {
                running,
                waiting: None,
                followed: tracker.followed_tables().into(),
            },
            key_on_file: None,
            snapshots: Snapshots::default(),
            tracker,
            has_started: false,
            now: None,
            has_streamed: false,
            sender_pid: None,
            sender_tag: None,
            silence_factor: 1,
        }
    }

    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// Call after reading from the stream and before decoding: a commit that follows an edit of the
    /// config is then never decoded without it. Returns whether it was edited.
    pub async fn reread_sensitive_columns(&mut self) -> bool {
        let Some(listed) = self.sensitive_list.poll().await else { return false };
        self.tracker.list_sensitive(listed.columns);
        self.key_on_file = listed.keyed;
        true
    }

    pub fn id(&self) -> &str {
        &self.targets.running.id
    }

    /// Logs a trouble once, and shows it in `status`.
    pub fn note(&self, note: String) {
        let health = &mut self.links.stats.lock().health;
        if health.note.as_ref() != Some(&note) {
            tracing::warn!("{}: {note}", self.id());
            health.note = Some(note);
        }
    }

    /// Makes a changed config the waiting one. Returns whether there was one.
    pub fn take_config_update(&mut self) -> bool {
        let latest = self.links.configs.borrow_and_update().clone();
        let known = self.targets.waiting.as_ref().unwrap_or(&self.targets.running);
        let changed = latest != *known;
        if changed {
            self.targets.waiting = Some(latest);
        }
        changed
    }

    /// Waits for the database, unless the host is stopped first.
    pub async fn or_stop<T>(
        &self,
        work: impl Future<Output = Result<T, crate::pg::Error>>,
    ) -> Result<T, Failure> {
        Ok(self.links.stop.run_until_cancelled(work).await.ok_or(Failure::Stopped)??)
    }

    /// Sends what has gathered to be stored. Never cancel it: the batch would be lost.
    pub async fn flush(&mut self) -> Result<(), Failure> {
        self.flush_with(None).await
    }

    /// As [`Self::flush`], with one more step at the end.
    pub async fn flush_with(&mut self, last: Option<Step>) -> Result<(), Failure> {
        let mut batch = Batch::new();
        if !self.has_started {
            batch.push(Step::Start(Arc::new(self.tracker.boundary().cloned().unwrap_or_default())));
            self.has_started = true;
        }
        batch.extend(self.tracker.take_items().into_iter().map(Step::Item));
        batch.extend(last);
        if !batch.is_empty() {
            self.links.batches.send_async(batch).await.map_err(|_| Failure::Stopped)?;
        }
        Ok(())
    }

    pub async fn flush_and_wait(&mut self) -> Result<(), Failure> {
        let (sender, stored) = oneshot::channel();
        self.flush_with(Some(Step::Confirm(sender))).await?;
        tokio::select! {
            biased;
            stored = stored => stored.map_err(|_| Failure::Stopped),
            // A batch left in the queue by a committer that has gone is never answered.
            () = async { while self.links.stored.changed().await.is_ok() {} } => Err(Failure::Stopped),
        }
    }
}
