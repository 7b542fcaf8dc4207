//! Errors as JSON.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

pub struct Refusal(pub StatusCode, pub String);

/// What is wrong.
#[derive(serde::Serialize, utoipa::ToResponse)]
pub struct Refused {
    error: String,
}

impl Refusal {
    pub fn bad_request(cause: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("{cause:#}"))
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.0, advice, Json(Refused { error: self.1 })).into_response()
    }
}
