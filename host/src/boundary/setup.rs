//! What `init` and `check` need to know beyond the catalog snapshot: settings, roles and grants.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::ledger::{AGENT, GUARD_BODY};
use super::notes::{Identity, Notes};
use super::surroundings::Surroundings;
use crate::evidence::Position;
use crate::evidence::name::TableName;

#[derive(Debug, Deserialize)]
pub struct Setup {
    /// Such as 170005.
    pub version: u32,
    pub database: String,
    pub in_recovery: bool,
    pub wal_level: String,
    pub max_slots: u32,
    pub used_slots: u32,
    pub max_senders: u32,
    pub used_senders: u32,
    /// `None` when a slot may hold WAL without limit.
    pub wal_keep_cap: Option<String>,
    pub user: String,
    pub database_owner: String,
    /// `createrole_self_grant` would make the user a member of each role that it creates.
    pub joins_new_roles: bool,
    /// The user, and whichever exist of the three roles, the service roles and `rds_replication`.
    pub roles: BTreeMap<String, Role>,
    /// The roles whose privileges the user has.
    pub user_acts_as: Vec<String>,
    pub everyone_can_connect: bool,
    pub schema_owner: Option<String>,
    #[serde(skip)]
    pub notes: Notes,
    /// Whether the database's owner has what is granted to `pg_database_owner`.
    pub owner_inherits: bool,
    /// Other logins, agents aside, that can read every table but the ledger.
    pub readers_without_ledger: Vec<String>,
    #[serde(skip)]
    pub around: Surroundings,
    pub ledger_has_xid_index: bool,
    /// Roles other than its owner that are granted writes on the ledger, or would be by default.
    pub ledger_writers: Vec<String>,
    /// Logins, other than superusers, that `pg_write_all_data` lets insert into it.
    pub ledger_writers_by_role: Vec<String>,
    pub ledger_guard: Option<LedgerGuard>,
    pub ledger_has_row_security: bool,
    pub everyone_can_begin_actions: bool,
    pub tables: BTreeMap<u32, TableSetup>,
    /// Everything that an agent can write.
    pub agent_writes: Vec<AgentWrite>,
}

/// The function that refuses direct inserts into the ledger.
#[derive(Debug, Deserialize)]
pub struct LedgerGuard {
    pub owner: String,
    pub body: String,
    /// It runs with the caller's rights, before every insert, whatever the replication role.
    pub fires: bool,
}

#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub struct Role {
    pub superuser: bool,
    pub login: bool,
    pub inherits: bool,
    /// By its attribute, or by `rds_replication`.
    pub replication: bool,
    pub creates_roles: bool,
    pub can_connect: bool,
    pub creates_in_database: bool,
    /// The user may grant this role.
    pub grantable: bool,
    pub uses_schema: bool,
    pub reads_ledger: bool,
    pub begins_actions: bool,
}

#[derive(Debug, Deserialize)]
pub struct TableSetup {
    pub owner: String,
    pub schema_owner: String,
    pub agent_uses_schema: bool,
    pub agent_can_write: bool,
    pub agent_has_own_grant: bool,
    pub witness_uses_schema: bool,
    pub witness_can_read: bool,
    /// Row security is on, and the witness does not bypass it.
    pub hides_rows_from_witness: bool,
    /// As the connected role: it may read every row.
    pub user_can_read: bool,
    /// The sequences behind its columns' defaults that the agent cannot use, with their owners.
    pub agent_lacks_sequences: Vec<(TableName, String)>,
    /// Row security is on, and no policy lets the agent write.
    pub agent_lacks_policy: bool,
    pub identity: Identity,
    /// The indexes that could be its replica identity.
    pub identity_indexes: Vec<(u32, String)>,
    /// A subscription fills it.
    pub is_subscribed: bool,
    /// Triggers, rules and cascading foreign keys, by name.
    pub side_effects: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct AgentWrite {
    /// The agent role, or a login that is a member of it.
    pub agent: String,
    /// The role that holds the privilege.
    pub through: String,
    pub oid: u32,
    pub table: TableName,
}

/// A replication slot as the server lists it.
#[derive(Debug, Deserialize)]
pub struct Slot {
    /// `None` for a physical slot.
    pub plugin: Option<String>,
    pub in_this_database: bool,
    pub two_phase: bool,
    pub temporary: bool,
    pub invalidated: bool,
    pub invalidation_reason: Option<String>,
    /// Standbys may copy it.
    pub is_failover: bool,
    /// It is such a copy.
    pub is_synced: bool,
    pub active_pid: Option<i32>,
    /// The `application_name` of that process.
    pub reader: Option<String>,
    /// Its sender is held back by `synchronized_standby_slots`.
    pub waits_for_standby: bool,
    pub confirmed: Option<Position>,
    pub restart: Option<Position>,
}

/// A table that a starter config can offer.
#[derive(Debug, Deserialize)]
pub struct TableSummary {
    pub schema: String,
    pub name: String,
    pub columns: Vec<String>,
    /// Why it cannot be watched as it is.
    pub obstacle: Option<String>,
}

impl Setup {
    pub fn role(&self, name: &str) -> Option<Role> {
        self.roles.get(name).copied()
    }

    pub fn ledger_is_guarded(&self) -> bool {
        self.ledger_guard.as_ref().is_some_and(|guard| {
            guard.fires && guard.body.split_whitespace().eq(GUARD_BODY.split_whitespace())
        })
    }

    pub fn publishes_generated_columns(&self) -> bool {
        self.version >= 180_000
    }

    pub fn user_role(&self) -> Role {
        self.role(&self.user).unwrap_or_default()
    }
}

impl TableSetup {
    /// What is wrong and the fix, if row security keeps agents from writing it.
    pub fn missing_policy(&self, name: &TableName) -> Option<(String, String)> {
        self.agent_lacks_policy.then(|| {
            let message =
                format!("{} has row security, and no policy lets {AGENT} write", name.typed());
            (message, format!("Run CREATE POLICY agents ON {} TO {AGENT} USING (…)", name.sql()))
        })
    }
}

impl Slot {
    /// Why the witness cannot read from it.
    pub fn conflict(&self) -> Option<&'static str> {
        match self.plugin.as_deref() {
            None => Some("is a physical slot"),
            Some(_) if !self.in_this_database => Some("belongs to another database"),
            Some("pgoutput") if self.two_phase => Some("has two_phase on"),
            Some("pgoutput") => self.temporary.then_some("is another session's temporary slot"),
            Some(_) => Some("uses another output plugin than pgoutput"),
        }
    }

    pub fn retained_bytes(&self, wal_end: Position) -> u64 {
        self.restart.map_or(0, |restart| wal_end.bytes_since(restart))
    }

    /// Whether the slot could have been the witness's, and so is its to drop.
    pub fn is_pgoutput_here(&self) -> bool {
        self.plugin.as_deref() == Some("pgoutput") && self.in_this_database
    }
}
