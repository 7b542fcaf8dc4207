//! The paged lists: transactions, findings and gaps, oldest first.

use axum::extract::{Query, State};
use axum::response::Response;
use tokio_util::sync::CancellationToken;

use super::reply::{Refusal, Refused};
use super::state::{Api, ConnectorId, Named, Shared};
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
    params(ConnectorId, Paging, Search),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Transaction>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn transactions(
    State(api): Shared,
    Named(handle): Named,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    search(&api, handle, parameters, Evidence::transactions).await
}

/// Findings.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/findings",
    operation_id = "listFindings",
    params(ConnectorId, Paging, Search),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Finding>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn findings(
    State(api): Shared,
    Named(handle): Named,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    search(&api, handle, parameters, Evidence::findings).await
}

/// Each gap, in its latest form.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/gaps",
    operation_id = "listGaps",
    params(ConnectorId, Paging),
    responses(
        (status = 200, description = "A page, oldest first.", body = PageOf<Gap>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn gaps(
    State(api): Shared,
    Named(handle): Named,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    let mut paging = Paging::default();
    for (name, value) in &parameters.0 {
        if !paging.set(name, value).map_err(Refusal::bad_request)? {
            return Err(Refusal::bad_request("gaps take only `after` and `limit`"));
        }
    }
    answer(&api, move |_| Ok(Evidence::open(&handle.location)?.gaps(paging)?)).await
}

async fn search(
    api: &Api,
    handle: Handle,
    Query(parameters): Parameters,
    read: fn(&Evidence, Filter, Paging, CancellationToken) -> anyhow::Result<Page>,
) -> Result<Response, Refusal> {
    let (mut paging, mut search) = (Paging::default(), Search::default());
    for (name, value) in &parameters {
        if !paging.set(name, value).map_err(Refusal::bad_request)? {
            search.set(name, value).map_err(Refusal::bad_request)?;
        }
    }
    answer(api, move |abandoned| {
        let (evidence, config) =
            (Evidence::open(&handle.location)?, handle.configs.borrow().clone());
        let filter = evidence.filter(search, Some(&config)).map_err(|error| {
            if error.is::<StoreError>() { error.into() } else { Refusal::bad_request(error) }
        })?;
        Ok(read(&evidence, filter, paging, abandoned)?)
    })
    .await
}

async fn answer(
    api: &Api,
    read: impl FnOnce(CancellationToken) -> Result<Page, Refusal> + Send + 'static,
) -> Result<Response, Refusal> {
    let unsent = api.unsent.clone();
    api.searches.run(move |abandoned| unsent.answer(read(abandoned)?.into_json())).await
}
