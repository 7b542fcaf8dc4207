//! The HTTP interface of a running host.

mod connectors;
mod metrics;
mod pages;
mod reply;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use self::reply::Refusal;
use crate::witness::host::Handle;
use crate::witness::vitals::Phase;

const TOKEN_VARIABLE: &str = "PGWITNESS_API_TOKEN";
const MIN_TOKEN_BYTES: usize = 16;
const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_TARGET_BYTES: usize = 8 << 10;

struct Api {
    connectors: Vec<Handle>,
    /// Compared as hashes, so that not even the token's length shows in the timing.
    token_hash: [u8; 32],
    /// One edit of a config at a time.
    editing: tokio::sync::Mutex<()>,
}

type Shared = State<Arc<Api>>;

/// Starts serving in the background of the current runtime.
pub async fn serve(address: &str, connectors: Vec<Handle>) -> Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| token.trim().len() >= MIN_TOKEN_BYTES).with_context(|| {
        format!("--listen needs a bearer token of {MIN_TOKEN_BYTES} or more characters in {TOKEN_VARIABLE}; make one with `openssl rand -hex 32`")
    })?;
    let api = Arc::new(Api {
        connectors,
        token_hash: Sha256::digest(token.trim()).into(),
        editing: Default::default(),
    });
    let router = Router::new()
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics::scrape))
        .route(
            "/openapi.json",
            get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))),
        )
        .route("/v1/connectors", get(connectors::list))
        .route("/v1/connectors/{id}", get(connectors::one).patch(connectors::patch))
        .route("/v1/connectors/{id}/transactions", get(pages::transactions))
        .route("/v1/connectors/{id}/findings", get(pages::findings))
        .route("/v1/connectors/{id}/gaps", get(pages::gaps))
        .fallback(async || {
            Refusal(
                StatusCode::NOT_FOUND,
                "there is no such route; /openapi.json lists them".into(),
            )
        })
        .layer(middleware::from_fn_with_state(api.clone(), admit))
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(api);
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free address such as 127.0.0.1:9464")
    })?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(())
}

async fn admit(State(api): Shared, request: Request, next: Next) -> Response {
    let authorization = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_token =
        |token: &str| bool::from(Sha256::digest(token.trim())[..].ct_eq(&api.token_hash));
    if !authorization
        .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && is_token(token))
    {
        let refusal = Refusal(
            StatusCode::UNAUTHORIZED,
            format!("send the host's {TOKEN_VARIABLE} as `Authorization: Bearer …`"),
        );
        return ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    if request.uri().path_and_query().is_some_and(|target| target.as_str().len() > MAX_TARGET_BYTES)
    {
        return Refusal(
            StatusCode::URI_TOO_LONG,
            "the path and query are longer than the limit of 8 KiB".into(),
        )
        .into_response();
    }
    (
        [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")],
        next.run(request).await,
    )
        .into_response()
}

/// Ready while every connector is streaming and storing.
async fn readiness(State(api): Shared) -> impl IntoResponse {
    let is_ready = |handle: &Handle| {
        let vitals = handle.vitals.lock();
        vitals.condition.phase == Phase::Streaming && !vitals.cannot_store
    };
    let not_ready: Vec<_> = api
        .connectors
        .iter()
        .filter(|handle| !is_ready(handle))
        .map(|handle| &handle.connector.id)
        .collect();
    let status =
        if not_ready.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({"ready": not_ready.is_empty(), "not_ready": not_ready})))
}

impl Api {
    fn connector(&self, id: &str) -> Result<Handle, Refusal> {
        let found = self.connectors.iter().find(|handle| handle.connector.id == id).cloned();
        found.ok_or_else(|| {
            Refusal(
                StatusCode::NOT_FOUND,
                "there is no such connector; /v1/connectors lists them".into(),
            )
        })
    }
}
