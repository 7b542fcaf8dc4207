//! The last signed head, as `status`, the API and the sinks give it.

use serde::Serialize;

use crate::evidence::Time;
use crate::evidence::signed::{self, Node, SignedHead, TreeHead};
use crate::store::error::Result;
use crate::store::view::View;

/// Only `checkpoint` and `stamp` are signed. The other fields repeat what is in them.
#[derive(Clone, Serialize, utoipa::ToSchema)]
#[schema(as = SignedHead)]
pub struct ShownHead {
    /// Always `head`.
    r#type: &'static str,
    pub connector: String,
    /// The log's name.
    pub origin: String,
    /// How many records its tree holds.
    pub size: u64,
    #[schema(value_type = String)]
    root: Node,
    #[schema(value_type = String)]
    pub signed_at: Time,
    /// The last record that it covers.
    pub head_n: u64,
    /// The verifier key. Take the one that you trust from elsewhere.
    pub key: String,
    /// The key was removed, and later records are not signed.
    pub is_stopped: bool,
    /// A C2SP tlog-checkpoint note.
    checkpoint: String,
    /// A signed note that dates it.
    pub stamp: String,
}

impl View<'_> {
    /// `None` if the store has never been signed.
    pub fn signed_head(&self) -> Result<Option<ShownHead>> {
        let Some(log) = self.log()? else { return Ok(None) };
        let (said, SignedHead { checkpoint, stamp }) = (log.stamp()?, log.head);
        let TreeHead { origin, size, root } = said.tree;
        Ok(Some(ShownHead {
            r#type: signed::HEAD,
            connector: said.connector,
            origin,
            size,
            root,
            signed_at: said.at,
            head_n: said.last.n,
            key: log.key,
            is_stopped: log.is_stopped,
            checkpoint,
            stamp,
        }))
    }
}
