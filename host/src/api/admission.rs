//! What every request passes through: its token, its size and its time.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::limits::{ANSWERING_TIME, MAX_TARGET_BYTES};
use super::reply::Refusal;
use super::server::Activity;
use super::state::Shared;
use super::tokens::Power;

/// Any token will do, or the cookie for one. Its power is left in the request.
pub async fn require_token(
    State(api): Shared,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let headers = request.headers();
    let session = api.cookies.session_in(&api.tokens, headers);
    let power = match session.filter(|_| !headers.contains_key(header::AUTHORIZATION)) {
        None => api.tokens.power_in(headers)?,
        Some(session) => {
            session.require_own_page(request.method(), headers)?;
            let power = session.power;
            request.extensions_mut().insert(session);
            power
        }
    };
    if let Some(activity) = request.extensions().get::<Activity>() {
        activity.note_token();
    }
    request.extensions_mut().insert(power);
    Ok(next.run(request).await)
}

/// For every route but those of an action and of the session.
pub async fn require_power(
    Extension(power): Extension<Power>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    power.require(if request.method().is_safe() { Power::Read } else { Power::Everything })?;
    Ok(next.run(request).await)
}

/// For every route but that of an action, which keeps its own time.
pub async fn limit_time(request: Request, next: Next) -> Result<Response, Refusal> {
    tokio::time::timeout(ANSWERING_TIME, next.run(request)).await.map_err(|_| {
        let cause = "there was no answer within the limit of 30 s; narrow the search, or try again";
        Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.into())
    })
}

pub async fn bound(request: Request, next: Next) -> Response {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let answer = if target.len() > MAX_TARGET_BYTES {
        let cause = "the path and query are longer than the limit of 8 KiB";
        Err(Refusal(StatusCode::URI_TOO_LONG, cause.into()))
    } else {
        Ok(next.run(request).await)
    };
    let headers =
        [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, answer).into_response()
}
