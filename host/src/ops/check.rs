//! `check`: whether a database is ready to be witnessed.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::boundary::check::failover::{Cluster, Member};
use crate::boundary::check::{self, Line, Subject};
use crate::boundary::setup::Slot;
use crate::boundary::tracker::{BoundaryTracker, Cursor, KnownCatalog};
use crate::config::Config;
use crate::evidence::Time;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::PluginInForce;
use crate::pg::{self, Dsn};
use crate::pipeline::{Pipeline, names_as_of};
use crate::plugin::directory::Loader;
use crate::plugin::{Start, misnamed};
use crate::source::Database;
use crate::source::replication::Replication;
use crate::store::{Location, hosts, key};
use crate::text;
use crate::witness::block_on;

/// What the store says, if there is one.
#[derive(Default)]
struct Stored {
    cursor: Option<Cursor>,
    known: KnownCatalog,
    plugins: Option<Vec<PluginInForce>>,
}

impl Stored {
    fn at(location: &Location) -> Result<Self> {
        location.require_no_file_left_behind()?;
        if let Some(database) = &location.shared {
            database.require_writable().with_context(|| location.cannot("write"))?;
        }
        let Some(store) = location.open_if_exists()? else { return Ok(Self::default()) };
        let view = store.view()?;
        Ok(Self {
            cursor: Some(view.cursor()?),
            known: view.known_catalog()?,
            plugins: view.state(key::PLUGINS)?,
        })
    }
}

pub fn check(config: &Config, location: &Location, plugins_dir: &Path) -> Result<Vec<Line>> {
    let (stored, unusable) = match Stored::at(location) {
        Err(error) if location.shared.is_some() => (Stored::default(), Some(format!("{error:#}"))),
        stored => (stored?, None),
    };
    let mut concerns = Vec::new();
    let mut misnamed = misnamed::find(config, plugins_dir, &[]);
    let mut lines =
        match block_on(inspect(config, stored.cursor, stored.known)) {
            Ok(Inspected { mut lines, boundary, logins, system_id }) => {
                concerns.extend(system_id.and_then(|it| location.exposure_to(&it)));
                let (before, mut roles) = (stored.plugins.unwrap_or_default(), Vec::new());
                lines.extend(boundary.map(|it| {
                    start_plugins(config, plugins_dir, Arc::new(it), &before, &mut roles)
                }));
                for (plugin, role) in roles.iter().filter(|(_, role)| !logins.contains(role)) {
                    let nearest = text::suggestion(role, logins.iter().map(String::as_str));
                    misnamed.push(format!(
                        "the plugin {plugin} is scoped by {role}, which is not a login{nearest}"
                    ));
                }
                lines
            }
            Err(error) => check::without_database(&config.scope, format!("{error:#}")),
        };
    if location.shared.is_some() {
        concerns.extend(hosts::disagreement(&location.hosts().unwrap_or_default(), &config.id));
        lines.push(check::store(&location.to_string(), unusable.map_or(Ok(concerns), Err)));
    }
    lines.extend(check::names(misnamed));
    Ok(lines)
}

struct Inspected {
    lines: Vec<Line>,
    /// The live one, unless the server is a standby, where no look can be taken.
    boundary: Option<Boundary>,
    logins: Vec<String>,
    system_id: Option<String>,
}

async fn inspect(
    config: &Config,
    cursor: Option<Cursor>,
    known: KnownCatalog,
) -> Result<Inspected> {
    let (dsn, followed) = (Dsn::parse(&config.dsn()?)?, cursor.as_ref().and_then(Cursor::timeline));
    let (database, scope) = (Database::reach(&dsn, followed).await?.database, &config.scope);
    let look = match database.is_standby() {
        true => None,
        false => Some(database.look(&scope.publication, scope.named_tables(), &[]).await?),
    };
    let catalog = match &look {
        Some(look) => look.catalog.clone(),
        None => database.catalog(&scope.publication, scope.named_tables()).await?,
    };
    let (setup, slot) =
        (database.setup(&catalog, scope).await?, database.slot(&config.slot).await?);
    let system = async { Replication::connect(&database).await?.identify().await }.await;
    let system_id = system.as_ref().ok().map(|it| it.origin.system_id.clone());
    let mut lines = check::all(&Subject {
        scope,
        catalog: &catalog,
        setup: &setup,
        slot_name: &config.slot,
        slot: slot.as_ref(),
        cursor: cursor.as_ref(),
        system: system.map_err(|error| error.to_string()),
        transport: database.transport,
        application_name: database.application_name(),
    });
    if !database.is_standby() && (config.failover || database.dsn().servers.len() > 1) {
        lines.push(check::failover::line(&survey(config, &database, slot).await?));
    }
    let tracker = BoundaryTracker::new(scope.clone(), cursor.unwrap_or_default(), known, Time::now);
    let boundary = look.and_then(|look| tracker.preview(&look));
    Ok(Inspected { lines, boundary, logins: database.logins().await?, system_id })
}

async fn survey<'a>(
    config: &'a Config,
    primary: &Database,
    slot: Option<Slot>,
) -> Result<Cluster<'a>> {
    let mut others = Vec::new();
    for answer in Database::connect_to_each(primary.dsn()).await {
        let member = async {
            let database = answer?;
            Ok(Member { node: database.node().await?, slot: database.slot(&config.slot).await? })
        };
        others.push(member.await.map_err(|error: pg::Error| error.to_string()));
    }
    Ok(Cluster {
        is_wanted: config.failover,
        has_failover_slots: primary.has_failover_slots(),
        slot_name: &config.slot,
        primary: Member { node: primary.node().await?, slot },
        others,
    })
}

/// Each by itself, so that one does not hide what is wrong with the next. `roles` gets those that
/// each is scoped by.
fn start_plugins(
    config: &Config,
    dir: &Path,
    boundary: Arc<Boundary>,
    before: &[PluginInForce],
    roles: &mut Vec<(String, String)>,
) -> Line {
    let listing = if dir.exists() { Loader::default().list(dir) } else { Ok(Default::default()) };
    let (mut started, mut problems) = (0, Vec::new());
    let listing = listing.unwrap_or_else(|error| {
        problems.push(format!("{error:#}"));
        Default::default()
    });
    for (name, spec) in listing {
        match spec {
            Err(problem) => problems.push(format!("plugin {name} does not load: {problem}")),
            Ok(spec) if !spec.serves(&config.id) => {}
            Ok(spec) => {
                let names_as_of = names_as_of(&spec, &boundary, before);
                roles.extend(spec.scope.roles().map(|role| (name.clone(), role.clone())));
                match Pipeline::start(&[spec], boundary.clone(), Default::default(), |_| {
                    Ok(Start { names_as_of, ..Start::default() })
                }) {
                    Ok(_) => started += 1,
                    Err(error) => problems.push(format!("{error:#}")),
                }
            }
        }
    }
    check::plugins(started, problems)
}
