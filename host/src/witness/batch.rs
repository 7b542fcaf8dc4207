//! What a session hands over to be kept.

use std::sync::Arc;

use crate::boundary::progress::{Knowledge, Progress};
use crate::config::Config;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::Record;
use crate::postgres::LedgerRow;

/// Few, since each can hold a transaction's worth of images.
pub const QUEUE_LENGTH: usize = 2;

/// Records, and the state that they lead to.
///
/// Whatever changes more than the position comes at a batch's end, so a keeper that is slow can
/// commit after any of the transactions that lead it.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub progress: Progress,
    pub knowledge: Option<Knowledge>,
    /// The boundary for plugins to start with. In the first batch only.
    pub start: Option<Arc<Boundary>>,
    pub config: Option<Arc<Config>>,
    /// The transactions among `records` that are evidence of an action.
    pub accounted_xids: Vec<u64>,
    pub forget_xids_below: Option<u64>,
    /// Actions to report as missing, unless they are accounted for.
    pub ledger_rows: Vec<LedgerRow>,
    /// Told once the batch is durable.
    pub stored: Option<tokio::sync::oneshot::Sender<()>>,
}
