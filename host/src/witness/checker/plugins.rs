//! A connector's plugins while the host runs: starting them, reloading them, and recording which
//! are in force.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;

use crate::evidence::Time;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Event, PluginInForce, Plugins, Record};
use crate::mirror::SharedMirror;
use crate::pipeline::{Pipeline, as_before, names_as_of};
use crate::plugin::directory::{PluginFolder, all_loaded};
use crate::plugin::{Fit, Plugin, Spec, Start, State};
use crate::store::{Store, Update, key};
use crate::text;
use crate::witness::stats::{PluginHealth, SharedStats};

pub struct RunningPlugins {
    listings: watch::Receiver<Arc<PluginFolder>>,
    /// `None` until the first batch says what the boundary is.
    pub pipeline: Option<Pipeline>,
    recorded: Option<Vec<PluginInForce>>,
    /// As stored, by name.
    fits: BTreeMap<String, Fit>,
    /// Whether a plugin may stand otherwise with the boundary by now.
    pub fits_are_due: bool,
    stats: SharedStats,
}

fn state_of(store: &Store, plugin: &str) -> Result<State> {
    Ok(store.view()?.plugin_state(plugin)?.into_iter().collect())
}

/// How a plugin now checks less than it did, as far as the host can tell.
fn weakening(old: &PluginInForce, now: &[PluginInForce]) -> Option<String> {
    let what = match now.iter().find(|new| new.plugin == old.plugin) {
        _ if old.is_shadow() => return None,
        None => "is no longer in force".to_owned(),
        Some(new) if new.is_shadow() => "is now in shadow mode".to_owned(),
        Some(PluginInForce { only_roles: Some(only), .. }) if old.only_roles.is_none() => {
            format!("now checks only the actions of {}", only.join(", "))
        }
        Some(new) => {
            let checks = |it: &PluginInForce, role| {
                !it.except_roles.contains(role)
                    && it.only_roles.as_ref().is_none_or(|only| only.contains(role))
            };
            let named = new.except_roles.iter().chain(old.only_roles.iter().flatten());
            let exempted: BTreeSet<_> =
                named.filter(|role| checks(old, role) && !checks(new, role)).collect();
            format!(
                "no longer checks the actions of {}",
                Some(text::first_few(exempted, ", ")).filter(|it| !it.is_empty())?
            )
        }
    };
    Some(format!("the plugin {} {what}", old.plugin))
}

impl RunningPlugins {
    pub fn new(
        listings: watch::Receiver<Arc<PluginFolder>>,
        store: &Store,
        stats: SharedStats,
    ) -> Result<Self> {
        let view = store.view()?;
        let (recorded, fits) = (view.state(key::PLUGINS)?, view.state(key::PLUGIN_FITS)?);
        Ok(Self { listings, pipeline: None, recorded, fits, fits_are_due: true, stats })
    }

    pub fn start(
        &mut self,
        boundary: Arc<Boundary>,
        mirror: SharedMirror,
        store: &Store,
    ) -> Result<()> {
        let mut specs = all_loaded(&self.listings.borrow_and_update())?;
        specs.retain(|spec| spec.serves(&store.connector));
        let before = self.recorded.as_deref().unwrap_or_default();
        let start_of = |spec: &Arc<Spec>| {
            let fit = as_before(spec, before)
                .map(|_| self.fits.get(&spec.name).cloned().unwrap_or_default());
            let (names_as_of, state) =
                (names_as_of(spec, &boundary, before), state_of(store, &spec.name)?);
            Ok(Start { names_as_of, state, fit, ..Start::default() })
        };
        self.pipeline = Some(Pipeline::start(&specs, boundary.clone(), mirror, start_of)?);
        Ok(())
    }

    pub fn are_outdated(&self) -> bool {
        self.pipeline.is_some() && self.listings.has_changed().unwrap_or(false)
    }

    /// Call once the store has every plugin's state.
    pub fn reload(&mut self, store: &Store) {
        let Some(pipeline) = &mut self.pipeline else { return };
        self.fits_are_due = true;
        let (listing, id) = (self.listings.borrow_and_update().clone(), &store.connector);
        let problems = pipeline.reload(&listing, id, |name| state_of(store, name));
        for (name, problem) in &problems {
            let running = pipeline.plugins().iter().any(|plugin| plugin.name() == name);
            let outcome =
                if running { "its old version keeps running" } else { "it is not running" };
            tracing::error!("{id}: plugin {name} did not load, and {outcome}: {problem}");
        }
        self.stats.lock().health.plugin_problems = problems;
    }

    /// The records that say how the plugins in force have changed, if they have.
    pub fn note_changes(&mut self, connector: &str, update: &mut Update) -> Vec<Record> {
        let in_force = self.pipeline.as_ref().map(Pipeline::in_force);
        if in_force == self.recorded {
            return Vec::new();
        }
        let plugins = in_force.clone().unwrap_or_default();
        let names = text::first_few(plugins.iter().map(|plugin| &plugin.plugin), ", ");
        let names = if names.is_empty() { "none" } else { &names };
        tracing::info!("{connector}: plugins in force: {names}");
        let before = std::mem::replace(&mut self.recorded, in_force).unwrap_or_default();
        let weakenings: Vec<_> = before.iter().filter_map(|old| weakening(old, &plugins)).collect();
        update.set(key::PLUGINS, &self.recorded);
        let mut records = vec![Record::Plugins(Box::new(Plugins { at: Time::now(), plugins }))];
        if !weakenings.is_empty() {
            let detail = text::first_few(weakenings, "; ");
            let event = Event::new(Time::now(), Event::POLICY_WEAKENED, detail);
            records.push(Record::Event(Box::new(event)));
        }
        records
    }

    /// Adds what the plugins wrote to the update, and shows how they are doing.
    pub fn save(&mut self, update: &mut Update) {
        let (Some(pipeline), Some(in_force)) = (&mut self.pipeline, &self.recorded) else { return };
        for change in pipeline.take_state_changes() {
            update.set_plugin_state(&change.plugin, &change.key, change.value);
        }
        let fit = |plugin: &Plugin| (plugin.name().to_owned(), plugin.fit());
        if std::mem::take(&mut self.fits_are_due) {
            let fits: BTreeMap<_, _> = pipeline.plugins().iter().map(fit).collect();
            if fits != self.fits {
                update.set(key::PLUGIN_FITS, &fits);
                self.fits = fits;
            }
        }
        let mut stats = self.stats.lock();
        stats.health.plugins.clear();
        stats.plugin_stats.clear();
        for (plugin, in_force) in pipeline.plugins().iter().zip(in_force) {
            let (in_force, suspended) = (in_force.clone(), plugin.suspended.clone());
            stats.health.plugins.push(PluginHealth { in_force, suspended });
            stats.plugin_stats.push((plugin.name().to_owned(), plugin.stats));
        }
    }
}
