//! The paged lists: transactions, findings and gaps, oldest first.

use axum::Json;
use axum::extract::{Path, Query, State};

use super::reply::{Refusal, Refused, blocking};
use super::state::Shared;
use crate::query::schemas::{Finding, Gap, PageOf, Transaction};
use crate::query::search::Search;
use crate::query::{Evidence, Filter, Page, Paging, StoreError};
use crate::witness::Handle;

type Parameters = Query<Vec<(String, String)>>;

/// Transactions, with their verdicts.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions",
    operation_id = "listTransactions",
    params(Paging, Search),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Transaction>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn transactions(
    State(api): Shared,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Result<Json<Page>, Refusal> {
    search(api.connector(&id)?, parameters, Evidence::transactions).await
}

/// Findings.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/findings",
    operation_id = "listFindings",
    params(Paging, Search),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Finding>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn findings(
    State(api): Shared,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Result<Json<Page>, Refusal> {
    search(api.connector(&id)?, parameters, Evidence::findings).await
}

/// Each gap, in its latest form.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/gaps",
    operation_id = "listGaps",
    params(Paging),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Gap>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn gaps(
    State(api): Shared,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Result<Json<Page>, Refusal> {
    let (handle, mut paging) = (api.connector(&id)?, Paging::default());
    for (name, value) in &parameters.0 {
        if !paging.set(name, value).map_err(Refusal::bad_request)? {
            return Err(Refusal::bad_request("gaps take only `after` and `limit`"));
        }
    }
    blocking(move || Ok(Json(Evidence::open(&handle.location)?.gaps(paging)?))).await
}

async fn search(
    handle: Handle,
    Query(parameters): Parameters,
    read: fn(&Evidence, Filter, Paging) -> anyhow::Result<Page>,
) -> Result<Json<Page>, Refusal> {
    let (mut paging, mut search) = (Paging::default(), Search::default());
    for (name, value) in &parameters {
        if !paging.set(name, value).map_err(Refusal::bad_request)? {
            search.set(name, value).map_err(Refusal::bad_request)?;
        }
    }
    blocking(move || {
        let (evidence, config) =
            (Evidence::open(&handle.location)?, handle.configs.borrow().clone());
        let filter = evidence.filter(search, Some(&config)).map_err(|error| {
            if error.is::<StoreError>() { error.into() } else { Refusal::bad_request(error) }
        })?;
        Ok(Json(read(&evidence, filter, paging)?))
    })
    .await
}
