//! What the commands do, apart from reading their flags and printing.

pub mod acknowledge;
pub mod admin;
mod backtest;
pub mod backup;
pub mod check;
pub mod connector;
pub mod demo;
pub mod download;
pub mod init;
pub mod keygen;
pub mod plugin_state;
pub mod project;
pub mod prune;
pub mod rebaseline;
pub mod record;
pub mod saved_heads;
pub mod serve;
pub mod silence;
#[cfg(feature = "stage-benchmark")]
pub mod stages;
pub mod status;
pub mod store_copy;
pub mod trim;
pub mod undo;
pub mod uninstall;
pub mod verify;
pub mod wait;
pub mod wrapped;
pub mod writing;
