//! Marks findings and gaps as handled.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use super::reply::{Refusal, Refused, object_in};
use super::state::{ConnectorId, Named, Shared, Source, open_for_search};
use crate::ops::acknowledge::{Choice, Draft, Outcome};
use crate::query::search::Search;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAcknowledgement {
    by: String,
    note: String,
    /// Record numbers. Without them, it is all that are open and fit the query's filters.
    records: Option<Vec<u64>>,
    /// Needed if there are neither numbers nor filters.
    #[serde(default)]
    all: bool,
}

/// Marks findings and gaps as handled. Their verdicts stay as they are.
#[utoipa::path(
    post,
    path = "/v1/connectors/{id}/acknowledgements",
    operation_id = "acknowledge",
    params(ConnectorId, Search),
    request_body = NewAcknowledgement,
    responses(
        (status = 200, description = "It is in the chain.", body = Outcome),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 413, response = Refused),
    )
)]
pub async fn acknowledge(
    State(api): Shared,
    Named(handle): Named,
    Query(parameters): Query<Vec<(String, String)>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Outcome>, Refusal> {
    if api.source == Source::File {
        let cause = "a file is being served, and nothing can be added to it";
        return Err(Refusal(StatusCode::CONFLICT, cause.into()));
    }
    let NewAcknowledgement { by, note, records, all } = object_in(body)?;
    let search = Search::of(&parameters).map_err(Refusal::bad_request)?;
    let choice = match records {
        Some(records) if !all && !search.narrows() => Choice::Records(records),
        None if all || search.narrows() => Choice::Fitting(search.into()),
        _ => {
            return Err(Refusal::bad_request(
                "give one of `records`, filters in the query, or `all`",
            ));
        }
    };
    let work = move |_| {
        let (evidence, config) = open_for_search(&handle)?;
        let draft = Draft::new(&evidence, choice, (by, note), Some(&config));
        Ok(draft.map_err(Refusal::of_search)?.record(&handle.location, Some(&config))?)
    };
    api.searches.run(work).await.map(Json)
}
