//! The steps that install and remove the DDL log.

use super::planner::{Planner, StepKind};
use crate::boundary::ddl_log::objects::{self, Installation};
use crate::boundary::ddl_log::{MARK_AS_INIT, TABLE};
use crate::evidence::name::quoted;

impl<'a> Planner<'a> {
    fn installed_log(&self) -> Option<&'a Installation> {
        self.catalog.ddl_log.as_ref()
    }

    /// Whether the log is reporting to this publication already, and goes on to.
    pub(super) fn is_logged(&self) -> bool {
        self.scope.ddl_log && objects::flaw(self.installed_log(), &self.scope.publication).is_none()
    }

    fn owns_log(&mut self) -> bool {
        let owner = self.installed_log().and_then(|log| log.owner.as_deref());
        owner.is_none_or(|owner| self.acts_as(owner))
    }

    /// Ahead of the steps that publish tables.
    pub(super) fn mark_as_init(&mut self) {
        let watched = self.catalog.watched(self.scope);
        let joining: Vec<_> = watched.values().filter(|it| it.table.member.is_none()).collect();
        if self.is_logged()
            && joining.iter().any(|it| self.owns(it.table))
            && self.controls_publication()
        {
            let why = "Tell the DDL log that this is routine";
            self.step(true, why, MARK_AS_INIT).kind = StepKind::Borrows;
        }
    }

    /// Last, so that the log does not describe the set-up.
    pub(super) fn set_ddl_log_up(&mut self) {
        let publication = &self.scope.publication;
        match self.installed_log() {
            _ if !self.scope.ddl_log => self.leave_ddl_log(),
            Some(log) if log.damage().is_none() => {
                if !log.is_in(publication) {
                    let possible = self.owns_log() && self.controls_publication();
                    self.step(possible, "Read the DDL log", objects::publish(publication));
                }
            }
            _ => self.install_ddl_log(),
        }
    }

    fn install_ddl_log(&mut self) {
        let mut statements = Vec::from_iter(self.installed_log().map(|_| objects::remove()));
        let is_superuser = self.setup.user_role().superuser;
        // A service gives its administrators powers that the catalogs do not show.
        let is_worth_trying = self.setup.around.service.is_managed()
            && self.owns_log()
            && self.controls_schema()
            && self.controls_publication();
        if !is_superuser && is_worth_trying {
            statements
                .push(format!("GRANT USAGE ON SCHEMA deedglass TO {}", quoted(&self.setup.user)));
        }
        statements.push(objects::install(&self.scope.publication));
        let others = self.installed_log().into_iter().flat_map(|log| &log.publications);
        statements.extend(
            others.filter(|it| **it != self.scope.publication).map(|it| objects::publish(it)),
        );
        let why = "The DDL log: event triggers that explain changes of the schema";
        let step = self.step(is_superuser || is_worth_trying, why, statements.join(";\n"));
        if !is_superuser && is_worth_trying {
            step.kind = StepKind::Tentative;
        }
    }

    /// Removes it, unless another connector reads it.
    pub(super) fn leave_ddl_log(&mut self) {
        let (Some(log), publication) = (self.installed_log(), &self.scope.publication) else {
            return;
        };
        if log.publications.iter().all(|name| name == publication) {
            let possible = self.owns_log() && self.controls_schema();
            self.step(possible, "Remove the DDL log", objects::remove());
        } else if log.is_in(publication) {
            let possible = self.controls_publication();
            let sql = format!("ALTER PUBLICATION {} DROP TABLE {TABLE}", quoted(publication));
            self.step(possible, "Stop reading the DDL log", sql);
        }
    }
}
