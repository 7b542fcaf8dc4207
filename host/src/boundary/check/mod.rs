//! The lines of `check`: is the database ready to be witnessed?

mod access;
pub mod failover;
mod neighbours;
mod server;
mod tables;

use std::collections::HashSet;

use serde::Serialize;

use super::catalog::Catalog;
use super::hazards::Hazard;
use super::history::System;
use super::setup::{Setup, Slot};
use super::tracker::Cursor;
use super::{RUN_INIT, Scope};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pass,
    Note,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub id: &'static str,
    pub status: Status,
    pub message: String,
    pub fix: Option<String>,
}

/// Everything that the checks judge.
pub struct Subject<'a> {
    pub scope: &'a Scope,
    pub catalog: &'a Catalog,
    pub setup: &'a Setup,
    pub slot_name: &'a str,
    pub slot: Option<&'a Slot>,
    /// From the store, if there is one.
    pub cursor: Option<&'a Cursor>,
    /// What a replication connection found, or why it failed.
    pub system: Result<System, String>,
    pub transport: Transport,
    pub application_name: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// A Unix socket or loopback, without TLS.
    Local,
    Plain,
    UnverifiedTls,
    VerifiedTls,
}

/// What one check found. Its line takes the worst status, and tells of everything.
#[derive(Default)]
struct Remarks(Vec<(Status, String, Option<String>)>);

impl Remarks {
    fn note(&mut self, message: impl Into<String>) {
        self.0.push((Status::Note, message.into(), None));
    }

    fn warn(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push((Status::Warn, message.into(), Some(fix.into())));
    }

    fn fail(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push((Status::Fail, message.into(), Some(fix.into())));
    }

    fn hazard(&mut self, status: Status, hazard: Hazard) {
        self.0.push((status, hazard.message, Some(hazard.fix)));
    }

    fn line(mut self, id: &'static str, all_well: impl Into<String>) -> Line {
        self.0.sort_by_key(|(status, ..)| std::cmp::Reverse(*status));
        let Some(&(status, ..)) = self.0.first() else {
            return Line { id, status: Status::Pass, message: all_well.into(), fix: None };
        };
        let mut seen = HashSet::new();
        let fixes = self.0.iter().filter_map(|(.., fix)| fix.as_deref());
        let fixes: Vec<_> = fixes.filter(|fix| seen.insert(*fix)).collect();
        let messages: Vec<_> = self.0.iter().map(|(_, message, _)| message.as_str()).collect();
        Line {
            id,
            status,
            message: messages.join("; "),
            fix: (!fixes.is_empty()).then(|| fixes.join(". ")),
        }
    }
}

pub fn all(subject: &Subject<'_>) -> Vec<Line> {
    let mut lines = vec![
        server::connection(subject),
        server::version(subject.setup),
        server::wal_level(subject.setup),
        server::slot_capacity(subject),
        server::wal_keep_cap(subject.setup),
        access::schema(subject),
        access::begin_action(subject),
        access::agent_role(subject),
        access::witness_role(subject),
        tables::watched_tables(subject),
        tables::triggers(subject),
        writable_watched(subject.scope),
        tables::publication(subject),
        server::slot(subject),
        server::tls(subject.transport),
        neighbours::backups(subject.setup),
        neighbours::subscribers(subject),
        neighbours::synchronous_standby(subject),
        neighbours::future_writes(subject),
        tables::new_tables(subject.setup),
    ];
    lines.extend(access::service_roles(subject));
    lines.extend(tables::ddl_log(subject));
    lines.extend(access::mirrored_tables(subject));
    lines
}

/// From how many plugins took their settings and the boundary, and why the others did not.
pub fn plugins(started: usize, problems: Vec<String>) -> Line {
    let mut remarks = Remarks::default();
    for problem in problems {
        remarks.fail(problem, "Correct the plugin's settings file, or remove the plugin");
    }
    if started == 0 {
        remarks.note("none is running, so no policy is checked");
    }
    remarks.line(
        "plugins",
        format!("{} started on the live boundary", text::counted(started as u64, "plugin")),
    )
}

/// What can be said when the database cannot be reached.
pub fn without_database(scope: &Scope, error: String) -> Vec<Line> {
    let mut remarks = Remarks::default();
    remarks.fail(error, "Correct witness_dsn; `pgwitness init --apply` creates the role. The other checks need a connection");
    vec![remarks.line("connection", ""), writable_watched(scope)]
}

/// For a store in Postgres. `opened` is what is wrong with where it is, or why it cannot be used.
pub fn store(place: &str, opened: Result<Vec<String>, String>) -> Line {
    let mut remarks = Remarks::default();
    match opened {
        Ok(concerns) => concerns.into_iter().for_each(|it| {
            let (message, fix) = it.rsplit_once("; ").unwrap_or((&it, ""));
            remarks.warn(message, fix);
        }),
        Err(error) => remarks.fail(error, "Correct store.url, or start its server"),
    }
    remarks.line("store", format!("{place}, apart from the watched cluster"))
}

/// A line on filters that name nothing, if there are any.
pub fn names(problems: Vec<String>) -> Option<Line> {
    let mut remarks = Remarks::default();
    for problem in problems {
        remarks.warn(problem, "Correct the name: until then that filter picks nothing");
    }
    Some(remarks.line("names", "")).filter(|line| line.status != Status::Pass)
}

fn writable_watched(scope: &Scope) -> Line {
    let mut remarks = Remarks::default();
    if let Some(problem) = scope.unwatched_writable() {
        remarks.fail(problem, "Add that line to the config, then run `pgwitness init --apply`");
    }
    remarks.line("writable_watched", "every writable table is watched")
}
