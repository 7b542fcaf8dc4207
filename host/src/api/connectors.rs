//! A connector's status, and changes to its lists.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

use super::reply::{Refusal, Refused, object_in};
use super::state::{Api, ConnectorId, Named, Shared, Source};
use crate::config::{Config, ListChanges};
use crate::evidence::name::{ColumnName, TableName};
use crate::ops::connector::unknown_name;
use crate::ops::status::Status;
use crate::witness::reload::load_config;
use crate::witness::{Handle, block_on};

#[derive(Serialize, ToSchema)]
pub struct Statuses {
    items: Vec<Status>,
}

#[derive(Serialize, ToSchema)]
pub struct Lists {
    watched_tables: Vec<String>,
    writable_tables: Vec<String>,
    sensitive_columns: Vec<String>,
}

async fn status(api: &Api, handle: Handle) -> Result<Status, Refusal> {
    let running: Vec<_> = api.connectors.iter().map(|it| it.connector.id.clone()).collect();
    let (source, is_standing_by) = (api.source, handle.stats.lock().is_standing_by);
    let read = move |_| {
        let running: Vec<_> = running.iter().map(String::as_str).collect();
        Ok(match source {
            Source::Host if !is_standing_by => Status::of_running(&handle, &running),
            Source::Host | Source::Stores => {
                let config =
                    handle.connector.read().and_then(|it| Config::parse(&handle.connector, &it));
                block_on(Status::of(&handle.location, config, &handle.plugins_dir))
            }
            Source::File => Status::of_file(&handle),
        }?)
    };
    api.brief_work.run(read).await
}

/// The status of every connector.
#[utoipa::path(get, path = "/v1/connectors", operation_id = "listConnectors", responses(
    (status = 200, description = "All of them.", body = Statuses),
))]
pub async fn list(State(api): Shared) -> Result<Json<Statuses>, Refusal> {
    let mut items = Vec::new();
    for handle in &api.connectors {
        items.push(status(&api, handle.clone()).await?);
    }
    Ok(Json(Statuses { items }))
}

/// The status of one connector.
#[utoipa::path(get, path = "/v1/connectors/{id}", operation_id = "getConnector", params(ConnectorId), responses(
    (status = 200, description = "Its status.", body = Status),
    (status = 404, response = Refused),
))]
pub async fn one(State(api): Shared, Named(handle): Named) -> Result<Json<Status>, Refusal> {
    status(&api, handle).await.map(Json)
}

/// Replaces the lists given, in the config file. The host takes them like any other edit of it.
#[utoipa::path(
    patch,
    path = "/v1/connectors/{id}",
    operation_id = "changeLists",
    params(ConnectorId),
    request_body = ListChanges,
    responses(
        (status = 200, description = "The lists as saved.", body = Lists),
        (status = 400, response = Refused),
        (status = 404, response = Refused),
        (status = 413, response = Refused),
        (status = 422, response = Refused),
    )
)]
pub async fn patch(
    State(api): Shared,
    Named(handle): Named,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Lists>, Refusal> {
    api.require_host("takes new lists")?;
    let changes: ListChanges = object_in(body)?;

    let _editing = api.editing.lock().await;
    let invalid =
        |error: anyhow::Error| Refusal(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"));
    let text = changes.applied_to(&handle.connector.read()?).map_err(invalid)?;
    let config = load_config(&handle.connector, &text).map_err(invalid)?;
    let running = handle.configs.borrow().clone();
    if let Some(problem) = unknown_name(&config, &running).await {
        return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, problem));
    }
    // Here, so that a client that leaves cannot let the next edit start before this one is saved.
    crate::files::replace(&handle.connector.path, text.as_bytes())?;
    Ok(Json(Lists {
        watched_tables: config.scope.watched.iter().map(TableName::typed).collect(),
        writable_tables: config.scope.writable.iter().map(TableName::typed).collect(),
        sensitive_columns: config.scope.sensitive.iter().map(ColumnName::typed).collect(),
    }))
}
