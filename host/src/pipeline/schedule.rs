//! Shares a slice of records out among the plugins.
//!
//! Each plugin takes the whole slice in one go, which keeps its code and memory in the cache. No
//! plugin can see another, so the findings are the same as if they took turns, or ran side by side.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::evidence::record::Record;
use crate::plugin::{Plugin, THREAD_STACK_BYTES};

const LONGEST_SLICE: usize = 64;
/// A reload, a stop and a commit all wait for the slice in hand.
const SLICE_TIME: Duration = Duration::from_millis(20);
/// Below this, waking other threads would cost a good part of what it saves.
const WORTH_THREADS: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Schedule {
    pace: Pace,
    /// Made when first needed. `Some(None)` if the system gives no threads.
    pool: Option<Option<ThreadPool>>,
}

impl Schedule {
    pub fn slice_len(&self) -> usize {
        self.pace.slice_len
    }

    /// For each record, the findings on it in the order of the plugins.
    pub fn run(&mut self, plugins: &mut [Plugin], records: &[Record]) -> Vec<Vec<Record>> {
        let began = Instant::now();
        let mut findings = vec![Vec::new(); records.len()];
        let is_slow = plugins.len() > 1 && self.pace.time_for(records.len()) >= WORTH_THREADS;
        let pool = is_slow.then(|| self.pool.get_or_insert_with(|| pool(plugins.len())).as_ref());
        match pool.flatten() {
            Some(pool) => side_by_side(pool, plugins, records, &mut findings),
            None => plugins.iter_mut().for_each(|plugin| plugin.handle(records, &mut findings)),
        }
        self.pace.note(records.len(), began.elapsed());
        findings
    }
}

fn pool(plugins: usize) -> Option<ThreadPool> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = ThreadPoolBuilder::new().num_threads(plugins.min(cores));
    builder.thread_name(|_| "plugin".into()).stack_size(THREAD_STACK_BYTES).build().ok()
}

fn side_by_side(
    pool: &ThreadPool,
    plugins: &mut [Plugin],
    records: &[Record],
    findings: &mut [Vec<Record>],
) {
    let alone = |plugin: &mut Plugin| {
        let mut findings = vec![Vec::new(); records.len()];
        plugin.handle(records, &mut findings);
        findings
    };
    let by_plugin: Vec<_> = pool.install(|| plugins.par_iter_mut().map(alone).collect());
    for of_plugin in by_plugin {
        for (all, found) in findings.iter_mut().zip(of_plugin) {
            all.extend(found);
        }
    }
}

/// Sizes the next slice by how long the last took.
struct Pace {
    slice_len: usize,
    per_record: Duration,
    /// In the slice before the last.
    earlier_per_record: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { slice_len: 1, per_record: Duration::ZERO, earlier_per_record: Duration::ZERO }
    }
}

impl Pace {
    /// One slow slice may only mean that the thread had to wait for a core.
    fn time_for(&self, records: usize) -> Duration {
        self.per_record.min(self.earlier_per_record) * records as u32
    }

    fn note(&mut self, records: usize, took: Duration) {
        self.earlier_per_record = self.per_record;
        self.per_record = took / records.max(1) as u32;
        let in_time = SLICE_TIME.as_nanos() / self.per_record.as_nanos().max(1);
        // A few quick records, such as checkpoints, say little of many.
        let proven = self.slice_len.max(2 * records);
        self.slice_len = proven.min(in_time as usize).clamp(1, LONGEST_SLICE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_grow_by_doubling_and_shrink_at_once() {
        let mut pace = Pace::default();
        let mut lengths = Vec::new();
        for _ in 0..8 {
            lengths.push(pace.slice_len);
            pace.note(pace.slice_len, Duration::from_micros(100));
        }
        assert_eq!(lengths, [1, 2, 4, 8, 16, 32, 64, 64]);
        pace.note(64, 64 * Duration::from_millis(25));
        assert_eq!(pace.slice_len, 1);
        for _ in 0..8 {
            pace.note(1, Duration::ZERO);
        }
        assert_eq!(pace.slice_len, 2);
    }
}
