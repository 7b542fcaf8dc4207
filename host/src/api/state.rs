//! What every handler shares.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use tokio::sync::Semaphore;
use utoipa::openapi::OpenApi;

use super::cookies::Cookies;
use super::limits::{Lane, MAX_STREAMS, UnsentBytes};
use super::reply::Refusal;
use super::tokens::Tokens;
use super::waiters::Waiters;
use crate::config::Config;
use crate::evidence::Time;
use crate::query::Evidence;
use crate::witness::Handle;

/// What is being served.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The connectors that run in this process.
    Host,
    /// Their stores, with or without a host elsewhere.
    Stores,
    /// A recording or a backup, which cannot be changed.
    File,
}

pub struct Api {
    pub source: Source,
    pub connectors: Vec<Handle>,
    pub started_at: Time,
    pub tokens: Tokens,
    pub cookies: Cookies,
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

pub struct Service {
    pub source: Source,
    pub connectors: Vec<Handle>,
    pub tokens: Tokens,
}

pub type Shared = State<Arc<Api>>;

impl Api {
    pub fn new(service: Service, cookies: Cookies, document: OpenApi) -> Self {
        let Service { source, connectors, tokens } = service;
        let waiters =
            connectors.iter().map(|it| (it.connector.id.clone(), Waiters::start(it, source)));
        Self {
            waiters: waiters.collect(),
            connectors,
            tokens,
            source,
            started_at: Time::now(),
            cookies,
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            editing: Default::default(),
            document,
            searches: Lane::default(),
            old_actions: Lane::default(),
            brief_work: Lane::default(),
            unsent: UnsentBytes::default(),
        }
    }

    /// `what` completes "only a running host".
    pub fn require_host(&self, what: &str) -> Result<(), Refusal> {
        if self.source == Source::Host {
            return Ok(());
        }
        let cause = format!("only a running host {what}; ask `pgwitness run --listen`");
        Err(Refusal(StatusCode::CONFLICT, cause))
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
