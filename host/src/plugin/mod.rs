//! Plugins: finding them, compiling them, and running them in a sandbox.
//!
//! Only this module knows wasmtime.

pub mod bundled;
mod cache;
mod caveats;
mod context;
pub mod directory;
mod instance;
mod limits;
mod lookups;
pub mod misnamed;
mod naming;
mod paging;
mod runtime;
mod sandbox;
mod scope;
mod state;
mod v1;
mod wasi;

pub use directory::Spec;
pub use instance::{Fit, Plugin, Start, Stats};
pub use runtime::{Compiled, MAX_COMPONENT_BYTES, Runtime, read_component};
pub use sandbox::Description;
pub use state::{State, StateChange};

/// The stack that a thread needs to call plugins: theirs, and the host's above and below it.
pub const THREAD_STACK_BYTES: usize = 8 << 20;
