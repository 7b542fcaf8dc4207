//! What every handler shares.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use sha2::{Digest, Sha256};
use utoipa::openapi::OpenApi;

use super::limits::{Lane, UnsentBytes};
use super::reply::Refusal;
use crate::witness::Handle;

pub struct Api {
    pub connectors: Vec<Handle>,
    /// Compared as hashes, so that not even the token's length shows in the timing.
    pub token_hash: [u8; 32],
    /// One edit of a config at a time.
    pub editing: tokio::sync::Mutex<()>,
    pub document: OpenApi,
    /// Apart from the rest, so that long searches hold up no scrape.
    pub searches: Lane,
    pub brief_work: Lane,
    pub unsent: UnsentBytes,
}

pub type Shared = State<Arc<Api>>;

impl Api {
    pub fn new(connectors: Vec<Handle>, token: &str, document: OpenApi) -> Self {
        Self {
            connectors,
            token_hash: Sha256::digest(token).into(),
            editing: Default::default(),
            document,
            searches: Lane::default(),
            brief_work: Lane::default(),
            unsent: UnsentBytes::default(),
        }
    }
}

/// The connector that the path names.
pub struct Named(pub Handle);

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
#[derive(serde::Deserialize)]
pub struct ConnectorId {
    id: String,
}

impl FromRequestParts<Arc<Api>> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        let named = Path::<ConnectorId>::from_request_parts(parts, api).await.ok();
        let found =
            named.and_then(|it| api.connectors.iter().find(|handle| handle.connector.id == it.id));
        found.cloned().map(Self).ok_or_else(|| {
            let cause = "there is no such connector; /v1/connectors lists them";
            Refusal(StatusCode::NOT_FOUND, cause.into())
        })
    }
}
