//! Write a pgwitness plugin in Rust, and test it with plain `cargo test`.
//!
//! A plugin is its settings, as a serde type, with an implementation of [`Plugin`]:
//!
//! ```
//! use pgwitness_sdk::testing::{Harness, TransactionBuilder, json};
//! use pgwitness_sdk::{Decimal, Plugin, Report, Result, Transaction};
//!
//! #[derive(serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct NoBigRefunds {
//!     limit: Decimal,
//! }
//!
//! impl Plugin for NoBigRefunds {
//!     fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
//!         for refund in tx.inserts("public.refunds") {
//!             let amount: Decimal = refund.get("amount")?;
//!             if amount > self.limit {
//!                 report.violation("refund_too_large", format!("refund of {amount}")).at(&refund);
//!             }
//!         }
//!         Ok(())
//!     }
//! }
//!
//! pgwitness_sdk::export!(NoBigRefunds);
//!
//! let tx = TransactionBuilder::new().insert("refunds", json!({"id": 1, "amount": "500.01"}));
//! let findings = Harness::<NoBigRefunds>::new("limit = 500")?.run(&tx)?;
//! assert_eq!(findings[0].message(), "refund of 500.01");
//! # Ok::<(), pgwitness_sdk::Error>(())
//! ```
//!
//! Everything about a [`Transaction`] is fetched from the host on first use. Counts and changed
//! columns are exact. Row images are kept only up to a cap, and when a plugin asks for some that
//! were cut and reports no violation, the host records a gap: ask only for what you need.
//!
//! A host that keeps all changes can hand over millions. Iterating over them takes constant memory;
//! [`Row::get`] says which ways of reading a value do not. [`Transaction::lookup`] reads rows that
//! the transaction did not change.
#![deny(missing_docs)]

pub mod boundary;
pub mod log;
pub mod state;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

mod action;
mod cache;
mod change;
mod changed_table;
mod changes;
mod decimal;
mod error;
#[cfg_attr(target_arch = "wasm32", path = "host/component.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "host/simulated.rs")]
mod host;
mod instance;
mod lookup;
mod lookup_key;
mod message;
mod names;
mod notice;
mod operation;
mod packed;
mod pager;
mod plugin;
mod report;
mod row;
mod settings;
#[cfg_attr(target_arch = "wasm32", allow(dead_code, reason = "the host resolves names there"))]
mod sql_name;
mod table;
mod timestamp;
mod transaction;
mod value;

pub use action::{Action, Attribution};
pub use change::Change;
pub use changed_table::ChangedTable;
pub use changes::Changes;
pub use decimal::Decimal;
pub use error::{Error, Result};
pub use lookup::MirroredRow;
pub use lookup_key::LookupKey;
pub use message::Message;
pub use names::{ColumnName, MirroredTable, TableFilter, TableName};
pub use notice::{Notice, NoticeKind};
pub use operation::{Counts, Operation};
pub use plugin::{Interest, Plugin};
pub use report::{Class, Finding, Report, Severity};
pub use row::{Key, Row};
pub use serde_json;
pub use table::{Column, Table};
pub use timestamp::Timestamp;
pub use transaction::Transaction;
pub use value::{FromValue, Json, Value};

/// What [`export!`] expands to. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::host::{Package, bindings};

    /// Checks the type, and marks it as used, in builds that export nothing.
    pub const fn assert_plugin<P: crate::Plugin>() {}
}

/// Makes a [`Plugin`] the crate's WebAssembly export, under the package's name and version.
///
/// Use it once, in a crate whose `crate-type` is `cdylib`. It exports nothing in a native build.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        const _: () = $crate::__private::assert_plugin::<$plugin>();

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::__private::bindings as pgwitness_bindings;

            struct PgwitnessPackage;

            impl $crate::__private::Package for PgwitnessPackage {
                type Plugin = $plugin;
                const NAME: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            }

    pgwitness_bindings::export_world!(PgwitnessPackage with_types_in pgwitness_bindings);
        };
    };
}
