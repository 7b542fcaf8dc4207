//! The HTTP interface of a running host.

mod acknowledgements;
mod actions;
mod admission;
mod connectors;
mod document;
mod health;
mod limits;
mod metrics;
mod pages;
mod receipts;
mod reply;
mod server;
mod state;
mod stream;
mod tls;
mod tokens;
mod waiters;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware;
use tokio::net::TcpListener;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::reply::Refusal;
use self::state::Api;
pub use self::tls::TlsFiles;
use self::tokens::Tokens;
use crate::witness::Handle;

/// Starts serving in the background of the current runtime.
pub async fn serve(address: &str, tls: Option<TlsFiles>, connectors: Vec<Handle>) -> Result<()> {
    let tokens = Tokens::from_environment()?;
    let identity = tls.map(tls::Identity::load).transpose()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free address such as 127.0.0.1:9464")
    })?;
    let scheme = if identity.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{}", listener.local_addr()?);
    tokio::spawn(server::serve(listener, router(connectors, tokens), identity));
    Ok(())
}

fn router(connectors: Vec<Handle>, tokens: Tokens) -> Router {
    let (guarded, mut document) = OpenApiRouter::with_openapi(document::outline())
        .routes(routes!(metrics::metrics))
        .routes(routes!(document::openapi))
        .routes(routes!(connectors::list))
        .routes(routes!(connectors::one, connectors::patch))
        .routes(routes!(pages::transactions))
        .routes(routes!(pages::findings))
        .routes(routes!(pages::gaps))
        .routes(routes!(pages::transaction))
        .routes(routes!(receipts::receipt))
        .routes(routes!(receipts::head))
        .routes(routes!(pages::history))
        .routes(routes!(pages::summary))
        .routes(routes!(stream::stream))
        .routes(routes!(acknowledgements::acknowledge))
        .split_for_parts();
    let (actions, actions_path) =
        OpenApiRouter::new().routes(routes!(actions::action)).split_for_parts();
    document.merge(actions_path);
    document::add_common_refusals(&mut document);
    let (open, open_paths) = OpenApiRouter::new()
        .routes(routes!(health::health))
        .routes(routes!(health::readiness))
        .split_for_parts();
    document.merge(open_paths);
    let api = Arc::new(Api::new(connectors, tokens, document));
    guarded
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .layer(middleware::from_fn(admission::limit_time))
        .layer(middleware::from_fn(admission::require_power))
        .merge(actions.method_not_allowed_fallback(no_such_method))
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
