//! What is counted over a whole store.

use axum::Json;
use axum::extract::{Query, State};
use axum::response::Response;

use super::reply::{Refusal, Refused};
use super::state::{ConnectorId, Named, Shared, open_for_search};
use crate::query::Evidence;
use crate::query::codes::Codes;
use crate::query::search::{Search, parse_time};
use crate::query::summary::Summary;
use crate::query::trend::Trend;

type Parameters = Query<Vec<(String, String)>>;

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

/// Verdicts over time, in about 60 steps at most.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/verdicts",
    operation_id = "getVerdicts",
    params(
        ConnectorId,
        ("since" = Option<String>, Query, description = "A time, or an age such as 24h. Without it, from the first transaction to the last."),
    ),
    responses(
        (status = 200, description = "They.", body = Trend),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn verdicts(
    State(api): Shared,
    Named(handle): Named,
    Query(parameters): Parameters,
) -> Result<Json<Trend>, Refusal> {
    let since = match &parameters[..] {
        [] => None,
        [(name, value)] if name == "since" => {
            Some(parse_time(value).map_err(Refusal::bad_request)?)
        }
        _ => return Err(Refusal::bad_request("verdicts take only `since`")),
    };
    let read = move |abandoned| Ok(Evidence::open(&handle.location)?.trend(since, &abandoned)?);
    api.searches.run(read).await.map(Json)
}

/// How many findings and gaps there are of each plugin and code, and how many are open.
#[utoipa::path(get, path = "/v1/connectors/{id}/codes", operation_id = "listCodes", params(ConnectorId), responses(
    (status = 200, description = "All of them.", body = Codes),
    (status = 404, response = Refused),
))]
pub async fn codes(State(api): Shared, Named(handle): Named) -> Result<Json<Codes>, Refusal> {
    let read = move |abandoned| Ok(Evidence::open(&handle.location)?.codes(&abandoned)?);
    api.searches.run(read).await.map(Json)
}
