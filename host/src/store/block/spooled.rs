//! A block that waits on disk for its commit, since a transaction's are too many to hold at once.

use std::io;
use std::sync::Arc;

use super::body::Body;
use super::index;
use crate::evidence::chain::Hash;
use crate::evidence::spool::Spool;
use crate::store::backend::{Block, Heading};

/// One record's search terms and compressed frame.
#[derive(Debug, Clone)]
pub struct Spooled {
    spool: Arc<dyn Spool>,
    start: u64,
    term_bytes: usize,
    frame_bytes: usize,
}

/// The same, with its place in the chain.
#[derive(Debug, Clone)]
pub struct SpooledBlock {
    pub heading: Heading,
    pub prev: Hash,
    pub content: Spooled,
}

impl Spooled {
    pub fn new(spool: &Arc<dyn Spool>, terms: &[u32], frame: &[u8]) -> io::Result<Self> {
        let mut bytes = index::spelt(terms);
        let term_bytes = bytes.len();
        bytes.extend(frame);
        let start = spool.append(&bytes)?;
        Ok(Self { spool: spool.clone(), start, term_bytes, frame_bytes: frame.len() })
    }
}

impl SpooledBlock {
    pub fn bytes(&self) -> usize {
        self.content.term_bytes + self.content.frame_bytes
    }

    pub fn load(&self) -> io::Result<Block> {
        let (heading, mut terms) = (self.heading, vec![0; self.bytes()]);
        self.content.spool.read(self.content.start, &mut terms)?;
        let frame = terms.split_off(self.content.term_bytes);
        let body = Body { prev: self.prev.0, base: None };
        let body = body.encode(&heading, &[heading.last.hash], &frame);
        Ok(Block { heading, index: index::stored(terms, &heading), body })
    }
}
