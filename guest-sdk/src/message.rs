use serde::de::DeserializeOwned;

use crate::Result;

/// A transactional logical message. Any role can emit one, so treat its content as untrusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub(crate) prefix: String,
    pub(crate) content: Vec<u8>,
    pub(crate) after_seq: u64,
}

impl Message {
    /// The prefix given to `pg_logical_emit_message`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The content, which need not be text.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    /// The content, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.content)?)
    }

    /// How many changes came before it.
    pub fn after_seq(&self) -> u64 {
        self.after_seq
    }
}
