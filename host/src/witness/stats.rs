//! How a running connector is doing, for `status` and the metrics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::boundary::setup::Slot;
use crate::evidence::record::{Class, Halt, PluginInForce, Record};
use crate::evidence::{Position, Time};
use crate::mirror::Standing;
use crate::plugin::Stats;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    #[default]
    Starting,
    Streaming,
    Stalled,
    Reconnecting,
    Halted,
    Stopped,
}

/// The part that is saved in the store, for `status` in another process.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedHealth {
    pub phase: Phase,
    /// The trouble in hand.
    pub note: Option<String>,
    /// Why the stream or the verdicts are held up, though the connection is sound.
    pub hindrance: Option<String>,
    /// How witnessing is harming the database.
    pub hazards: Option<String>,
    /// Why the store is not safe where it is.
    pub placement: Option<String>,
    /// The error that ended the last run, unless that was a halt.
    pub failure: Option<String>,
    /// Why the config file is not valid.
    pub refused_config: Option<String>,
    /// Why a valid config is not in force yet.
    pub waiting_config: Option<String>,
    /// Which mirrored tables lack a snapshot, and why.
    pub mirror_notes: Vec<String>,
    pub plugins: Vec<PluginHealth>,
    /// Why a plugin's file is not the version running, by name.
    pub plugin_problems: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PluginHealth {
    #[serde(flatten)]
    pub in_force: PluginInForce,
    pub suspended: Option<String>,
}

#[derive(Debug, Default, Clone)]
pub struct LiveStats {
    pub health: SavedHealth,
    /// The store refuses writes or, while standing by, cannot be reached.
    pub cannot_store: bool,
    /// Another host holds the connector, or none does yet.
    pub is_standing_by: bool,
    /// When the look in hand began.
    pub looking_since: Option<Instant>,
    /// When the stream last brought anything.
    pub heard_at: Option<Instant>,
    pub wal_end: Position,
    pub retained_wal_bytes: u64,
    pub position: Position,
    pub open_gaps: usize,
    pub unwatched_tables: Vec<String>,
    pub mirrors: BTreeMap<String, Standing>,
    /// For how long unfinished DDL has kept verdicts pending.
    pub unsettled_for: Duration,
    /// The server's clock at the last look, and when that was.
    pub server_clock: Option<(Time, Instant)>,
    /// What ended it.
    pub halt: Option<Halt>,
    /// Since the process started.
    pub totals: Totals,
    pub plugin_stats: Vec<(String, Stats)>,
}

#[derive(Debug, Default, Clone)]
pub struct Totals {
    pub transactions: u64,
    pub changes: u64,
    pub gaps: u64,
    pub findings: BTreeMap<(String, Class), u64>,
}

#[derive(Default, Clone)]
pub struct SharedStats(Arc<Mutex<LiveStats>>);

impl SharedStats {
    pub fn lock(&self) -> MutexGuard<'_, LiveStats> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LiveStats {
    pub fn see_server(&mut self, wal_end: Position, slot: Option<&Slot>) {
        self.wal_end = wal_end;
        self.retained_wal_bytes = slot.map_or(0, |slot| slot.retained_bytes(wal_end));
    }

    pub fn is_at_work(&self) -> bool {
        self.health.phase == Phase::Streaming && !self.cannot_store
    }

    pub fn is_ready(&self) -> bool {
        self.is_at_work() || self.is_standing_by && !self.cannot_store
    }

    /// Forgets all that was true only of the run that has ended.
    pub fn stand_by(&mut self) {
        let health =
            SavedHealth { refused_config: self.health.refused_config.take(), ..Default::default() };
        let totals = std::mem::take(&mut self.totals);
        *self = Self { is_standing_by: true, health, totals, ..Self::default() };
    }

    pub fn server_time(&self) -> Option<Time> {
        self.server_clock.map(|(time, seen)| time.plus(seen.elapsed()))
    }

    pub fn set_reconnecting(&mut self) {
        self.health.phase = Phase::Reconnecting;
        self.health.hindrance = None;
        self.unsettled_for = Duration::ZERO;
    }

    pub fn lag_bytes(&self) -> u64 {
        self.wal_end.bytes_since(self.position)
    }

    pub fn set_waiting_config(&mut self, connector: &str, obstacle: Option<String>) {
        if let Some(why) = obstacle.as_ref().filter(|_| obstacle != self.health.waiting_config) {
            tracing::warn!("{connector}: {why}");
        }
        self.health.waiting_config = obstacle;
    }
}

impl Totals {
    pub fn count(&mut self, record: &Record) {
        match record {
            Record::Transaction(tx) => {
                self.transactions += 1;
                self.changes += tx.total;
            }
            Record::Gap(gap) => self.gaps += u64::from(gap.to_lsn.is_none()),
            Record::Finding(finding) => {
                *self.findings.entry((finding.plugin.clone(), finding.class)).or_default() += 1
            }
            _ => {}
        }
    }

    pub fn add(&mut self, more: Self) {
        self.transactions += more.transactions;
        self.changes += more.changes;
        self.gaps += more.gaps;
        for (kind, count) in more.findings {
            *self.findings.entry(kind).or_default() += count;
        }
    }
}
