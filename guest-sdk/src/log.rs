//! Writes to the host's log, which limits the output of each call. Keep row values out.
//!
//! ```
//! pgwitness_sdk::log::warn("no tables are listed, so nothing is checked");
//! ```

use crate::host;

/// Logs a detail for the plugin's author.
pub fn debug(message: impl AsRef<str>) {
    host::log("debug", message.as_ref());
}

/// Logs something routine.
pub fn info(message: impl AsRef<str>) {
    host::log("info", message.as_ref());
}

/// Logs something that the operator should look at.
pub fn warn(message: impl AsRef<str>) {
    host::log("warn", message.as_ref());
}

/// Logs a failure.
pub fn error(message: impl AsRef<str>) {
    host::log("error", message.as_ref());
}
