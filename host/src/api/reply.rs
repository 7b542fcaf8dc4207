//! Errors as JSON, and the reading of a body, which can give one.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::query::StoreError;

pub struct Refusal(pub StatusCode, pub String);

/// What is wrong.
#[derive(serde::Serialize, utoipa::ToResponse)]
pub struct Refused {
    error: String,
}

impl Refusal {
    /// For an error that is the client's unless the store gave it.
    pub fn of_search(error: anyhow::Error) -> Self {
        if error.is::<StoreError>() { error.into() } else { Self::bad_request(error) }
    }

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

pub fn object_in<T: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<T, Refusal> {
    let body = body.map_err(|rejection| {
        Refusal(rejection.status(), "the body is cut off, or over the limit of 256 KiB".into())
    })?;
    // Through a map, because serde would also read an array as the fields in order.
    let fields = serde_json::from_slice(&body);
    fields.and_then(|it| serde_json::from_value(Value::Object(it))).map_err(Refusal::bad_request)
}
