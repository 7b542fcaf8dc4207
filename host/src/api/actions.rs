//! An action's verdict, waited for.

use std::time::Duration;

use axum::Extension;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::response::Response;

use super::limits::LONGEST_WAIT;
use super::reply::{Refusal, Refused};
use super::server::Activity;
use super::state::{Api, ConnectorId, Named, Shared};
use super::tokens::Power;
use crate::query::Evidence;
use crate::query::actions::Answer;
use crate::query::wait::{Wait, parse_timeout};
use crate::witness::Handle;

const DEFAULT_WAIT: Duration = Duration::from_secs(5);

/// Waits for an action's verdict. The verdict token gets only `action`, `state` and each finding's `code`.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/actions/{action}",
    operation_id = "waitForAction",
    params(
        ConnectorId,
        ("action" = String, Path, description = "Its id, percent-encoded."),
        ("wait" = Option<String>, Query, description = "From 0s to 60s; 5s unless given."),
    ),
    responses(
        (status = 200, description = "Its state, which is `pending` if the time ran out.", body = Answer),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn action(
    State(api): Shared,
    Named(handle): Named,
    Extension(power): Extension<Power>,
    Extension(activity): Extension<Activity>,
    path: Result<Path<(String, String)>, PathRejection>,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let Path((_, id)) = path.map_err(Refusal::bad_request)?;
    let timeout = timeout_in(&parameters).map_err(Refusal::bad_request)?;
    let config = handle.configs.borrow().clone();
    let wait = Wait::new(&id, timeout, Some(&config)).map_err(Refusal::bad_request)?;
    activity.extend(timeout);
    let answer = see_out(&api, &handle, wait).await?;
    let json = match power {
        Power::Verdicts => serde_json::to_vec(&answer.without_evidence()),
        Power::Read | Power::Everything => serde_json::to_vec(&answer),
    };
    api.unsent.answer(json.map_err(anyhow::Error::from)?)
}

fn timeout_in(parameters: &[(String, String)]) -> Result<Duration, String> {
    let mut timeout = DEFAULT_WAIT;
    for (name, value) in parameters {
        if name != "wait" {
            return Err("an action takes only `wait`".into());
        }
        timeout = parse_timeout(value)?;
    }
    if timeout > LONGEST_WAIT {
        return Err("`wait` can be 60s at most; ask again if the state is still pending".into());
    }
    Ok(timeout)
}

async fn see_out(api: &Api, handle: &Handle, mut wait: Wait) -> Result<Answer, Refusal> {
    loop {
        if wait.takes_turn_to_prompt() {
            handle.prompts.give();
        }
        let standing;
        (wait, standing) = api.waiters[&handle.connector.id].next_reading(wait).await?;
        if wait.widens(standing) {
            // Apart from the shared readings, which it would hold up.
            let location = handle.location.clone();
            let search = move |abandoned| {
                Evidence::open(&location)?.advance(&mut [&mut wait.search], &abandoned)?;
                Ok(wait)
            };
            wait = api.old_actions.run(search).await?;
        }
        if let Some(answer) = wait.answer(standing) {
            return Ok(answer);
        }
    }
}
