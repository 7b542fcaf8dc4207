//! The transitions that a changed config brings.

use std::collections::HashSet;

use super::BoundaryTracker;
use super::known::Named;
use crate::boundary::catalog::{Catalog, Look};
use crate::boundary::{Scope, defect};
use crate::evidence::boundary::Boundary;
use crate::evidence::name::ColumnName;
use crate::evidence::record::Halt;
use crate::text;

impl BoundaryTracker {
    /// Conceals what the config's file lists from the next transaction on, even if that config is
    /// never put in force.
    pub fn list_sensitive(&mut self, names: Vec<ColumnName>) {
        self.known.secrets.list(&names);
        self.known.secrets.mark(&self.known.tables);
        self.listed_on_file = names;
        self.next_change = self.known.next_change();
        self.due.catalog = true;
        self.due.policies = true;
    }

    /// What is no longer listed stays concealed in all that committed before this look.
    pub(super) fn lift_unlisted(&mut self, look: &Look) {
        let listed = self.scope.sensitive.iter().chain(&self.listed_on_file).collect();
        self.known.secrets.lift_all_but(&listed, look.wal_after);
        self.catalog_changed();
    }

    /// The boundary that a host would come to, once it had read all that this look saw.
    pub fn preview(mut self, look: &Look) -> Option<Boundary> {
        self.lift_unlisted(look);
        self.absorb(look);
        self.cursor.position = Some(look.wal_after);
        self.catch_up();
        self.known.boundary
    }

    pub fn unknown_sensitive_column(&self, catalog: &Catalog, scope: &Scope) -> Option<String> {
        defect::unknown_sensitive_column(catalog, scope, |name| self.known.secrets.has_found(name))
    }

    /// Puts a changed config's scope in force, or says why it must wait. The look must be of its
    /// tables, and begun after it was read.
    pub fn adopt(&mut self, scope: &Scope, look: &Look) -> Result<Result<(), String>, Halt> {
        let mut defects = defect::find(&look.catalog, scope);
        let watched: HashSet<_> = self.every_table().into_iter().collect();
        defects.retain(|it| it.tables.first().is_some_and(|table| !watched.contains(table)));
        if let Some(first) = defects.first() {
            return Ok(Err(format!("{}. {}", text::first_few(&defects, "; "), first.fix())));
        }
        if let Some(problem) = self.unknown_sensitive_column(&look.catalog, scope) {
            return Ok(Err(problem));
        }
        self.scope = scope.clone();
        self.named = Named::of(scope);
        self.known.secrets.list(&scope.sensitive);
        self.lift_unlisted(look);
        // The same catalogs read differently under another scope.
        self.latest = None;
        self.observe(look).map(Ok)
    }
}
