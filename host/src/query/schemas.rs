//! The shapes of what is sent as stored lines, for the OpenAPI document. A test holds each to what
//! a running host really sends.

#![expect(dead_code, reason = "these types are only described, never made")]

use serde_json::{Map, Value};
use utoipa::ToSchema;

type Object = Map<String, Value>;

#[derive(ToSchema)]
pub struct PageOf<T: ToSchema> {
    items: Vec<T>,
    /// The `after` of the next page; null on the last.
    #[schema(required)]
    next: Option<u64>,
    /// Why it may be incomplete; absent if it is not.
    #[schema(required = false)]
    warnings: Vec<String>,
}

#[derive(ToSchema)]
pub struct Transaction {
    n: u64,
    hash: String,
    commit_lsn: String,
    xid: u64,
    committed_at: String,
    class: String,
    verdict: String,
    #[schema(required)]
    action: Option<Object>,
    total: u64,
    flags: Vec<String>,
    counts: Object,
    changed_columns: Object,
    tables: Object,
    changes: Vec<Object>,
    messages: Vec<Object>,
    changes_digest: String,
}

#[derive(ToSchema)]
pub struct Finding {
    n: u64,
    hash: String,
    at: String,
    plugin: String,
    code: String,
    class: String,
    severity: String,
    message: String,
    #[schema(required)]
    commit_lsn: Option<String>,
    changes: Vec<u64>,
    /// The `class` and `severity` that it would have had, if its plugin is in shadow mode.
    shadow: Option<Object>,
    /// For a violation that was reached on part of the rows, what was not kept.
    partial: Option<String>,
    acknowledged: Option<Acknowledged>,
}

#[derive(ToSchema)]
pub struct Gap {
    id: u64,
    at: String,
    code: String,
    tables: Vec<String>,
    from_lsn: String,
    #[schema(required)]
    to_lsn: Option<String>,
    detail: String,
    /// `info` for routine DDL; absent otherwise.
    severity: Option<String>,
    acknowledged: Option<Acknowledged>,
}

/// Who marked a finding or gap as handled, and why.
#[derive(ToSchema)]
pub struct Acknowledged {
    /// Of the event.
    n: u64,
    at: String,
    by: String,
    note: String,
}

/// A transaction in the short form, with only its changes to one row.
#[derive(ToSchema)]
pub struct HistoryStep {
    n: u64,
    hash: String,
    commit_lsn: String,
    xid: u64,
    committed_at: String,
    class: String,
    verdict: String,
    #[schema(required)]
    action: Option<Object>,
    total: u64,
    flags: Vec<String>,
    counts: Object,
    changed_columns: Object,
    findings: Vec<Object>,
    changes: Vec<Object>,
}

#[derive(ToSchema)]
pub struct Plugin {
    plugin: String,
    name: String,
    version: String,
    component_digest: String,
    settings_digest: String,
    /// `enforce` or `shadow`
    mode: Option<String>,
    except_roles: Option<Vec<String>>,
    only_roles: Option<Vec<String>>,
    settings: Option<Object>,
    #[schema(required)]
    suspended: Option<String>,
}

#[derive(ToSchema)]
pub struct Receipt {
    v: u64,
    /// Always `receipt`.
    r#type: String,
    /// Each has its `index` in the tree, the `path` that proves it, and the `record`.
    records: Vec<Object>,
    /// A C2SP tlog-checkpoint note.
    checkpoint: String,
    /// A signed note: the verdict, and that no other finding or gap bears on it.
    statement: String,
    /// With `extends`: the `size` of the earlier head, and the `path` that proves it.
    #[schema(required = false)]
    extends: Vec<Object>,
}

#[derive(ToSchema)]
pub struct Changes {
    /// As in a transaction's `changes`.
    items: Vec<Object>,
    /// The `after` of the next page; null on the last.
    #[schema(required)]
    next: Option<u64>,
    /// The `seq` of the last change that is kept; 0 if none is.
    last_kept: u64,
}

/// A record as an export has it.
#[derive(ToSchema)]
pub struct Record {
    n: u64,
    r#type: String,
    at: String,
}
