//! The HTTP interface of a running host.

mod admission;
mod connectors;
mod document;
mod health;
mod limits;
mod metrics;
mod pages;
mod reply;
mod server;
mod state;
mod tls;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware;
use tokio::net::TcpListener;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::admission::TOKEN_VARIABLE;
use self::reply::Refusal;
use self::state::Api;
pub use self::tls::TlsFiles;
use crate::witness::Handle;

const MIN_TOKEN_BYTES: usize = 16;

/// Starts serving in the background of the current runtime.
pub async fn serve(address: &str, tls: Option<TlsFiles>, connectors: Vec<Handle>) -> Result<()> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| token.trim().len() >= MIN_TOKEN_BYTES).with_context(|| {
        format!("--listen needs a bearer token of {MIN_TOKEN_BYTES} or more characters in {TOKEN_VARIABLE}; make one with `openssl rand -hex 32`")
    })?;
    let identity = tls.map(tls::Identity::load).transpose()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free address such as 127.0.0.1:9464")
    })?;
    let scheme = if identity.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    tokio::spawn(server::serve(listener, router(connectors, token.trim()), identity));
    Ok(())
}

fn router(connectors: Vec<Handle>, token: &str) -> Router {
    let (guarded, mut document) = OpenApiRouter::with_openapi(document::outline())
        .routes(routes!(metrics::metrics))
        .routes(routes!(document::openapi))
        .routes(routes!(connectors::list))
        .routes(routes!(connectors::one, connectors::patch))
        .routes(routes!(pages::transactions))
        .routes(routes!(pages::findings))
        .routes(routes!(pages::gaps))
        .split_for_parts();
    document::add_common_refusals(&mut document);
    let (open, open_paths) = OpenApiRouter::new()
        .routes(routes!(health::health))
        .routes(routes!(health::readiness))
        .split_for_parts();
    document.merge(open_paths);
    let api = Arc::new(Api::new(connectors, token, document));
    guarded
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .layer(middleware::from_fn_with_state(api.clone(), admission::require_token))
        .merge(open.method_not_allowed_fallback(no_such_method))
        .layer(middleware::from_fn(admission::bound))
        .layer(DefaultBodyLimit::max(limits::MAX_BODY_BYTES))
        .with_state(api)
}

async fn no_such_route() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them".into())
}

async fn no_such_method() -> Refusal {
    let cause = "this route does not take that method; /openapi.json lists those that it does";
    Refusal(StatusCode::METHOD_NOT_ALLOWED, cause.into())
}
