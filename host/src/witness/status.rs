//! A connector's status, from its store and its server. It needs no running host.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::vitals::{Condition, Phase, PluginCondition};
use crate::boundary::tracker::KnownCatalog;
use crate::config::Config;
use crate::evidence::chain::Head;
use crate::evidence::record::{Gap, Halt};
use crate::evidence::{Lsn, Position};
use crate::postgres::{Database, Dsn};
use crate::store::{Location, SinkHealth, key};

const SERVER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Status {
    pub connector: String,
    pub state: Phase,
    pub running: bool,
    /// Troubles that have not stopped it.
    pub notes: Vec<String>,
    pub halt: Option<Halt>,
    pub position: Option<Position>,
    pub complete_through: Option<Lsn>,
    pub lag_bytes: Option<u64>,
    pub retained_wal_bytes: Option<u64>,
    pub open_gaps: Vec<Gap>,
    pub watched_tables: Vec<String>,
    pub writable_tables: Vec<String>,
    pub sensitive_columns: Vec<String>,
    pub plugins: Vec<PluginCondition>,
    pub plugin_problems: BTreeMap<String, String>,
    pub sinks: Vec<SinkHealth>,
    /// The hash of the last record.
    pub head: Option<String>,
    pub head_n: u64,
    pub store_bytes: u64,
}

impl Status {
    /// All but what only the server knows. `live` is the condition of a host in this process.
    pub fn from_store(
        location: &Location,
        config: Option<&Config>,
        live: Option<Condition>,
    ) -> Result<Self> {
        let store = location.exists().then(|| location.open()).transpose()?;
        let cursor = store.as_ref().map(|store| store.cursor()).transpose()?.unwrap_or_default();
        let boundary = store
            .as_ref()
            .map(|store| store.known_catalog())
            .transpose()?
            .and_then(KnownCatalog::into_boundary)
            .unwrap_or_default();
        let head = store.as_ref().map(|store| store.head()).transpose()?.filter(|head| head.n > 0);
        let configured =
            config.iter().flat_map(|config| &config.sinks).map(|sink| sink.name.as_str());
        let running = location.is_locked();
        let condition = match live {
            Some(condition) => condition,
            None => store
                .as_ref()
                .map(|store| store.state(key::CONDITION))
                .transpose()?
                .unwrap_or_default(),
        };
        let Condition {
            phase,
            note,
            hindrance,
            refused_config,
            waiting_config,
            plugins,
            plugin_problems,
        } = condition;
        let state = match (running, cursor.halt()) {
            (true, _) => phase,
            (false, Some(_)) => Phase::Halted,
            (false, None) => Phase::Stopped,
        };
        Ok(Self {
            connector: location.connector.clone(),
            state,
            running,
            notes: [note, hindrance, refused_config, waiting_config]
                .into_iter()
                .flatten()
                .filter(|_| running)
                .collect(),
            position: cursor.position(),
            complete_through: Some(cursor.complete_through()).filter(|lsn| lsn.0 > 0),
            lag_bytes: None,
            retained_wal_bytes: None,
            open_gaps: cursor.open_gaps().cloned().collect(),
            halt: cursor.halt().cloned().filter(|_| state == Phase::Halted),
            watched_tables: boundary.watched().to_vec(),
            writable_tables: boundary.writable_tables,
            sensitive_columns: boundary.sensitive_columns,
            plugins,
            plugin_problems,
            sinks: store
                .as_ref()
                .map(|store| store.sink_health(configured))
                .transpose()?
                .unwrap_or_default(),
            head_n: head.as_ref().map_or(0, |head| head.n),
            head: head.map(|Head { hash, .. }| hash),
            store_bytes: store.as_ref().map_or(0, |store| store.bytes_on_disk()),
        })
    }

    /// Adds the lag and the retained WAL, or a note on why they are unknown.
    pub async fn ask_server(&mut self, config: &Config) {
        let ask = async {
            let database = Database::connect(&Dsn::parse(&config.dsn()?)?).await?;
            anyhow::Ok((database.wal_end().await?, database.slot(&config.slot).await?))
        };
        match tokio::time::timeout(SERVER_PATIENCE, ask)
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok((wal_end, slot)) => {
                self.lag_bytes = self.position.map(|position| wal_end.bytes_since(position));
                self.retained_wal_bytes = slot.map(|slot| slot.retained_bytes(wal_end));
            }
            Err(error) => self.notes.push(format!("lag and retained WAL are unknown: {error:#}")),
        }
    }
}
