//! The HTTP interface of a running host.

mod connectors;
mod document;
mod health;
mod metrics;
mod pages;
mod reply;
mod state;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::reply::Refusal;
use self::state::{Api, Shared};
use crate::witness::Handle;

const TOKEN_VARIABLE: &str = "PGWITNESS_API_TOKEN";
const MIN_TOKEN_BYTES: usize = 16;
const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_TARGET_BYTES: usize = 8 << 10;

/// Starts serving in the background of the current runtime.
pub async fn serve(address: &str, connectors: Vec<Handle>) -> Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| token.trim().len() >= MIN_TOKEN_BYTES).with_context(|| {
        format!("--listen needs a bearer token of {MIN_TOKEN_BYTES} or more characters in {TOKEN_VARIABLE}; make one with `openssl rand -hex 32`")
    })?;
    let (guarded, mut document) = OpenApiRouter::with_openapi(document::outline())
        .routes(routes!(health::readiness))
        .routes(routes!(metrics::metrics))
        .routes(routes!(document::openapi))
        .routes(routes!(connectors::list))
        .routes(routes!(connectors::one, connectors::patch))
        .routes(routes!(pages::transactions))
        .routes(routes!(pages::findings))
        .routes(routes!(pages::gaps))
        .split_for_parts();
    document::require_token(&mut document);
    let (open, open_paths) = OpenApiRouter::new().routes(routes!(health::health)).split_for_parts();
    document.merge(open_paths);
    let token_hash = Sha256::digest(token.trim()).into();
    let api = Arc::new(Api { connectors, token_hash, editing: Default::default(), document });
    let router = guarded
        .fallback(async || {
            Refusal(
                StatusCode::NOT_FOUND,
                "there is no such route; /openapi.json lists them".into(),
            )
        })
        .layer(middleware::from_fn_with_state(api.clone(), admit))
        .merge(open)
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
