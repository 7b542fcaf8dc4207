//! How the CLI and the API read a store.

mod evidence;
mod pages;
pub mod schemas;
pub mod search;

pub use self::evidence::{Evidence, Seen};
pub use self::pages::{Page, Paging};
pub use crate::store::filter::Filter;
pub use crate::store::{Group, Location, StoreError};
