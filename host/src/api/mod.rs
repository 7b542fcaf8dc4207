//! The HTTP interface, of a running host or of stores alone.

mod acknowledgements;
mod actions;
mod admission;
mod connectors;
mod console;
mod cookies;
mod document;
mod health;
mod limits;
mod metrics;
mod pages;
mod receipts;
mod reply;
mod server;
mod session;
mod state;
mod stream;
mod tls;
mod tokens;
mod totals;
mod transaction;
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

use self::cookies::Cookies;
use self::reply::Refusal;
use self::state::Api;
pub use self::state::{Service, Source};
pub use self::tls::TlsFiles;
pub use self::tokens::{Power, Tokens};

/// Starts serving in the background of the current runtime. Returns the console's address.
pub async fn serve(address: &str, tls: Option<TlsFiles>, service: Service) -> Result<String> {
    let identity = tls.map(tls::Identity::load).transpose()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free address such as 127.0.0.1:9464")
    })?;
    let (scheme, place) =
        (if identity.is_some() { "https" } else { "http" }, listener.local_addr()?);
    tracing::info!("listening on {scheme}://{place}");
    let cookies = Cookies::new(place.port(), identity.is_some());
    tokio::spawn(server::serve(listener, router(service, cookies), identity));
    Ok(format!("{scheme}://{place}/console/"))
}

fn router(service: Service, cookies: Cookies) -> Router {
    let (guarded, mut document) = OpenApiRouter::with_openapi(document::outline())
        .routes(routes!(metrics::metrics))
        .routes(routes!(document::openapi))
        .routes(routes!(connectors::list))
        .routes(routes!(connectors::one, connectors::patch))
        .routes(routes!(pages::transactions))
        .routes(routes!(pages::findings))
        .routes(routes!(pages::gaps))
        .routes(routes!(pages::records))
        .routes(routes!(transaction::one))
        .routes(routes!(transaction::changes))
        .routes(routes!(transaction::undo))
        .routes(routes!(receipts::receipt))
        .routes(routes!(receipts::head))
        .routes(routes!(pages::history))
        .routes(routes!(totals::summary))
        .routes(routes!(totals::verdicts))
        .routes(routes!(totals::codes))
        .routes(routes!(stream::stream))
        .routes(routes!(acknowledgements::acknowledge))
        .split_for_parts();
    // These see to their own powers and time.
    let (own, own_paths) = OpenApiRouter::new()
        .routes(routes!(actions::action))
        .routes(routes!(session::get, session::begin, session::end))
        .split_for_parts();
    document.merge(own_paths);
    document::add_common_refusals(&mut document);
    let (open, open_paths) = OpenApiRouter::new()
        .routes(routes!(health::health))
        .routes(routes!(health::readiness))
        .split_for_parts();
    document.merge(open_paths);
    let api = Arc::new(Api::new(service, cookies, document));
    guarded
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .layer(middleware::from_fn(admission::limit_time))
        .layer(middleware::from_fn(admission::require_power))
        .merge(own.method_not_allowed_fallback(no_such_method))
        .layer(middleware::from_fn_with_state(api.clone(), admission::require_token))
        .merge(open.merge(console::routes()).method_not_allowed_fallback(no_such_method))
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
