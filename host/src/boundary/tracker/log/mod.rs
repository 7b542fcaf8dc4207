//! Explains what the looks see by what the DDL log says.
//!
//! Each *subject* has a trail: how a look saw it, then how each logged transaction left it. A
//! difference between two looks is excused only if the trails of its subjects run unbroken from one
//! to the other. What the logged commands did is judged apart, at their own commits.
//! `docs/soundness.md` has the argument.

mod effects;
mod lineage;
mod reading;
mod state;
mod trail;
mod transitions;

pub use self::state::LogState;
pub use self::transitions::{Gathered, LogProgress};
