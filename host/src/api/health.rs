//! Whether the host is up, and whether it is at work.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use serde::Serialize;
use utoipa::ToSchema;

use super::reply::{Refusal, Refused};
use super::state::{Shared, Source};
use super::tokens::Power;

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct Readiness {
    ready: bool,
    /// Only for a client whose token may read.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    not_ready: Option<Vec<String>>,
}

/// The process is up.
#[utoipa::path(get, path = "/healthz", security(), responses(
    (status = 200, description = "It is.", body = Health),
))]
pub async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Every connector is streaming and storing, or is another host's and has its store in reach.
#[utoipa::path(get, path = "/readyz", security((), ("token" = [])), responses(
    (status = 200, description = "They are.", body = Readiness),
    (status = 401, response = Refused),
    (status = 503, description = "Some are not.", body = Readiness),
))]
pub async fn readiness(
    State(api): Shared,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Readiness>), Refusal> {
    let may_read = headers.contains_key(header::AUTHORIZATION)
        && api.tokens.power_in(&headers)? >= Power::Read;
    let not_ready = api.connectors.iter().filter(|_| api.source == Source::Host);
    let not_ready = not_ready.filter(|handle| !handle.stats.lock().is_ready());
    let not_ready: Vec<_> = not_ready.map(|handle| handle.connector.id.clone()).collect();
    let ready = not_ready.is_empty();
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Ok((status, Json(Readiness { ready, not_ready: may_read.then_some(not_ready) })))
}
