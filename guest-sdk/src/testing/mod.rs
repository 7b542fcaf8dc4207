//! Unit tests for plugins, natively and with no database.
//!
//! Build a transaction with [`TransactionBuilder`] and run it through a [`Harness`]. The builders
//! panic on a mistake in the test itself, such as a malformed table name. Limits on fuel, memory,
//! findings and state are not simulated: `pgwitness plugin test` runs the real sandbox.
//!
//! ```
//! use pgwitness_sdk::testing::{Harness, TransactionBuilder, codes, json};
//! use pgwitness_sdk::{Plugin, Report, Result, Transaction};
//!
//! #[derive(serde::Deserialize)]
//! struct NoNegativeStock {}
//!
//! impl Plugin for NoNegativeStock {
//!     fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
//!         for item in tx.inserts("stock") {
//!             if item.get::<i64>("units")? < 0 {
//!                 report.violation("negative_stock", "stock below zero").at(&item);
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! // The bad row hides past the cap, so the transaction is a gap and not a pass.
//! let tx = TransactionBuilder::new()
//!     .insert("stock", json!({"units": 5}))
//!     .repeat(1000)
//!     .insert("stock", json!({"units": -1}));
//! let findings = Harness::<NoNegativeStock>::new("")?.run(&tx)?;
//! assert_eq!(codes(&findings), ["images_truncated"]);
//! # Ok::<(), pgwitness_sdk::Error>(())
//! ```

pub(crate) mod assembled;
mod boundary;
mod builder;
mod cell;
mod harness;
mod mirror;

pub use boundary::Boundary;
pub use builder::TransactionBuilder;
pub use cell::{cut, not_sent, sensitive};
pub use harness::{Harness, codes};
pub use serde_json::json;
