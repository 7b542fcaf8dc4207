//! One transaction: its record, its changes page by page, and the SQL that undoes it.

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;

use super::reply::{Refusal, Refused};
use super::state::{ConnectorId, Named, Shared, open_for_search};
use crate::ops::undo;
use crate::query::schemas::{Changes, Transaction};
use crate::query::search::parse_switch;
use crate::query::{Evidence, Group, Paging};
use crate::witness::Handle;

type Parameters = Query<Vec<(String, String)>>;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Wanted {
    /// A commit LSN, an action id, or a record's number, percent-encoded. `record:41` is always a number.
    pub transaction: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Wanted {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        Ok(Path::from_request_parts(parts, state).await.map_err(Refusal::bad_request)?.0)
    }
}

impl Wanted {
    fn find(&self, handle: &Handle) -> Result<(Evidence, Group), Refusal> {
        let (evidence, config) = open_for_search(handle)?;
        let group = evidence.find(&self.transaction, Some(&config))?.ok_or_else(not_found)?;
        Ok((evidence, group))
    }
}

fn not_found() -> Refusal {
    let cause = "there is no such transaction; the route `transactions` lists them";
    Refusal(StatusCode::NOT_FOUND, cause.into())
}

/// One transaction, with its `findings`, the `gaps` over it, and `more_changes` past the image cap.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions/{transaction}",
    operation_id = "getTransaction",
    params(
        ConnectorId,
        Wanted,
        ("changes" = Option<bool>, Query, description = "With false it has none, for a client that pages through them."),
    ),
    responses(
        (status = 200, description = "It.", body = Transaction),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn one(
    State(api): Shared,
    Named(handle): Named,
    wanted: Wanted,
    Query(parameters): Parameters,
) -> Result<Response, Refusal> {
    let asked = parameters.iter().find(|(name, _)| name == "changes");
    let with_changes = asked.map_or(Ok(true), |(name, value)| parse_switch(name, value));
    let (with_changes, unsent) = (with_changes.map_err(Refusal::bad_request)?, api.unsent.clone());
    let read = move |_| {
        let (evidence, group) = wanted.find(&handle)?;
        let json =
            if with_changes { evidence.one(&group) } else { evidence.without_changes(&group) };
        unsent.answer(json?.into_bytes())
    };
    api.searches.run(read).await
}

/// Every change of a transaction that is kept, past the image cap too.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions/{transaction}/changes",
    operation_id = "listChanges",
    params(
        ConnectorId,
        Wanted,
        ("after" = Option<u64>, Query, description = "The `seq` to begin after."),
        ("limit" = Option<u64>, Query, minimum = 1, maximum = 1000),
    ),
    responses(
        (status = 200, description = "A page.", body = Changes),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn changes(
    State(api): Shared,
    Named(handle): Named,
    wanted: Wanted,
    Query(parameters): Parameters,
) -> Result<Response, Refusal> {
    let (mut paging, unsent) = (Paging::default(), api.unsent.clone());
    for (name, value) in &parameters {
        if !["after", "limit"].contains(&&**name) {
            return Err(Refusal::bad_request("changes take only `after` and `limit`"));
        }
        paging.set(name, value).map_err(Refusal::bad_request)?;
    }
    let read = move |_| {
        let (evidence, group) = wanted.find(&handle)?;
        group.transaction().ok_or_else(not_found)?;
        unsent.answer(evidence.changes(&group, paging)?.into_json())
    };
    api.searches.run(read).await
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Undo {
    /// A script for psql.
    sql: String,
    #[serde(flatten)]
    summary: undo::Summary,
}

/// SQL that puts a transaction's rows back. Nothing is run. It is refused with 409 if that cannot be exact.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/transactions/{transaction}/undo",
    operation_id = "getUndo",
    params(ConnectorId, Wanted, undo::Options),
    responses(
        (status = 200, description = "It.", body = Undo),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 409, response = Refused),
    )
)]
pub async fn undo(
    State(api): Shared,
    Named(handle): Named,
    wanted: Wanted,
    Query(parameters): Parameters,
) -> Result<Response, Refusal> {
    let (options, unsent) =
        (undo_options(&parameters).map_err(Refusal::bad_request)?, api.unsent.clone());
    let write = move |_| {
        let mut script = Vec::new();
        let summary =
            match undo::write_script(&handle.location, &wanted.transaction, options, &mut script) {
                Ok(summary) => summary,
                Err(undo::Error::NotFound(_)) => return Err(not_found()),
                Err(undo::Error::Refused(why)) => {
                    return Err(Refusal(StatusCode::CONFLICT, format!("cannot undo: {why}")));
                }
                Err(undo::Error::Failed(error)) => return Err(Refusal::of_search(error)),
            };
        let sql = String::from_utf8(script).map_err(anyhow::Error::from)?;
        unsent.answer(serde_json::to_vec(&Undo { sql, summary }).map_err(anyhow::Error::from)?)
    };
    api.searches.run(write).await
}

fn undo_options(parameters: &[(String, String)]) -> Result<undo::Options, String> {
    let mut options = undo::Options::default();
    for (name, value) in parameters {
        *match name.as_str() {
            "skip_changed" => &mut options.skip_changed,
            "allow_changed_back" => &mut options.allow_changed_back,
            "reinsert_keyless" => &mut options.reinsert_keyless,
            "ignore_unwatched" => &mut options.ignore_unwatched,
            "dry_run" => &mut options.dry_run,
            _ => return Err(format!("there is no parameter `{name}`; /openapi.json lists them")),
        } = parse_switch(name, value)?;
    }
    Ok(options)
}
