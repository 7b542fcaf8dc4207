//! The paged lists.

use axum::extract::{Query, State};
use axum::response::Response;
use tokio_util::sync::CancellationToken;

use super::reply::{Refusal, Refused};
use super::state::{Api, ConnectorId, Named, Shared, open_for_search};
use crate::config::Config;
use crate::evidence::record::Kind;
use crate::query::schemas::{Finding, Gap, HistoryStep, PageOf, Record, Transaction};
use crate::query::search::{Search, parse_switch};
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
    params(
        ConnectorId,
        Paging,
        Search,
        ("doubtful" = Option<bool>, Query, description = "Also give, with no `changes`, the transactions that could have changed it past the image cap."),
    ),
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
    Query(mut parameters): Parameters,
) -> Result<Response, Refusal> {
    let asked = parameters.extract_if(.., |it| it.0 == "doubtful").last();
    let wants_maybes = asked.map_or(Ok(false), |(name, value)| parse_switch(&name, &value));
    let wants_maybes = wants_maybes.map_err(Refusal::bad_request)?;
    let to_filter = move |evidence: &Evidence, search, config: Option<&Config>| {
        Ok(Filter { wants_maybes, ..evidence.filter_for_row(search, config)? })
    };
    search(&api, handle, Query(parameters), to_filter, Evidence::history).await
}

/// The records that are neither of a transaction nor of its checking: how the boundary and the policies changed.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/records",
    operation_id = "listRecords",
    params(
        ConnectorId,
        Paging,
        Search,
        ("type" = Option<Vec<String>>, Query, description = "`boundary`, `plugins`, `gap`, `halt` or `event`; all unless given."),
    ),
    responses(
        (status = 200, description = "A page.", body = PageOf<Record>),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 414, response = Refused),
    )
)]
pub async fn records(
    State(api): Shared,
    Named(handle): Named,
    Query(mut parameters): Parameters,
) -> Result<Response, Refusal> {
    const KINDS: [Kind; 5] = [Kind::Boundary, Kind::Plugins, Kind::Gap, Kind::Halt, Kind::Event];
    let kind = |(_, word): (_, String)| word.parse().ok().filter(|kind| KINDS.contains(kind));
    let kinds: Option<Vec<_>> = parameters.extract_if(.., |it| it.0 == "type").map(kind).collect();
    let kinds = kinds.ok_or_else(|| {
        Refusal::bad_request("`type` takes boundary, plugins, gap, halt or event")
    })?;
    let any_kind = if kinds.is_empty() { KINDS.into() } else { kinds };
    let to_filter = move |evidence: &Evidence, search, config: Option<&Config>| {
        Ok(Filter { any_kind, ..evidence.filter(search, config)? })
    };
    search(&api, handle, Query(parameters), to_filter, Evidence::records).await
}

async fn search(
    api: &Api,
    handle: Handle,
    Query(parameters): Parameters,
    to_filter: impl FnOnce(&Evidence, Search, Option<&Config>) -> anyhow::Result<Filter>
    + Send
    + 'static,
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
