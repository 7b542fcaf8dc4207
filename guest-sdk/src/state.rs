//! Durable key-value state.
//!
//! It belongs to the connector and the plugin's file stem, commits with the transaction in hand,
//! and outlives restarts and reloads. The writes of a call that fails are dropped. Write only while
//! handling a transaction or a notice, and delete what you no longer need: its size is limited.
//!
//! ```
//! use pgwitness_sdk::state;
//!
//! let seen: u64 = state::load("seen")?.unwrap_or(0);
//! state::save("seen", &(seen + 1))?;
//! assert_eq!(state::get("seen"), Some(b"1".to_vec()));
//! # Ok::<(), pgwitness_sdk::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, host};

/// The bytes under `key`.
pub fn get(key: &str) -> Option<Vec<u8>> {
    host::state::get(key)
}

/// Stores bytes under `key`.
pub fn set(key: &str, value: &[u8]) {
    host::state::set(key, value);
}

/// Removes `key`, if it is there.
pub fn delete(key: &str) {
    host::state::delete(key);
}

/// The keys that start with `prefix`, in byte order.
pub fn keys(prefix: &str) -> Vec<String> {
    host::state::keys(prefix)
}

/// Reads what [`save`] stored.
pub fn load<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    get(key).map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|_| {
        Error::new(format!(
            "the state under `{key}` is not a {}: use a new key when its type changes",
            std::any::type_name::<T>()
        ))
    })
}

/// Stores a value as JSON.
pub fn save<T: Serialize + ?Sized>(key: &str, value: &T) -> Result<()> {
    set(key, &serde_json::to_vec(value)?);
    Ok(())
}
