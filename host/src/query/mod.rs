//! How the CLI and the API read a store.

pub mod actions;
pub mod codes;
mod evidence;
pub mod forms;
mod history;
mod listing;
mod pages;
pub mod receipts;
pub mod schemas;
pub mod search;
pub mod summary;
pub mod trend;
pub mod wait;

pub use self::evidence::Evidence;
pub use self::listing::{Reading, Seen};
pub use self::pages::{Page, Paging};
pub use crate::store::filter::Filter;
pub use crate::store::{Entry, Group, Location, ShownHead, StoreError};
