//! What one plugin may use: the `[limits]` of its settings file.

use std::time::Duration;

use serde::Deserialize;
use wasmtime::{ResourceLimiter, format_err};

use crate::config::period::Period;
use crate::evidence::transaction::Transaction;

/// A call gets its `timeout` once more for so many changes in a transaction's rest.
const CHANGES_PER_TIMEOUT: u64 = 5000;

/// The defaults admit an interpreter, such as Python's, walking every kept change.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For each call. A unit is about one Wasm instruction.
    pub fuel: u64,
    /// Added for each kept change of the transaction in hand.
    pub fuel_per_change: u64,
    /// For each call: the backstop for time spent in the host, which fuel does not count.
    pub timeout: Period,
    pub memory_mib: u32,
    /// For each call.
    pub findings: u32,
    /// For each call.
    pub log_kib: u32,
    pub state_mib: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 500_000_000,
            fuel_per_change: 5_000_000,
            timeout: Period(Duration::from_secs(5)),
            memory_mib: 256,
            findings: 2000,
            log_kib: 64,
            state_mib: 16,
        }
    }
}

impl Limits {
    /// The fuel and the time.
    pub fn for_call(&self, tx: Option<&Transaction>) -> (u64, Period) {
        let in_rest = tx.and_then(|tx| tx.rest.as_ref()).map_or(0, |rest| rest.kept());
        let kept = tx.map_or(0, |tx| tx.changes().len() as u64) + in_rest;
        let times = u32::try_from(1 + in_rest / CHANGES_PER_TIMEOUT).unwrap_or(u32::MAX);
        let fuel = self.fuel.saturating_add(self.fuel_per_change.saturating_mul(kept));
        (fuel, Period(self.timeout.0.saturating_mul(times)))
    }
}

/// Counts all of an instance's memories and tables against one limit.
pub struct MemoryMeter {
    limit_mib: u32,
    pub used: usize,
}

impl MemoryMeter {
    pub fn new(limit_mib: u32) -> Self {
        Self { limit_mib, used: 0 }
    }

    /// Traps rather than refusing, so that the failure names the limit.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let used = self.used.saturating_add(bytes);
        if used as u64 > u64::from(self.limit_mib) << 20 {
            return Err(format_err!(
                "it passed its memory limit of {} MiB (limits.memory_mib)",
                self.limit_mib
            ));
        }
        self.used = used;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryMeter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    /// Each reserves gigabytes of address space, which all plugins share.
    fn memories(&self) -> usize {
        8
    }
}
