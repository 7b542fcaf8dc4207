//! Decides, between transactions, which mirrored tables need a snapshot.

use std::time::Instant;

use super::snapshot::Taken;
use super::state::Stream;
use crate::boundary::tracker::SnapshotPlan;
use crate::evidence::name::TableName;
use crate::mirror::{Coverage, Standing};
use crate::source::RowReader;
use crate::store::key;
use crate::witness::failure::Failure;

impl Stream<'_> {
    pub(super) async fn keep_mirrors(&mut self) -> Result<(), Failure> {
        let (config, mut notes) = (self.session.targets.running.clone(), Vec::new());
        if let Some(keyed) = &self.session.key_on_file {
            self.assembler.use_key(keyed);
        }
        let exported = self.session.snapshots.exported.take();
        let mut exported = exported.filter(|it| it.1 == self.position()).map(|it| it.0);
        if !config.scope.mirrored.is_empty() && (self.finishing || exported.is_some()) {
            self.session.flush_and_wait().await?;
        }
        for table in &config.scope.mirrored {
            let name = table.to_string();
            let problem = self.keep_mirror(table, &mut exported).await?;
            notes.extend(match (self.standing(&name), problem) {
                (Some(Standing { coverage: None, doubt }), problem) => Some(format!(
                    "lookups in {name} are unknown, because {doubt}; {}",
                    problem.map_or("a snapshot will follow".into(), |it| format!(
                        "a snapshot failed: {it}"
                    ))
                )),
                (_, Some(problem)) => Some(format!("a new snapshot of {name} failed: {problem}")),
                _ => None,
            });
        }
        let health = &mut self.session.links.stats.lock().health;
        for new in notes.iter().filter(|note| !health.mirror_notes.contains(note)) {
            tracing::warn!("{}: {new}", config.id);
        }
        health.mirror_notes = notes;
        Ok(())
    }

    /// As of the records that have been checked, which may not be all.
    fn standing(&self, name: &str) -> Option<Standing> {
        self.session.links.stats.lock().mirrors.get(name).cloned()
    }

    /// Returns why it lacks a snapshot that it needs.
    async fn keep_mirror(
        &mut self,
        table: &TableName,
        exported: &mut Option<RowReader>,
    ) -> Result<Option<String>, Failure> {
        let name = table.to_string();
        let plan = self.session.tracker.plan_snapshot(table);
        let mut coverage = self.standing(&name).and_then(|standing| standing.coverage);
        if coverage.take_if(|it| !self.conceals_as_the_stream(it, plan.as_ref().ok())).is_some() {
            self.session
                .tracker
                .discard_mirror(table, "its sensitive columns, or their key, have changed");
            self.session.flush_and_wait().await?;
        }
        let plan = match plan {
            Ok(plan) => plan,
            Err(problem) => return Ok(Some(problem)),
        };
        if coverage.is_some_and(|coverage| self.is_enough(&plan, &coverage)) {
            return Ok(None);
        }
        let attempts = self.session.snapshots.tables.entry(name.clone()).or_default();
        if !self.session.tracker.is_past_gaps_in(table) || !(attempts.is_rested() || self.finishing)
        {
            return Ok(attempts.problem.clone());
        }
        let began = Instant::now();
        let mut taken = self.take_snapshot(&plan, exported.as_ref()).await?;
        if !matches!(taken, Taken::Whole) && exported.take().is_some() {
            if let Taken::Failed(problem) = &taken {
                tracing::warn!(
                    "{}: the first snapshot of {name} failed: {problem}",
                    self.session.id()
                );
            }
            taken = self.take_snapshot(&plan, None).await?;
        }
        self.session.flush_and_wait().await?;
        let refusal = self.standing(&name).filter(|it| it.coverage.is_none()).map(|it| it.doubt);
        let attempts = self.session.snapshots.tables.entry(name).or_default();
        match (taken, refusal) {
            (Taken::NotYet, _) => return Ok(None),
            (Taken::Whole, None) => attempts.note(began, None),
            (Taken::Whole, Some(refusal)) => attempts.note_refused(refusal),
            (Taken::Failed(problem), _) => attempts.note(began, Some(problem)),
        }
        Ok(attempts.problem.clone())
    }

    /// Otherwise a lookup would give a sensitive value, or a digest that equals no other.
    fn conceals_as_the_stream(&self, coverage: &Coverage, plan: Option<&SnapshotPlan>) -> bool {
        let Coverage { snapshot, columns } = coverage;
        let has_key = snapshot.key_id.as_deref() == self.assembler.concealer().key_id();
        let listed = plan.into_iter().flat_map(|it| it.layout.columns.iter().zip(&it.sensitive));
        let mut sensitive = listed.filter(|(_, is_sensitive)| **is_sensitive);
        (has_key || snapshot.concealed.is_empty())
            && sensitive.all(|(column, _)| columns.get(&column.name) != Some(&false))
    }

    fn is_enough(&mut self, plan: &SnapshotPlan, coverage: &Coverage) -> bool {
        // The backlog that left a column out of this copy would leave it out of the next.
        let is_ahead = self.position().first_ahead() < coverage.snapshot.exact_from;
        let mut wanted = plan.layout.columns.iter().zip(&plan.sensitive);
        let has_columns = wanted
            .all(|(column, is_sensitive)| coverage.columns.get(&column.name) == Some(is_sensitive));
        (has_columns || is_ahead) && self.is_stored(&plan.name.to_string(), coverage)
    }

    /// The mirror outlives a prune, but a replay needs the snapshot.
    fn is_stored(&mut self, name: &str, coverage: &Coverage) -> bool {
        let Some(location) = &self.session.links.store else { return true };
        let attempts = self.session.snapshots.tables.entry(name.into()).or_default();
        let mut ask = || {
            let store = match &mut self.store {
                Some(store) => store,
                none => none.insert(location.open()?),
            };
            let (view, at) = (store.view()?, coverage.snapshot.at);
            let pruned_through: u64 = view.state(key::PRUNED_THROUGH)?;
            let is_known =
                pruned_through == 0 || attempts.found_stored == Some((at, pruned_through));
            let is_stored = is_known || view.holds_snapshot(name, at)?;
            attempts.found_stored = is_stored.then_some((at, pruned_through));
            anyhow::Ok(is_stored)
        };
        // A store that cannot be used shows in the commits.
        ask().unwrap_or(true)
    }
}
