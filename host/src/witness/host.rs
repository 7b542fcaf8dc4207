//! Runs connectors side by side, each on threads of its own, until all have ended.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::signal::unix::Signal;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::connector::{ConnectorRun, Ending, Handle};
use super::goal::Until;
use super::reload::{ConfigFile, POLL, PluginDirectory};
use super::sharing::Sharing;
use crate::config::Connector;
use crate::evidence::record::Halt;
use crate::plugin::misnamed;
use crate::store::{Leased, Location};

pub struct Options {
    pub connectors: Vec<Connector>,
    pub plugins: PathBuf,
    pub data_dir: PathBuf,
    pub until: Option<Until>,
}

/// Connectors that are ready to run: configs read, plugins loaded, and stores leased unless they
/// are to be shared.
pub struct Host {
    connectors: Vec<(Handle, Option<Leased>)>,
    files: Vec<ConfigFile>,
    plugins: PluginDirectory,
    until: Option<Until>,
}

impl Host {
    pub fn prepare(options: Options) -> Result<Self> {
        let files: Vec<_> =
            options.connectors.iter().cloned().map(ConfigFile::load).collect::<Result<_>>()?;
        let plugins = PluginDirectory::load(options.plugins.clone())?;
        let mut connectors: Vec<(Handle, _)> = Vec::new();
        for (connector, file) in options.connectors.into_iter().zip(&files) {
            if connectors.iter().any(|(other, ..)| other.connector.id == connector.id) {
                bail!(
                    "two connectors are named {}; each needs a file name of its own",
                    connector.id
                );
            }
            let location = Location::of(&connector, &options.data_dir)?;
            let is_own = location.shared.is_none() || options.until.is_some();
            let store = is_own.then(|| location.lease()).transpose()?;
            connectors.push((
                Handle {
                    connector,
                    location,
                    stats: file.stats.clone(),
                    prompts: Default::default(),
                    configs: file.configs.subscribe(),
                    plugins_dir: options.plugins.clone(),
                },
                store,
            ));
        }
        let host = Self { connectors, files, plugins, until: options.until };
        host.warn_of_unknown_names();
        Ok(host)
    }

    /// A filter that names nothing would silently never apply.
    fn warn_of_unknown_names(&self) {
        let listing = self.plugins.listings.borrow();
        for spec in listing.values().flatten() {
            if !self.connectors.iter().any(|(handle, ..)| spec.serves(&handle.connector.id)) {
                tracing::warn!(
                    "plugin {} is not used: its `connectors` names none that is running",
                    spec.name
                );
            }
        }
        let running: Vec<_> = self.connectors.iter().map(|(it, ..)| &*it.connector.id).collect();
        for (handle, ..) in &self.connectors {
            for problem in misnamed::find(&handle.configs.borrow(), &handle.plugins_dir, &running) {
                tracing::warn!("{}: {problem}", handle.connector.id);
            }
        }
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.connectors.iter().map(|(handle, ..)| handle.clone()).collect()
    }

    /// One connector's end leaves the others running. The result is a halt if there was any.
    pub async fn run(mut self, stop: CancellationToken, mut hangups: Signal) -> Result<()> {
        let (sender, mut endings) = mpsc::unbounded_channel();
        let alone = self.connectors.len() == 1;
        let mut sharings: Vec<Sharing> = Vec::new();
        for (handle, store) in self.connectors {
            let (plugins, sender) = (self.plugins.listings.clone(), sender.clone());
            if let Some(store) = store {
                let run =
                    ConnectorRun { handle, plugins, until: self.until, stop: stop.child_token() };
                let thread = std::thread::Builder::new().name("session".into());
                thread.spawn(move || sender.send(run.run(store)).is_ok())?;
            } else if let Some(database) = handle.location.shared.clone() {
                let known = sharings.iter().position(|it| Arc::ptr_eq(&it.database, &database));
                let at = known.unwrap_or(sharings.len());
                sharings.extend(known.is_none().then(|| Sharing::new(database)));
                sharings[at].add(handle, plugins);
            }
        }
        for sharing in sharings {
            let (stop, sender) = (stop.clone(), sender.clone());
            let thread = std::thread::Builder::new().name("sharing".into());
            thread.spawn(move || sharing.run(&stop, |ending| drop(sender.send(ending))))?;
        }
        drop(sender);
        let (mut errors, mut delivering) = (Vec::new(), Vec::new());
        let mut polls = tokio::time::interval(POLL);
        polls.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                ending = endings.recv() => {
                    let Some(Ending { result, sinks }) = ending else { break };
                    delivering.extend(sinks);
                    if let Err(error) = result {
                        if !alone {
                            tracing::error!("{error:#}");
                        }
                        errors.push(error);
                    }
                }
                _ = polls.tick() => self.files.iter_mut().for_each(ConfigFile::poll),
                _ = hangups.recv() => {
                    self.files.iter_mut().for_each(ConfigFile::reload);
                    self.plugins.reload();
                }
            }
        }
        tokio::task::spawn_blocking(move || crate::sinks::finish(&delivering)).await?;
        errors.into_iter().max_by_key(anyhow::Error::is::<Halt>).map_or(Ok(()), Err)
    }
}
