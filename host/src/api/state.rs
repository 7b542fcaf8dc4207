//! What every handler shares.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use tokio::sync::Semaphore;
use utoipa::openapi::OpenApi;

use super::limits::{Lane, MAX_STREAMS, UnsentBytes};
use super::reply::Refusal;
use super::tokens::Tokens;
use super::waiters::Waiters;
use crate::config::Config;
use crate::query::Evidence;
use crate::witness::Handle;

pub struct Api {
    pub connectors: Vec<Handle>,
    pub tokens: Tokens,
    /// By connector.
    pub waiters: HashMap<String, Waiters>,
    pub streams: Arc<Semaphore>,
    /// One edit of a config at a time.
    pub editing: tokio::sync::Mutex<()>,
    pub document: OpenApi,
    /// Apart from the rest, so that long searches hold up no scrape.
    pub searches: Lane,
    pub old_actions: Lane,
    pub brief_work: Lane,
    pub unsent: UnsentBytes,
}

pub type Shared = State<Arc<Api>>;

impl Api {
    pub fn new(connectors: Vec<Handle>, tokens: Tokens, document: OpenApi) -> Self {
        let waiters = connectors.iter().map(|it| (it.connector.id.clone(), Waiters::start(it)));
        Self {
            waiters: waiters.collect(),
            connectors,
            tokens,
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            editing: Default::default(),
            document,
            searches: Lane::default(),
            old_actions: Lane::default(),
            brief_work: Lane::default(),
            unsent: UnsentBytes::default(),
        }
    }
}

/// With the config, which a search needs to find what is sensitive.
pub fn open_for_search(handle: &Handle) -> anyhow::Result<(Evidence, Arc<Config>)> {
    Ok((Evidence::open(&handle.location)?, handle.configs.borrow().clone()))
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
