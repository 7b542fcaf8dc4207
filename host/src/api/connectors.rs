//! A connector's status, and changes to its lists.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::Shared;
use super::reply::{Refusal, blocking};
use crate::boundary::defect::{self, Flaw};
use crate::config::{Config, ListChanges};
use crate::evidence::name::{ColumnName, TableName};
use crate::postgres::{Database, Dsn};
use crate::witness::host::{Handle, load_config};
use crate::witness::misnamed;
use crate::witness::status::Status;

async fn status(api: &super::Api, handle: Handle) -> Result<Status, Refusal> {
    let running: Vec<_> = api.connectors.iter().map(|it| it.connector.id.clone()).collect();
    blocking(move || {
        let (vitals, config) = (handle.vitals.lock().clone(), handle.configs.borrow().clone());
        let mut status =
            Status::from_store(&handle.location, Some(&config), Some(vitals.condition.clone()))?;
        if vitals.wal_end.bytes() > 0 {
            (status.lag_bytes, status.retained_wal_bytes) =
                (Some(vitals.lag_bytes()), Some(vitals.retained_wal_bytes));
        }
        status.notes.extend(
            vitals.cannot_store.then(|| "the store cannot be written; free disk space".to_owned()),
        );
        let running: Vec<_> = running.iter().map(String::as_str).collect();
        status.notes.extend(misnamed::find(&config, &handle.plugins_dir, &running));
        Ok(status)
    })
    .await
}

pub async fn list(State(api): Shared) -> Result<Json<Value>, Refusal> {
    let mut items = Vec::new();
    for handle in &api.connectors {
        items.push(status(&api, handle.clone()).await?);
    }
    Ok(Json(json!({"items": items})))
}

pub async fn one(State(api): Shared, Path(id): Path<String>) -> Result<Json<Status>, Refusal> {
    status(&api, api.connector(&id)?).await.map(Json)
}

/// Saves the lists to the config file, from which the host takes them like any other edit.
pub async fn patch(
    State(api): Shared,
    Path(id): Path<String>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    let handle = api.connector(&id)?;
    let body = body.map_err(|rejection| {
        Refusal(rejection.status(), "the body is cut off, or over the limit of 256 KiB".into())
    })?;
    // Through a map, because serde would also read an array as the three fields.
    let changes = serde_json::from_slice(&body)
        .and_then(|fields| serde_json::from_value::<ListChanges>(Value::Object(fields)));
    let changes = changes.map_err(Refusal::bad_request)?;

    let _editing = api.editing.lock().await;
    let invalid =
        |error: anyhow::Error| Refusal(StatusCode::UNPROCESSABLE_ENTITY, format!("{error:#}"));
    let text = changes.applied_to(&handle.connector.read()?).map_err(invalid)?;
    let config = load_config(&handle.connector, &text).map_err(invalid)?;
    let running = handle.configs.borrow().clone();
    if let Some(problem) = unknown_name(&config, &running).await {
        return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, problem));
    }
    blocking(move || Ok(crate::files::replace(&handle.connector.path, text.as_bytes())?)).await?;
    Ok(Json(json!({
        "watched_tables": config.scope.watched.iter().map(TableName::typed).collect::<Vec<_>>(),
        "writable_tables": config.scope.writable.iter().map(TableName::typed).collect::<Vec<_>>(),
        "sensitive_columns": config.scope.sensitive.iter().map(ColumnName::typed).collect::<Vec<_>>(),
    })))
}

/// A misspelt name, once saved, would stop the next start. If the database cannot be asked, the
/// host judges the names when it can.
async fn unknown_name(config: &Config, running: &Config) -> Option<String> {
    let database = Database::connect(&Dsn::parse(&config.dsn().ok()?).ok()?).await.ok()?;
    let catalog =
        database.catalog(&config.scope.publication, config.scope.named_tables()).await.ok()?;
    let mut defects = defect::find(&catalog, &config.scope).into_iter();
    let no_table = defects.find(|defect| matches!(defect.flaw, Flaw::NoTable | Flaw::NotATable));
    let no_column = || {
        defect::unknown_sensitive_column(&catalog, &config.scope, |name| {
            running.scope.sensitive.contains(name)
        })
    };
    no_table.map(|defect| format!("{defect}. {}", defect.fix())).or_else(no_column)
}
