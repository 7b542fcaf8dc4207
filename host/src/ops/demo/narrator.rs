//! Who the demo's story is told to.

use std::sync::Arc;

use anyhow::Result;

use super::story::Scene;
use crate::evidence::record::{Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::Verdict;
use crate::witness::Handle;

#[async_trait::async_trait(?Send)]
pub trait Narrator {
    fn say(&mut self, text: &str) -> Result<()>;

    fn scene(&mut self, scene: &Scene, judged: Judged<'_>) -> Result<()>;

    /// After the last scene. Returns whether it serves the console, for which the demo is to go on.
    async fn open_console(&mut self, handle: Handle, is_live: bool) -> Result<bool>;
}

/// A scene's transaction, and what became of it.
pub struct Judged<'a> {
    pub tx: &'a Transaction,
    pub verdict: Verdict,
    pub findings: Vec<&'a Record>,
    pub gaps: &'a [Arc<Gap>],
}
