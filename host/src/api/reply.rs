//! Errors as JSON, and store work kept off the thread that serves.

use axum::Json;
use axum::http::StatusCode;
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
        (self.0, Json(Refused { error: self.1 })).into_response()
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?
}
