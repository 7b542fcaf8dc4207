//! Room outside memory, for what is too large to hold. The caller supplies it.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

pub trait Spool: Debug + Send + Sync {
    /// Returns where the bytes start.
    fn append(&self, bytes: &[u8]) -> io::Result<u64>;

    fn read(&self, start: u64, into: &mut [u8]) -> io::Result<()>;
}

/// Makes an empty spool, whose room is given back when it is dropped.
pub type Spools = Arc<dyn Fn() -> io::Result<Arc<dyn Spool>> + Send + Sync>;
