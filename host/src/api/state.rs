//! What every handler shares.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;

use super::reply::Refusal;
use crate::witness::Handle;

pub struct Api {
    pub connectors: Vec<Handle>,
    /// Compared as hashes, so that not even the token's length shows in the timing.
    pub token_hash: [u8; 32],
    /// One edit of a config at a time.
    pub editing: tokio::sync::Mutex<()>,
    pub document: utoipa::openapi::OpenApi,
}

pub type Shared = State<Arc<Api>>;

impl Api {
    pub fn connector(&self, id: &str) -> Result<Handle, Refusal> {
        let found = self.connectors.iter().find(|handle| handle.connector.id == id).cloned();
        found.ok_or_else(|| {
            Refusal(
                StatusCode::NOT_FOUND,
                "there is no such connector; /v1/connectors lists them".into(),
            )
        })
    }
}
