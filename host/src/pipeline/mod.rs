//! Records to plugins to findings: the same code under `run`, `replay` and `plugin test`.

pub mod comparison;
pub mod fixture;
mod hindsight;
pub mod recording;
pub mod replay;
mod schedule;
pub mod tally;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde_json::Value;

use self::schedule::Schedule;
use crate::evidence::boundary::Boundary;
use crate::evidence::conceal::sha256_of;
use crate::evidence::record::{PluginInForce, Record};
use crate::mirror::SharedMirror;
use crate::plugin::directory::PluginFolder;
use crate::plugin::{Plugin, Spec, Start, State, StateChange};

pub struct Pipeline {
    /// By name, which is the order of their findings.
    plugins: Vec<Plugin>,
    boundary: Arc<Boundary>,
    schedule: Schedule,
    mirror: SharedMirror,
}

impl Pipeline {
    /// Fails if any plugin cannot start. `start_of` says what each starts from.
    pub fn start(
        specs: &[Arc<Spec>],
        boundary: Arc<Boundary>,
        mirror: SharedMirror,
        mut start_of: impl FnMut(&Arc<Spec>) -> Result<Start>,
    ) -> Result<Self> {
        let start = |spec: &Arc<Spec>| {
            let from = Start { mirror: mirror.clone(), ..start_of(spec)? };
            start(spec, &boundary, from).map_err(|problem| anyhow!(problem))
        };
        let plugins = specs.iter().map(start).collect::<Result<_>>()?;
        Ok(Self { plugins, boundary, schedule: Schedule::default(), mirror })
    }

    /// How many records to [`Self::check`] at once, for that to take only a moment.
    pub fn slice_len(&self) -> usize {
        self.schedule.slice_len()
    }

    /// Hands the records to every plugin, and returns the findings on each.
    pub fn check(&mut self, records: &[Record]) -> Result<Vec<Vec<Record>>> {
        for record in records {
            if let Record::Boundary(boundary) = record {
                self.boundary = boundary.clone();
            }
        }
        // Each plugin takes a whole run at once, so the mirror must stand still through it.
        let (mut findings, mut left) = (Vec::new(), records);
        while let Some(first) = left.first() {
            let mut mirror = self.mirror.lock();
            let still = left.iter().take_while(|record| !mirror.is_moved_by(record)).count();
            if still == 0 {
                mirror.take(first)?;
            }
            drop(mirror);
            let (run, later) = left.split_at(still.max(1));
            findings.extend(self.schedule.run(&mut self.plugins, run));
            self.mirror.lock().pass()?;
            left = later;
        }
        Ok(findings)
    }

    /// Takes a new listing, once all state is saved. A plugin that does not load or start keeps
    /// its running version; the result says why, by name.
    pub fn reload(
        &mut self,
        listing: &PluginFolder,
        connector: &str,
        state_of: impl Fn(&str) -> Result<State>,
    ) -> BTreeMap<String, String> {
        let before = self.in_force();
        let mut running: BTreeMap<_, _> =
            self.plugins.drain(..).map(|plugin| (plugin.name().to_owned(), plugin)).collect();
        let mut problems = BTreeMap::new();
        for (name, spec) in listing {
            let old = running.remove(name);
            let new = match spec {
                Ok(spec) if !spec.serves(connector) => continue,
                Ok(spec)
                    if old.as_ref().is_some_and(|old| {
                        old.suspended.is_none() && old.spec.behaves_as(spec)
                    }) =>
                {
                    Ok(None)
                }
                Ok(spec) => {
                    (state_of(name).map_err(|error| format!("{error:#}"))).and_then(|state| {
                        let names_as_of = names_as_of(spec, &self.boundary, &before);
                        let fit = as_before(spec, &before).and(old.as_ref()).map(Plugin::fit);
                        start(
                            spec,
                            &self.boundary,
                            Start {
                                names_as_of,
                                state,
                                fit,
                                hindsight: None,
                                mirror: self.mirror.clone(),
                            },
                        )
                        .map(Some)
                    })
                }
                Err(problem) => Err(problem.clone()),
            };
            let new = new.unwrap_or_else(|problem| {
                problems.insert(name.clone(), problem);
                None
            });
            self.plugins.extend(new.or(old));
        }
        problems
    }

    pub fn plugins(&self) -> &[Plugin] {
        &self.plugins
    }

    pub fn in_force(&self) -> Vec<PluginInForce> {
        let entry = |plugin: &Plugin| PluginInForce {
            plugin: plugin.name().to_owned(),
            name: plugin.description.name.clone(),
            version: plugin.description.version.clone(),
            component_digest: plugin.spec.compiled.digest.clone(),
            settings_digest: sha256_of(plugin.spec.settings.as_bytes()),
            names_as_of: plugin.names_as_of(),
            mode: Some(plugin.spec.scope.mode),
            except_roles: plugin.spec.scope.except_roles.clone(),
            only_roles: plugin.spec.scope.only_roles.clone(),
            settings: serde_json::from_str(&plugin.spec.settings).ok().map(exactly),
        };
        self.plugins.iter().map(entry).collect()
    }

    pub fn take_state_changes(&mut self) -> impl Iterator<Item = StateChange> {
        self.plugins.iter_mut().flat_map(Plugin::take_state_changes)
    }
}

/// Its entry among those that were last in force, if it is as it was then.
pub fn as_before<'a>(spec: &Spec, before: &'a [PluginInForce]) -> Option<&'a PluginInForce> {
    let settings_digest = sha256_of(spec.settings.as_bytes());
    before.iter().find(|old| {
        old.plugin == spec.name
            && old.component_digest == spec.compiled.digest
            && old.settings_digest == settings_digest
    })
}

/// A plugin that is as it was keeps the column names that it knew. Any other takes today's.
pub fn names_as_of(spec: &Spec, boundary: &Boundary, before: &[PluginInForce]) -> u32 {
    as_before(spec, before).map_or(boundary.renames, |old| old.names_as_of)
}

fn start(spec: &Arc<Spec>, boundary: &Arc<Boundary>, from: Start) -> Result<Plugin, String> {
    Plugin::start(spec.clone(), boundary.clone(), from)
        .map_err(|cause| format!("plugin {} cannot start: {cause}", spec.name))
}

/// Canonical JSON has only doubles, so a record spells any other number as a string.
fn exactly(settings: Value) -> Value {
    match settings {
        Value::Number(number) if number.as_i64().is_none_or(|it| it.unsigned_abs() >= 1 << 53) => {
            number.to_string().into()
        }
        Value::Array(items) => items.into_iter().map(exactly).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, exactly(value))).collect(),
        other => other,
    }
}
