//! Signing in and out, for the console.

use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Serialize;

use super::cookies::Session;
use super::reply::Refusal;
use super::state::{Api, Shared, Source};
use super::tokens::Power;
use crate::evidence::Time;

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = Session)]
pub struct Standing {
    /// Whether it may acknowledge.
    may_write: bool,
    /// For the header `X-CSRF-Token`; null for a bearer token, which needs none.
    #[schema(required)]
    csrf: Option<String>,
    /// `host`; `stores`, which a host elsewhere may be writing; or `file`.
    #[schema(value_type = String)]
    source: Source,
    /// Of the server. One that is started again may have replayed its file otherwise.
    #[schema(value_type = String)]
    started_at: Time,
    connectors: Vec<String>,
}

fn standing(api: &Api, power: Power, session: Option<Session>) -> Json<Standing> {
    Json(Standing {
        may_write: power == Power::Everything && api.source != Source::File,
        csrf: session.map(|session| session.csrf),
        source: api.source,
        started_at: api.started_at,
        connectors: api.connectors.iter().map(|it| it.connector.id.clone()).collect(),
    })
}

/// What the caller may do, and what is being served.
#[utoipa::path(get, path = "/v1/session", operation_id = "getSession", responses(
    (status = 200, description = "It.", body = Standing),
))]
pub async fn get(
    State(api): Shared,
    Extension(power): Extension<Power>,
    session: Option<Extension<Session>>,
) -> Result<Json<Standing>, Refusal> {
    power.require(Power::Read)?;
    Ok(standing(&api, power, session.map(|it| it.0)))
}

/// Exchanges a bearer token that may read for a cookie, which lasts 12 hours.
#[utoipa::path(post, path = "/v1/session", operation_id = "signIn", responses(
    (status = 200, description = "The cookie is set.", body = Standing),
))]
pub async fn begin(State(api): Shared, headers: HeaderMap) -> Result<impl IntoResponse, Refusal> {
    // Not by a cookie, which could then renew itself for ever.
    let power = api.tokens.power_in(&headers)?;
    power.require(Power::Read)?;
    let (session, cookie) = api.cookies.begin(&api.tokens, power, &headers)?;
    Ok(([(header::SET_COOKIE, cookie)], standing(&api, power, Some(session))))
}

/// Ends the cookie's session.
#[utoipa::path(delete, path = "/v1/session", operation_id = "signOut", responses(
    (status = 200, description = "The cookie is removed.", body = Object),
))]
pub async fn end(
    State(api): Shared,
    Extension(power): Extension<Power>,
    session: Option<Extension<Session>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    power.require(Power::Read)?;
    let cookie = api.cookies.end(session.as_deref(), &headers);
    Ok(([(header::SET_COOKIE, cookie)], Json(serde_json::json!({}))))
}
