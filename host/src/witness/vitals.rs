//! How a running connector is doing, for `status` and the metrics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::boundary::setup::Slot;
use crate::evidence::Position;
use crate::evidence::record::{Class, PluginInForce, Record};
use crate::plugin::Stats;

crate::evidence::words!(
    #[derive(Default)]
    Phase {
        #[default]
        Starting = "starting",
        Streaming = "streaming",
        Stalled = "stalled",
        Reconnecting = "reconnecting",
        Halted = "halted",
        Stopped = "stopped",
    }
);

/// The part that is saved in the store, for `status` in another process.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub phase: Phase,
    /// The trouble in hand.
    pub note: Option<String>,
    /// Why the stream or the verdicts are held up, though the connection is sound.
    pub hindrance: Option<String>,
    /// Why the config file is not valid.
    pub refused_config: Option<String>,
    /// Why a valid config is not in force yet.
    pub waiting_config: Option<String>,
    pub plugins: Vec<PluginCondition>,
    /// Why a plugin's file is not the version running, by name.
    pub plugin_problems: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PluginCondition {
    #[serde(flatten)]
    pub in_force: PluginInForce,
    pub suspended: Option<String>,
}

/// Counts are since the process started.
#[derive(Debug, Default, Clone)]
pub struct Vitals {
    pub condition: Condition,
    /// The store refuses writes.
    pub cannot_store: bool,
    pub wal_end: Position,
    pub retained_wal_bytes: u64,
    pub position: Position,
    pub open_gaps: usize,
    /// For how long unfinished DDL has kept verdicts pending.
    pub unsettled_for: Duration,
    pub transactions: u64,
    pub changes: u64,
    pub gaps: u64,
    pub findings: BTreeMap<(String, Class), u64>,
    pub plugin_stats: Vec<(String, Stats)>,
}

#[derive(Default, Clone)]
pub struct SharedVitals(Arc<Mutex<Vitals>>);

impl SharedVitals {
    pub fn lock(&self) -> MutexGuard<'_, Vitals> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Vitals {
    pub fn see_server(&mut self, wal_end: Position, slot: Option<&Slot>) {
        self.wal_end = wal_end;
        self.retained_wal_bytes = slot.map_or(0, |slot| slot.retained_bytes(wal_end));
    }

    pub fn set_reconnecting(&mut self) {
        self.condition.phase = Phase::Reconnecting;
        self.condition.hindrance = None;
        self.unsettled_for = Duration::ZERO;
    }

    pub fn lag_bytes(&self) -> u64 {
        self.wal_end.bytes_since(self.position)
    }

    pub fn set_waiting_config(&mut self, connector: &str, obstacle: Option<String>) {
        if let Some(why) = obstacle.as_ref().filter(|_| obstacle != self.condition.waiting_config) {
            tracing::warn!("{connector}: {why}");
        }
        self.condition.waiting_config = obstacle;
    }

    pub fn count(&mut self, stored: &Record) {
        match stored {
            Record::Transaction(tx) => {
                (self.transactions, self.changes) = (self.transactions + 1, self.changes + tx.total)
            }
            Record::Gap(gap) => self.gaps += u64::from(gap.to_lsn.is_none()),
            Record::Finding(finding) => {
                *self.findings.entry((finding.plugin.clone(), finding.class)).or_default() += 1
            }
            _ => {}
        }
    }
}
