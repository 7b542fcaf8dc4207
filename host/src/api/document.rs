//! The OpenAPI document. Its paths come from the handlers, as they are routed.

use axum::Json;
use axum::extract::State;
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{OpenApi, Ref, RefOr};

use super::reply::Refused;
use super::state::Shared;
use crate::query::schemas::{Finding, HistoryStep, Record, Transaction};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "pgwitness",
        version = "1",
        description = "Objects can gain fields, and codes, classes and states can gain values."
    ),
    security(("token" = [])),
    components(schemas(Transaction, Finding, HistoryStep, Record), responses(Refused))
)]
struct Outline;

/// All but the paths.
pub fn outline() -> OpenApi {
    let mut document = Outline::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

/// Notes that each of its operations can be refused for want of the right token, or of time or room.
pub fn add_common_refusals(document: &mut OpenApi) {
    let paths = document.paths.paths.values_mut();
    for operation in paths
        .flat_map(|path| [&mut path.get, &mut path.patch, &mut path.post, &mut path.delete])
        .flatten()
    {
        for status in ["401", "403", "503"] {
            let refused = RefOr::Ref(Ref::from_response_name("Refused"));
            operation.responses.responses.insert(status.into(), refused);
        }
    }
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", responses(
    (status = 200, description = "It.", body = Object),
))]
pub async fn openapi(State(api): Shared) -> Json<OpenApi> {
    Json(api.document.clone())
}
