//! What is read from a store: the paged lists, one transaction, and the summary.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use tokio_util::sync::CancellationToken;

use super::reply::{Refusal, Refused};
use super::state::{Api, ConnectorId, Named, Shared, open_for_search};
use crate::config::Config;
use crate::query::schemas::{Finding, Gap, HistoryStep, PageOf, Transaction};
use crate::query::search::Search;
use crate::query::summary::Summary;
use crate::query::{Evidence, Filter, Page, Paging};
use crate::witness::Handle;

type Parameters = Query<Vec<(String, String)>>;

/// Transactions, with their verdicts.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions",
    operation_id = "listTransactions",
    params(ConnectorId, Paging, Search),
    responses(
        (status = 200, description = "A page.", body = PageOf<Transaction>),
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
    search(&api, handle, parameters, Evidence::filter, Evidence::transactions).await
}

/// Findings. With `open`, the gaps that are not acknowledged are among them, as records.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/findings",
    operation_id = "listFindings",
    params(ConnectorId, Paging, Search),
    responses(
        (status = 200, description = "A page.", body = PageOf<Finding>),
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
    search(&api, handle, parameters, Evidence::filter, Evidence::findings).await
}

/// Each gap, in its latest form.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/gaps",
    operation_id = "listGaps",
    params(ConnectorId, Paging),
    responses(
        (status = 200, description = "A page.", body = PageOf<Gap>),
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
            return Err(Refusal::bad_request("gaps take only `after`, `limit` and `newest_first`"));
        }
    }
    answer(&api, move |_| Ok(Evidence::open(&handle.location)?.gaps(paging)?)).await
}

/// One row over time. It needs `table`, and `key` for each column of the primary key.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/history",
    operation_id = "listHistory",
    params(ConnectorId, Paging, Search),
    responses(
        (status = 200, description = "A page.", body = PageOf<HistoryStep>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn history(
    State(api): Shared,
    Named(handle): Named,
    parameters: Parameters,
) -> Result<Response, Refusal> {
    search(&api, handle, parameters, Evidence::filter_for_row, Evidence::history).await
}

/// One transaction, with its `findings`, the `gaps` over it, and `more_changes` past the image cap.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions/{transaction}",
    operation_id = "getTransaction",
    params(
        ConnectorId,
        ("transaction" = String, Path, description = "A commit LSN, an action id or a record's number, percent-encoded."),
    ),
    responses(
        (status = 200, description = "It.", body = Transaction),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn transaction(
    State(api): Shared,
    Named(handle): Named,
    path: Result<Path<(String, String)>, PathRejection>,
) -> Result<Response, Refusal> {
    let (Path((_, wanted)), unsent) = (path.map_err(Refusal::bad_request)?, api.unsent.clone());
    let read = move |_| {
        let (evidence, config) = open_for_search(&handle)?;
        let group = evidence.find(&wanted, Some(&config))?.ok_or_else(|| {
            let cause = "there is no such transaction; the route `transactions` lists them";
            Refusal(StatusCode::NOT_FOUND, cause.into())
        })?;
        unsent.answer(evidence.one(&group)?.into_bytes())
    };
    api.searches.run(read).await
}

/// Totals by agent, table and code.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/summary",
    operation_id = "getSummary",
    params(ConnectorId, Search),
    responses(
        (status = 200, description = "They.", body = Summary),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn summary(
    State(api): Shared,
    Named(handle): Named,
    Query(parameters): Parameters,
) -> Result<Response, Refusal> {
    let (search, unsent) =
        (Search::of(&parameters).map_err(Refusal::bad_request)?, api.unsent.clone());
    let read = move |abandoned| {
        let (evidence, config) = open_for_search(&handle)?;
        let filter = evidence.filter(search, Some(&config)).map_err(Refusal::of_search)?;
        let summary = evidence.summary(&filter, &abandoned)?;
        unsent.answer(serde_json::to_vec(&summary).map_err(anyhow::Error::from)?)
    };
    api.searches.run(read).await
}

async fn search(
    api: &Api,
    handle: Handle,
    Query(parameters): Parameters,
    to_filter: fn(&Evidence, Search, Option<&Config>) -> anyhow::Result<Filter>,
    read: fn(&Evidence, Filter, Paging, CancellationToken) -> anyhow::Result<Page>,
) -> Result<Response, Refusal> {
    let (mut paging, mut search) = (Paging::default(), Search::default());
    for (name, value) in &parameters {
        if !paging.set(name, value).map_err(Refusal::bad_request)? {
            search.set(name, value).map_err(Refusal::bad_request)?;
        }
    }
    answer(api, move |abandoned| {
        let (evidence, config) = open_for_search(&handle)?;
        let filter = to_filter(&evidence, search, Some(&config)).map_err(Refusal::of_search)?;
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
