//! Takes up changed configs and plugins while the host runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;

use super::runtime::panicked;
use super::stats::SharedStats;
use crate::config::{Config, Connector, SigningConfig};
use crate::files::Changes;
use crate::pg::Dsn;
use crate::plugin::directory::{Loader, PluginFolder, all_loaded};

/// A change is taken once two polls agree, so after one to two of these.
pub const POLL: Duration = Duration::from_millis(200);

/// Reads a config, and everything that it takes from the environment.
pub fn load_config(connector: &Connector, text: &str) -> Result<Config> {
    let config = Config::parse(connector, text)?.runnable()?;
    Dsn::parse(&config.dsn()?)?;
    config.assembly()?;
    config.signing.as_ref().map(SigningConfig::key).transpose()?;
    crate::sinks::check(&config)?;
    Ok(config)
}

pub struct ConfigFile {
    connector: Connector,
    changes: Changes,
    pub configs: watch::Sender<Arc<Config>>,
    pub stats: SharedStats,
}

impl ConfigFile {
    pub fn load(connector: Connector) -> Result<Self> {
        let changes = Changes::of(&connector.path);
        let configs = watch::Sender::new(Arc::new(load_config(&connector, &connector.read()?)?));
        Ok(Self { connector, changes, configs, stats: SharedStats::default() })
    }

    pub fn poll(&mut self) {
        if self.changes.poll() {
            self.reload();
        }
    }

    pub fn reload(&mut self) {
        let refusal = self.read().map(|config| self.configs.send_replace(Arc::new(config))).err();
        let refusal = refusal.map(|error| {
            format!("the changed config is refused, and the old one stays: {error:#}")
        });
        if let Some(refusal) = &refusal {
            tracing::error!("{}: {refusal}", self.connector.id);
        }
        self.stats.lock().health.refused_config = refusal;
    }

    fn read(&self) -> Result<Config> {
        let (old, new) =
            (self.configs.borrow().clone(), load_config(&self.connector, &self.connector.read()?)?);
        if (&new.slot, &new.scope.publication) != (&old.slot, &old.scope.publication) {
            bail!("the slot and the publication cannot change while the host runs; restart it");
        }
        if (&new.store_url, new.failover) != (&old.store_url, old.failover) {
            bail!("store.url and witness.failover cannot change while the host runs; restart it");
        }
        Ok(new)
    }
}

/// Keeps a listing of the plugin directory fresh, on a thread of its own: compiling can take long.
pub struct PluginDirectory {
    pub listings: watch::Receiver<Arc<PluginFolder>>,
    requests: flume::Sender<()>,
}

impl PluginDirectory {
    /// Fails if any plugin in it does not load. A directory that is not there yet holds none.
    pub fn load(dir: PathBuf) -> Result<Self> {
        let (mut loader, mut changes) = (Loader::default(), Changes::of(&dir));
        let listing = if dir.exists() { loader.list(&dir)? } else { PluginFolder::new() };
        if all_loaded(&listing)?.is_empty() {
            tracing::warn!(
                "there are no plugins in {}, so no policy is checked; see `pgwitness plugin list`",
                dir.display()
            );
        }
        let (sender, listings) = watch::channel(Arc::new(listing));
        let (requests, asked) = flume::bounded(1);
        std::thread::Builder::new().name("reload".into()).spawn(move || {
            loop {
                match asked.recv_timeout(POLL) {
                    Err(flume::RecvTimeoutError::Disconnected) => return,
                    Err(flume::RecvTimeoutError::Timeout) if !changes.poll() => {}
                    _ => match list_afresh_after_panic(&mut loader, &dir) {
                        Ok(listing) => drop(sender.send_replace(Arc::new(listing))),
                        Err(error) => tracing::error!("the plugins stay as they are: {error:#}"),
                    },
                }
            }
        })?;
        Ok(Self { listings, requests })
    }

    pub fn reload(&self) {
        let _ = self.requests.try_send(());
    }
}

/// The thread must outlive a panic in the compiler, or no later change would be taken.
fn list_afresh_after_panic(loader: &mut Loader, dir: &Path) -> Result<PluginFolder> {
    catch_unwind(AssertUnwindSafe(|| loader.list(dir))).unwrap_or_else(|_| {
        *loader = Loader::default();
        Err(panicked())
    })
}
