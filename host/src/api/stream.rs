//! New records and changed verdicts, as server-sent events.

use std::convert::Infallible;
use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::sync::mpsc;

use super::reply::{Refusal, Refused};
use super::server::Activity;
use super::state::{ConnectorId, Named, Shared, open_for_search};
use crate::query::search::{Search, parse_switch};
use crate::query::{Evidence, Filter, Reading, Seen, forms};

/// So that a client, and a proxy, can tell a quiet stream from a dead one.
const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Default, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Start {
    /// Begin after this record, and not with the next to be stored. `Last-Event-ID` overrides it.
    after: Option<u64>,
    /// Give transactions with their findings' codes, and no row values.
    #[param(required = false)]
    short: bool,
}

/// Each record as it is stored, and a `verdict` when a transaction's changes. A client that comes
/// back with the last event's id misses nothing, and may get some records again.
#[utoipa::path(
    get,
    path = "/v1/connectors/{id}/stream",
    operation_id = "streamRecords",
    params(ConnectorId, Start, Search),
    responses(
        (status = 200, description = "Events whose data is JSON.", content_type = "text/event-stream", body = String),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
    )
)]
pub async fn stream(
    State(api): Shared,
    Named(handle): Named,
    Extension(activity): Extension<Activity>,
    headers: HeaderMap,
    Query(parameters): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let (start, search) = read(&parameters, &headers).map_err(Refusal::bad_request)?;
    let turn = api.streams.clone().try_acquire_owned().map_err(|_| {
        let cause = "16 streams are open, which is the limit; close one, or try again";
        Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.into())
    })?;
    let prepare = move |_| {
        let (evidence, config) = open_for_search(&handle)?;
        let filter = evidence.filter(search, Some(&config)).map_err(Refusal::of_search)?;
        let after = start.after.map_or_else(|| evidence.head(), Ok)?;
        Ok((evidence, Filter { wants_all_rows: !start.short, ..filter }, after))
    };
    let (evidence, filter, after) = api.searches.run(prepare).await?;
    let (sender, mut events) = mpsc::channel(1);
    let follow = move || {
        let _turn = turn;
        if let Err(error) = send_all(&evidence, &filter, after, start.short, &sender) {
            let _ = sender
                .blocking_send(event(json!({"type": "error", "error": format!("{error:#}")})));
        }
    };
    std::thread::Builder::new().name("stream".into()).spawn(follow).map_err(anyhow::Error::from)?;
    // It is polled only while the client takes what is sent, so one that stops runs out of time.
    let body = futures_util::stream::poll_fn(move |context| {
        activity.extend(Duration::ZERO);
        events.poll_recv(context).map(|event| event.map(Ok::<_, Infallible>))
    });
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(body)).into_response())
}

fn read(parameters: &[(String, String)], headers: &HeaderMap) -> Result<(Start, Search), String> {
    let number =
        |text: &str| text.parse().or(Err("`after` and `Last-Event-ID` take a record's number"));
    let (mut start, mut search) = (Start::default(), Search::default());
    for (name, value) in parameters {
        match name.as_str() {
            "after" => start.after = Some(number(value)?),
            "short" => start.short = parse_switch(name, value)?,
            _ => search.set(name, value)?,
        }
    }
    if let Some(id) = headers.get("last-event-id") {
        start.after = Some(number(id.to_str().unwrap_or_default())?);
    }
    Ok((start, search))
}

/// JSON has no line break in it, so it is always one field.
fn event(json: impl std::fmt::Display) -> String {
    format!("data: {json}\n\n")
}

/// Until the client has gone.
fn send_all(
    evidence: &Evidence,
    filter: &Filter,
    after: u64,
    is_short: bool,
    sender: &mpsc::Sender<String>,
) -> Result<()> {
    let send = |text: String| anyhow::Ok(sender.blocking_send(text)?);
    let (mut last_id, mut warned) = (None::<(u64, Instant)>, Vec::new());
    evidence.list(filter, Reading::FollowingAfter(after), |seen| {
        match seen {
            Seen::Group(group) if is_short && forms::has_no_short_form(group) => {}
            Seen::Group(group) => {
                evidence.lines(group, filter, is_short, |line| send(event(line)))?
            }
            Seen::Revised(revision) => send(event(json!(revision)))?,
            Seen::Passed(n)
                if last_id.is_none_or(|(id, at)| id != n || at.elapsed() > HEARTBEAT) =>
            {
                last_id = Some((n, Instant::now()));
                send(format!("id: {n}\n\n"))?;
            }
            Seen::SignedHead(_) | Seen::Passed(_) => {}
            Seen::End(warnings) => {
                for warning in warnings.iter().filter(|warning| !warned.contains(*warning)) {
                    send(event(json!({"type": "warning", "warning": warning})))?;
                }
                warned = warnings;
            }
        }
        Ok(if sender.is_closed() { Break(()) } else { Continue(()) })
    })
}
