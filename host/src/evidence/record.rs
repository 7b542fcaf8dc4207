//! The kinds of record, as the store, exports, recordings and fixtures all hold them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::attribution::Action;
use super::boundary::Boundary;
use super::log_change::LogChange;
use super::orders::{Acknowledgement, Silence, StateReset};
use super::rows::Rows;
use super::transaction::Transaction;
use super::{Lsn, Time};

/// The value of `v`.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Kind {
    Boundary,
    Transaction,
    Gap,
    Checkpoint,
    Halt,
    Event,
    Finding,
    Plugins,
    Changes,
    Rows,
}

/// In rising order of weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Class {
    Note,
    Gap,
    Violation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Severity {
    Info,
    Warning,
    Error,
    Critical,
}

#[derive(Debug, Clone)]
pub enum Record {
    Boundary(Arc<Boundary>),
    Transaction(Arc<Transaction>),
    Gap(Box<Gap>),
    Checkpoint(Checkpoint),
    Halt(Box<Halt>),
    Event(Box<Event>),
    Finding(Box<Finding>),
    Plugins(Box<Plugins>),
    /// A part of the rest of the transaction before it: only its commit, its tables and changes.
    Changes(Arc<Transaction>),
    Rows(Arc<Rows>),
}

/// A stretch of the stream that may lack changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub at: Time,
    pub code: String,
    #[serde(default)]
    pub tables: Vec<String>,
    #[serde(default)]
    pub from_lsn: Lsn,
    /// `None` while the gap is open.
    pub to_lsn: Option<Lsn>,
    #[serde(default)]
    pub detail: String,
    /// Only where it is not the usual one for its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
}

impl Gap {
    pub const TRANSACTION_UNREADABLE: &str = "transaction_unreadable";
    pub const COMMITS_LOST: &str = "commits_lost";
    pub const SLOT_ADVANCED: &str = "slot_advanced";

    pub fn covers(&self, commit_lsn: Lsn) -> bool {
        self.from_lsn < commit_lsn && self.to_lsn.is_none_or(|to| commit_lsn <= to)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(default)]
    pub at: Time,
    pub complete_through: Lsn,
}

/// Why the witness stopped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("halted ({code}): {detail}. {way_out}")]
pub struct Halt {
    #[serde(default)]
    pub at: Time,
    pub code: String,
    #[serde(default)]
    pub detail: String,
    #[serde(default)]
    pub way_out: String,
}

/// Something that the host itself noticed or did.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Event {
    #[serde(default)]
    pub at: Time,
    pub code: String,
    #[serde(default)]
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lsn: Option<Lsn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruned: Option<Pruned>,
    /// The login that did it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// What it altered, as Postgres names it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
    /// The watched tables concerned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silence: Option<Silence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StateReset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acknowledgement: Option<Acknowledgement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogChange>,
}

impl Event {
    pub const MISSING: &str = "missing";
    pub const FORGED_MARKER_NONTX: &str = "forged_marker_nontx";
    pub const PRUNED: &str = "pruned";
    pub const TIMELINE_CHANGED: &str = "timeline_changed";
    pub const POLICY_WEAKENED: &str = "policy_weakened";
    pub const LEDGER_TRIMMED: &str = "ledger_trimmed";
    pub const SCHEMA_CHANGED: &str = "schema_changed";
    pub const DDL_LOG_UNUSABLE: &str = "ddl_log_unusable";
    pub const SILENCED: &str = "silenced";
    pub const SILENCE_ENDED: &str = "silence_ended";
    pub const ACKNOWLEDGED: &str = "acknowledged";
    pub const STATE_SET: &str = "plugin_state_set";
    pub const MIRROR_DISCARDED: &str = "mirror_discarded";
    pub const GAP_STILL_OPEN: &str = "gap_still_open";
    pub const WRITES_FAILING: &str = "writes_failing";
    pub const SYNCHRONOUS_STANDBY: &str = "synchronous_standby";
    pub const SUBSCRIBER_AT_RISK: &str = "subscriber_at_risk";
    pub const BACKUP_AT_RISK: &str = "backup_at_risk";
    pub const SIGNING_STARTED: &str = "signing_started";
    pub const LOG_RESTARTED: &str = "log_restarted";
    pub const KEY_ROTATED: &str = "signing_key_rotated";

    /// The detail of one `policy_weakened`. It is stored, and must not change.
    pub const SIGNING_STOPPED: &str =
        "store.signing_key was removed, so records are no longer signed";

    pub fn new(at: Time, code: &str, detail: String) -> Self {
        Self { at, code: code.into(), detail, ..Self::default() }
    }

    /// These join the chain as it is sealed, after the plugins have had their turn.
    pub fn is_of_signing(&self) -> bool {
        self.log.is_some() || self.detail == Self::SIGNING_STOPPED
    }
}

/// What lets a chain be verified after its start is gone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pruned {
    pub through: u64,
    pub through_hash: String,
    /// The hashes of the records up to `through` that were kept because they are still in force.
    pub kept: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The time of the record that it is about, so that a replay gives the same.
    #[serde(default)]
    pub at: Time,
    pub plugin: String,
    pub code: String,
    pub class: Class,
    pub severity: Severity,
    pub message: String,
    /// `None` when it is not about a transaction.
    pub commit_lsn: Option<Lsn>,
    /// The `seq` of each change that it points at.
    #[serde(default)]
    pub changes: Vec<u64>,
    /// What it would have been, had its plugin not been in shadow mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<WouldBe>,
    /// For a violation, what its plugin asked for and was not kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WouldBe {
    pub class: Class,
    pub severity: Severity,
}

impl Finding {
    pub const PLUGIN_SUSPENDED: &str = "plugin_suspended";

    /// A suspension is told once, at a higher severity than on each transaction that it leaves unchecked.
    pub fn is_for_sinks(&self) -> bool {
        let repeats = self.code == Self::PLUGIN_SUSPENDED
            && (self.class, self.severity) == (Class::Gap, Severity::Warning);
        self.shadow.is_none() && !repeats
    }
}

/// The plugins in force from here on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plugins {
    #[serde(default)]
    pub at: Time,
    #[serde(default)]
    pub plugins: Vec<PluginInForce>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PluginInForce {
    /// The file's stem.
    pub plugin: String,
    pub name: String,
    pub version: String,
    pub component_digest: String,
    pub settings_digest: String,
    /// The boundary's `renames` when it came into force: it is shown columns as named then.
    #[serde(default, skip_serializing_if = "super::boundary::is_zero")]
    pub names_as_of: u32,
    /// `None` in the records of release 1.0.0, as are its settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except_roles: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only_roles: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<serde_json::Value>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Its findings are notes, and go to no sink.
    Shadow,
}

impl PluginInForce {
    pub fn is_shadow(&self) -> bool {
        self.mode == Some(Mode::Shadow)
    }
}

/// The common face of findings, gaps, halts and events: what alerts and `--fail-on` judge.
#[derive(Debug, Clone, Copy)]
pub struct Concern<'a> {
    pub class: Class,
    pub severity: Severity,
    /// `None` when the host raised it.
    pub plugin: Option<&'a str>,
    pub code: &'a str,
    pub message: &'a str,
}

impl Concern<'_> {
    /// Stands among plugins' names for the gaps, halts and events that the host raises itself.
    pub const HOST: &'static str = "host";

    pub fn source(&self) -> &str {
        self.plugin.unwrap_or(Self::HOST)
    }
}

impl Record {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Boundary(_) => Kind::Boundary,
            Self::Transaction(_) => Kind::Transaction,
            Self::Gap(_) => Kind::Gap,
            Self::Checkpoint(_) => Kind::Checkpoint,
            Self::Halt(_) => Kind::Halt,
            Self::Event(_) => Kind::Event,
            Self::Finding(_) => Kind::Finding,
            Self::Plugins(_) => Kind::Plugins,
            Self::Changes(_) => Kind::Changes,
            Self::Rows(_) => Kind::Rows,
        }
    }

    pub fn time(&self) -> Time {
        match self {
            Self::Boundary(boundary) => boundary.at,
            Self::Transaction(tx) | Self::Changes(tx) => tx.committed_at,
            Self::Rows(rows) => rows.label.snapshot.at,
            Self::Gap(gap) => gap.at,
            Self::Checkpoint(checkpoint) => checkpoint.at,
            Self::Halt(halt) => halt.at,
            Self::Event(event) => event.at,
            Self::Finding(finding) => finding.at,
            Self::Plugins(plugins) => plugins.at,
        }
    }

    pub fn transaction(&self) -> Option<&Transaction> {
        if let Self::Transaction(tx) = self { Some(tx) } else { None }
    }

    pub fn gap(&self) -> Option<&Gap> {
        if let Self::Gap(gap) = self { Some(gap) } else { None }
    }

    pub fn acknowledgement(&self) -> Option<&Acknowledgement> {
        if let Self::Event(event) = self { event.acknowledgement.as_ref() } else { None }
    }

    /// The code that it is searched by.
    pub fn code(&self) -> Option<&str> {
        let acknowledged = || self.acknowledgement().map(|_| Event::ACKNOWLEDGED);
        self.concern().map(|concern| concern.code).or_else(acknowledged)
    }

    /// A column of the ledger row that the record is about.
    pub fn action_field(&self, column: &str) -> Option<&str> {
        self.action()?.get(column)?.as_deref()
    }

    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Transaction(tx) => tx.action.as_ref(),
            Self::Event(event) => event.action.as_ref(),
            _ => None,
        }
    }

    /// What a person should read after its message.
    pub fn caveat(&self) -> String {
        match self {
            Self::Finding(finding) => finding.partial.as_ref(),
            _ => None,
        }
        .map_or_else(String::new, |what| format!(" (reached on part of the rows: {what})"))
    }

    /// Whether this is a finding about the transaction that it follows.
    pub fn belongs_to_transaction(&self) -> bool {
        matches!(self, Self::Finding(finding) if finding.commit_lsn.is_some())
    }

    pub fn concern(&self) -> Option<Concern<'_>> {
        let (class, severity, plugin, code, message) = match self {
            Self::Finding(finding) => {
                let Finding { class, severity, plugin, code, message, .. } = &**finding;
                (*class, *severity, Some(plugin.as_str()), code, message)
            }
            Self::Gap(gap) => {
                let severity = match gap.code.as_str() {
                    Gap::TRANSACTION_UNREADABLE => Severity::Critical,
                    _ => Severity::Error,
                };
                (Class::Gap, gap.severity.unwrap_or(severity), None, &gap.code, &gap.detail)
            }
            Self::Halt(halt) => (Class::Gap, Severity::Critical, None, &halt.code, &halt.detail),
            Self::Event(event) => {
                let (class, severity) = match event.code.as_str() {
                    Event::PRUNED
                    | Event::SILENCED
                    | Event::SILENCE_ENDED
                    | Event::ACKNOWLEDGED
                    | Event::STATE_SET
                    | Event::MIRROR_DISCARDED => {
                        return None;
                    }
                    Event::FORGED_MARKER_NONTX => (Class::Violation, Severity::Warning),
                    // To sign what was found is also how a rewritten store would come to be signed.
                    _ if event.log.as_ref().is_some_and(|log| log.adopted.is_some()) => {
                        (Class::Note, Severity::Warning)
                    }
                    Event::LEDGER_TRIMMED
                    | Event::SCHEMA_CHANGED
                    | Event::SIGNING_STARTED
                    | Event::KEY_ROTATED => (Class::Note, Severity::Info),
                    Event::TIMELINE_CHANGED
                    | Event::LOG_RESTARTED
                    | Event::DDL_LOG_UNUSABLE
                    | Event::SUBSCRIBER_AT_RISK
                    | Event::BACKUP_AT_RISK => (Class::Note, Severity::Warning),
                    Event::WRITES_FAILING | Event::SYNCHRONOUS_STANDBY => {
                        (Class::Note, Severity::Critical)
                    }
                    _ => (Class::Gap, Severity::Error),
                };
                (class, severity, None, &event.code, &event.detail)
            }
            _ => return None,
        };
        Some(Concern { class, severity, plugin, code, message })
    }

    /// Whether it tells, once, that less is checked, that harm is being done, or that the signing
    /// has changed. No silence or grouping holds such an alert back.
    pub fn is_pressing(&self) -> bool {
        const EVENTS: [&str; 6] = [
            Event::POLICY_WEAKENED,
            Event::DDL_LOG_UNUSABLE,
            Event::WRITES_FAILING,
            Event::SYNCHRONOUS_STANDBY,
            Event::SUBSCRIBER_AT_RISK,
            Event::BACKUP_AT_RISK,
        ];
        match self {
            Self::Halt(_) => true,
            Self::Event(event) => EVENTS.contains(&&*event.code) || event.log.is_some(),
            Self::Finding(finding) => finding.code == Finding::PLUGIN_SUSPENDED,
            _ => false,
        }
    }

    /// Roughly the memory it holds, for bounding queues.
    pub fn weight(&self) -> usize {
        match self {
            Self::Transaction(tx) | Self::Changes(tx) => tx.weight(),
            Self::Rows(rows) => rows.inserts.weight(),
            other => 256 + other.concern().map_or(0, |concern| concern.message.len()),
        }
    }
}
