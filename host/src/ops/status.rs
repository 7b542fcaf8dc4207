//! A connector's status, from its store and its server. It needs no running host.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::boundary::halts;
use crate::boundary::tracker::Cursor;
use crate::config::Config;
use crate::evidence::boundary::Boundary;
use crate::evidence::chain::{Hash, Head};
use crate::evidence::record::{Gap, Halt};
use crate::evidence::silence::{Silence, Silences};
use crate::evidence::{Lsn, Position, Time};
use crate::pg::{self, Dsn};
use crate::plugin::{Stats, misnamed};
use crate::query::schemas;
use crate::source::Database;
use crate::store::hosts::{self, Host};
use crate::store::{Location, ShownHead, SinkHealth, Store, StoreError, key};
use crate::witness::Handle;
use crate::witness::stats::{LiveStats, Phase, PluginHealth, SavedHealth};

const SERVER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, utoipa::ToSchema)]
pub struct Status {
    pub connector: String,
    /// starting, streaming, stalled, reconnecting, halted or stopped
    #[schema(value_type = String)]
    pub state: Phase,
    pub running: bool,
    /// Its troubles, or why it stopped.
    pub notes: Vec<String>,
    #[schema(required, value_type = Option<Object>)]
    pub halt: Option<Halt>,
    #[schema(required, value_type = Option<String>)]
    pub position: Option<Position>,
    #[schema(required, value_type = Option<String>)]
    pub complete_through: Option<Lsn>,
    #[schema(required)]
    pub lag_bytes: Option<u64>,
    #[schema(required)]
    pub retained_wal_bytes: Option<u64>,
    #[schema(value_type = Vec<schemas::Gap>)]
    pub open_gaps: Vec<Gap>,
    pub watched_tables: Vec<String>,
    /// Those created since `init` first ran.
    pub unwatched_tables: Vec<String>,
    pub writable_tables: Vec<String>,
    pub sensitive_columns: Vec<String>,
    #[schema(required = false)]
    pub mirrored_tables: Vec<String>,
    #[schema(value_type = Vec<schemas::Plugin>)]
    pub plugins: Vec<PluginHealth>,
    pub plugin_problems: BTreeMap<String, String>,
    /// By plugin, since it was loaded. Empty unless the host itself is asked.
    #[schema(required = false)]
    pub plugin_work: BTreeMap<String, PluginWork>,
    pub sinks: Vec<SinkHealth>,
    /// Those that are open.
    #[schema(required = false, value_type = Vec<Object>)]
    pub silences: Vec<Silence>,
    /// The hash of the last record.
    #[schema(required, value_type = Option<String>)]
    pub head: Option<Hash>,
    pub head_n: u64,
    /// The last head that was signed, if any was.
    pub signed_head: Option<ShownHead>,
    pub store_bytes: u64,
    /// Those that share its store. Empty for a store in a file.
    #[schema(required = false)]
    pub hosts: Vec<HostStatus>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct HostStatus {
    /// Its machine's name and its process's id.
    pub name: String,
    pub is_holder: bool,
    /// It cannot reach the watched database.
    pub is_cut_off: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct PluginWork {
    transactions: u64,
    seconds: f64,
    failures: u64,
}

fn work_in(stats: &LiveStats) -> BTreeMap<String, PluginWork> {
    let work = |(name, it): &(String, Stats)| {
        let Stats { transactions, failures, time, .. } = *it;
        (name.clone(), PluginWork { transactions, seconds: time.as_secs_f64(), failures })
    };
    stats.plugin_stats.iter().map(work).collect()
}

/// What one snapshot of a store says. The default is that of a store not yet made.
#[derive(Default)]
struct Stored {
    cursor: Cursor,
    boundary: Boundary,
    head: Head,
    signed_head: Option<ShownHead>,
    health: SavedHealth,
    sinks: Vec<SinkHealth>,
    silences: Silences,
    bytes: u64,
    hosts: Vec<Host>,
    is_running: bool,
    /// Why the running host cannot commit.
    trouble: Option<String>,
    /// Why a host would halt at its start.
    damage: Option<String>,
}

impl Stored {
    fn at(location: &Location, config: Option<&Config>) -> Result<Self> {
        let Some(store) = location.open_if_exists()? else { return Ok(Self::default()) };
        match Self::read(&store, config) {
            Err(StoreError::Damaged(damage)) => {
                Ok(Self { damage: Some(damage), ..Self::default() })
            }
            stored => Ok(Self { hosts: location.hosts()?, ..stored? }),
        }
    }

    fn read(store: &Store, config: Option<&Config>) -> Result<Self, StoreError> {
        let (host, bytes) = (store.holder().filter(|holder| !holder.is_brief), store.bytes());
        let view = store.view()?;
        if host.is_none() {
            view.check_end()?;
        }
        let configured = config.map_or(&[][..], |config| &config.sinks);
        Ok(Self {
            cursor: view.cursor()?,
            boundary: view.known_catalog()?.into_boundary().unwrap_or_default(),
            head: view.head()?,
            signed_head: view.signed_head()?,
            health: view.state(key::CONDITION)?,
            sinks: view.sink_health(configured)?,
            silences: view.state(key::SILENCES)?,
            bytes,
            hosts: Vec::new(),
            is_running: host.is_some(),
            trouble: host.and_then(|host| host.trouble),
            damage: None,
        })
    }
}

impl Status {
    /// Of a connector in any process, or none. Without a config, it says why.
    pub async fn of(
        location: &Location,
        config: Result<Config>,
        plugins_dir: &Path,
    ) -> Result<Self> {
        let mut status = Self::new(location, Stored::at(location, config.as_ref().ok())?);
        let figures = match config {
            Ok(config) => {
                status.notes.extend(misnamed::find(&config, plugins_dir, &[]));
                let ask = async |database: &Database| {
                    let new_tables =
                        database.surroundings(&config.scope.publication).await?.new_tables;
                    Ok((database.wal_end().await?, database.slot(&config.slot).await?, new_tables))
                };
                ask_server(&config, ask).await
            }
            Err(error) => Err(error),
        };
        match figures {
            Ok((wal_end, slot, new_tables)) => {
                status.unwatched_tables = new_tables.iter().map(ToString::to_string).collect();
                status.lag_bytes = status.position.map(|position| wal_end.bytes_since(position));
                status.retained_wal_bytes = slot.map(|slot| slot.retained_bytes(wal_end));
            }
            Err(error) => status.notes.push(format!("lag and retained WAL are unknown: {error:#}")),
        }
        Ok(status)
    }

    /// Of a connector in this process. `running` names all of those.
    pub fn of_running(handle: &Handle, running: &[&str]) -> Result<Self> {
        let (stats, config) = (handle.stats.lock().clone(), handle.configs.borrow().clone());
        let stored = Stored::at(&handle.location, Some(&config))?;
        let mut status =
            Self::new(&handle.location, Stored { health: stats.health.clone(), ..stored });
        status.plugin_work = work_in(&stats);
        status.unwatched_tables.clone_from(&stats.unwatched_tables);
        if stats.wal_end.bytes() > 0 && stats.health.phase != Phase::Reconnecting {
            status.lag_bytes = Some(stats.lag_bytes());
            status.retained_wal_bytes = Some(stats.retained_wal_bytes);
        }
        if status.halt.is_none() && stats.halt.is_some() {
            status.state = Phase::Halted;
            status.halt = stats.halt;
        }
        status.notes.extend(misnamed::find(&config, &handle.plugins_dir, running));
        Ok(status)
    }

    /// Of a recording or a backup that is being served.
    pub fn of_file(handle: &Handle) -> Result<Self> {
        let status = Self::new(&handle.location, Stored::at(&handle.location, None)?);
        Ok(Self { plugin_work: work_in(&handle.stats.lock()), ..status })
    }

    fn new(location: &Location, stored: Stored) -> Self {
        let Stored { cursor, boundary, head, health, is_running, trouble, damage, .. } = stored;
        let damage = damage.map(|damage| Halt { at: Time::now(), ..halts::store_damaged(&damage) });
        let halt = damage.or(cursor.halt().cloned());
        let state = match (is_running, &halt) {
            (true, _) if trouble.is_some() => Phase::Stalled,
            (true, _) => health.phase,
            (false, Some(_)) => Phase::Halted,
            (false, None) => Phase::Stopped,
        };
        let mut notes = if is_running {
            vec![
                trouble,
                health.placement,
                health.hazards,
                health.note,
                health.hindrance,
                health.refused_config,
                health.waiting_config,
            ]
        } else {
            vec![health.failure.map(|error| format!("the last run ended because {error}"))]
        };
        notes.push(hosts::disagreement(&stored.hosts, &location.connector));
        let shown = |host: Host| HostStatus {
            is_holder: host.holds.contains(&location.connector),
            is_cut_off: host.offers.get(&location.connector).is_some_and(|it| it.is_cut_off),
            name: host.name,
        };
        Self {
            hosts: stored.hosts.into_iter().map(shown).collect(),
            connector: location.connector.clone(),
            state,
            running: is_running,
            notes: notes.into_iter().flatten().chain(health.mirror_notes).collect(),
            halt: halt.filter(|_| state == Phase::Halted),
            position: cursor.position(),
            complete_through: Some(cursor.complete_through()).filter(|lsn| lsn.0 > 0),
            lag_bytes: None,
            retained_wal_bytes: None,
            open_gaps: cursor.open_gaps().cloned().collect(),
            watched_tables: boundary.watched().to_vec(),
            unwatched_tables: Vec::new(),
            writable_tables: boundary.writable_tables,
            sensitive_columns: boundary.sensitive_columns,
            mirrored_tables: boundary.mirrored_tables,
            plugins: health.plugins,
            plugin_problems: health.plugin_problems,
            plugin_work: BTreeMap::new(),
            sinks: stored.sinks,
            silences: stored
                .silences
                .open
                .into_iter()
                .filter(|it| it.until > Time::now())
                .collect(),
            head: (head.n > 0).then_some(head.hash),
            head_n: head.n,
            signed_head: stored.signed_head,
            store_bytes: stored.bytes,
        }
    }
}

/// For a command that can do without the answer, and so does not wait long.
pub(super) async fn ask_server<T>(
    config: &Config,
    ask: impl AsyncFnOnce(&Database) -> Result<T, pg::Error>,
) -> Result<T> {
    let answer = async {
        let database = Database::connect(&Dsn::parse(&config.dsn()?)?).await?;
        Ok(ask(&database).await?)
    };
    tokio::time::timeout(SERVER_PATIENCE, answer).await?
}
