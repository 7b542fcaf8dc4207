//! What every request passes through: its token, its size and its time.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::limits::{ANSWERING_TIME, MAX_TARGET_BYTES};
use super::reply::Refusal;
use super::server::Activity;
use super::state::{Api, Shared};

pub const TOKEN_VARIABLE: &str = "PGWITNESS_API_TOKEN";

pub fn check_token(api: &Api, headers: &HeaderMap) -> Result<(), Refusal> {
    let authorization =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_token =
        |token: &str| bool::from(Sha256::digest(token.trim())[..].ct_eq(&api.token_hash));
    match authorization {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") && is_token(token) => Ok(()),
        _ => Err(Refusal(
            StatusCode::UNAUTHORIZED,
            format!("send the host's {TOKEN_VARIABLE} as `Authorization: Bearer …`"),
        )),
    }
}

pub async fn require_token(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    check_token(&api, request.headers())?;
    if let Some(activity) = request.extensions().get::<Activity>() {
        activity.note_token();
    }
    Ok(next.run(request).await)
}

pub async fn bound(request: Request, next: Next) -> Response {
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let answer = if target.len() > MAX_TARGET_BYTES {
        let cause = "the path and query are longer than the limit of 8 KiB";
        Err(Refusal(StatusCode::URI_TOO_LONG, cause.into()))
    } else {
        tokio::time::timeout(ANSWERING_TIME, next.run(request)).await.map_err(|_| {
            let cause =
                "there was no answer within the limit of 30 s; narrow the search, or try again";
            Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.into())
        })
    };
    let headers =
        [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, answer).into_response()
}
