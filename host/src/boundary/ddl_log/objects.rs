//! The table, functions and event triggers that make up the DDL log, and whether they are intact.

use serde::Deserialize;

use super::{FAILURE_PREFIX, TABLE, facts};
use crate::evidence::name::quoted;
use crate::evidence::sha256::Sha256;

/// What a subscriber needs to take the log's rows.
pub const SUBSCRIBER_TABLE: &str =
    "CREATE TABLE deedglass.ddl_log (id uuid PRIMARY KEY, entry json)";

/// A query of one [`Installation`], or none. `$1` is the publication's name.
pub const INSTALLATION_SQL: &str = include_str!("installation.sql");

/// Grants cannot keep `pg_write_all_data` out. Only an owner has the grant option that this asks for.
const OWNER_ONLY: &str = "CHECK (has_table_privilege(tableoid, 'TRIGGER WITH GRANT OPTION'::text))";
const KEY: &str = "PRIMARY KEY (id)";

/// The commands that are described before as well as after. A trigger that writes at the start of
/// every command would break `DROP INDEX CONCURRENTLY`.
const PAIRED_TAGS: [&str; 9] = [
    "ALTER TABLE",
    "ALTER FOREIGN TABLE",
    "DROP TABLE",
    "DROP FOREIGN TABLE",
    "ALTER TYPE",
    "ALTER SCHEMA",
    "ALTER PUBLICATION",
    "GRANT",
    "REVOKE",
];

/// Every set-up database holds these as they are, and a host trusts no others.
struct Function {
    name: &'static str,
    template: &'static str,
    is_definer: bool,
}

const LOG: Function =
    Function { name: "log_ddl", template: include_str!("log_ddl.sql"), is_definer: true };
/// It runs as whoever made the partition, who owns it.
const ADOPT: Function = Function {
    name: "adopt_partitions",
    template: include_str!("adopt_partitions.sql"),
    is_definer: false,
};

/// The timeout keeps a lock on the log from holding DDL up. The rest keep the plans cheap, however
/// stale the catalogs' statistics are.
const SETTINGS: [(&str, &str); 6] = [
    ("search_path", "pg_catalog, pg_temp"),
    ("standard_conforming_strings", "on"),
    ("lock_timeout", "1000"),
    ("plan_cache_mode", "force_generic_plan"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
];

struct Trigger {
    name: &'static str,
    event: &'static str,
    tags: &'static [&'static str],
    function: Function,
}

/// By name, which is the order that they fire in.
const TRIGGERS: [Trigger; 5] = [
    Trigger { name: "deedglass_drop", event: "sql_drop", tags: &[], function: LOG },
    Trigger { name: "deedglass_end", event: "ddl_command_end", tags: &[], function: LOG },
    Trigger { name: "deedglass_rewrite", event: "table_rewrite", tags: &[], function: LOG },
    Trigger {
        name: "deedglass_start",
        event: "ddl_command_start",
        tags: &PAIRED_TAGS,
        function: LOG,
    },
    Trigger {
        name: "deedglass_then_adopt",
        event: "ddl_command_end",
        tags: &["CREATE TABLE", "ALTER TABLE", "CREATE SCHEMA"],
        function: ADOPT,
    },
];

fn list(tags: &[&str]) -> String {
    format!("'{}'", tags.join("', '"))
}

impl Function {
    fn body(&self) -> String {
        (self.template)
            .replace("{paired_tags}", &list(&PAIRED_TAGS))
            .replace("{failure_prefix}", FAILURE_PREFIX)
            .replace("{facts}", &facts::sql("tables", "types", "schemas", "publications"))
            .replace("{joined}", include_str!("joined.sql").trim_end())
            .replace("{is_own}", include_str!("is_own.sql").trim_end())
    }

    fn create(&self) -> String {
        let security = if self.is_definer { "DEFINER" } else { "INVOKER" };
        let settings = SETTINGS.map(|(name, value)| format!("SET {name} = {value}")).join("\n");
        format!(
            "CREATE FUNCTION deedglass.{}() RETURNS event_trigger LANGUAGE plpgsql SECURITY {security}\n\
             {settings}\nAS $body${}$body$",
            self.name,
            self.body()
        )
    }
}

/// One script, so that a server which refuses event triggers is left with none of it.
///
/// The administrator who runs it keeps everything. These functions run inside every role's DDL, so
/// whoever could replace them could act as any of those roles.
pub fn install(publication: &str) -> String {
    let mut statements = vec![
        format!("CREATE TABLE {TABLE} (id uuid DEFAULT gen_random_uuid(), entry json, {KEY}, {OWNER_ONLY})"),
        format!(
            "DO $revoke$ DECLARE role text; BEGIN
    FOR role IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                FROM pg_class, aclexplode(relacl) WHERE oid = '{TABLE}'::regclass AND grantee <> relowner
    LOOP EXECUTE 'REVOKE ALL ON {TABLE} FROM ' || role; END LOOP;
END $revoke$"
        ),
        // It is always empty, and a dump must be able to lock it.
        format!("GRANT SELECT ON {TABLE} TO PUBLIC"),
        publish(publication),
        LOG.create(),
        ADOPT.create(),
    ];
    for Trigger { name, event, tags, function } in &TRIGGERS {
        let filter =
            if tags.is_empty() { String::new() } else { format!(" WHEN TAG IN ({})", list(tags)) };
        statements.push(format!(
            "CREATE EVENT TRIGGER {name} ON {event}{filter} EXECUTE FUNCTION deedglass.{}()",
            function.name
        ));
        statements.push(format!("ALTER EVENT TRIGGER {name} ENABLE ALWAYS"));
    }
    statements.join(";\n")
}

pub fn publish(publication: &str) -> String {
    format!("ALTER PUBLICATION {} ADD TABLE {TABLE}", quoted(publication))
}

/// Whatever there is of it.
pub fn remove() -> String {
    let triggers =
        TRIGGERS.map(|it| format!("DROP EVENT TRIGGER IF EXISTS {};\n", it.name)).concat();
    format!(
        "{triggers}DROP FUNCTION IF EXISTS deedglass.{}(), deedglass.{}();\nDROP TABLE IF EXISTS {TABLE}",
        LOG.name, ADOPT.name
    )
}

/// The log's objects, as a look finds them.
#[derive(Debug, Deserialize)]
pub struct Installation {
    /// `None` if the table is gone.
    pub owner: Option<String>,
    /// Those that publish all of its rows.
    pub publications: Vec<String>,
    is_plain_table: Option<bool>,
    constraints: Vec<String>,
    triggers: Vec<InstalledTrigger>,
    /// Those of its catalog rows, so that a change shows even once it is undone.
    pub versions: String,
}

#[derive(Debug, Deserialize)]
struct InstalledTrigger {
    name: String,
    event: String,
    tags: Vec<String>,
    function: String,
    body_digest: String,
    is_definer: bool,
    settings: Vec<String>,
    /// It fires in every replication role, and its function has the table's owner.
    is_in_force: bool,
}

impl InstalledTrigger {
    fn is(&self, trigger: &Trigger) -> bool {
        let function = &trigger.function;
        self.is_in_force
            && (&*self.event, &*self.function) == (trigger.event, function.name)
            && self.tags == trigger.tags
            && self.is_definer == function.is_definer
            && self.settings == SETTINGS.map(|(name, value)| format!("{name}={value}"))
            && self.body_digest == hex::encode(Sha256::of(&[function.body().as_bytes()]))
    }
}

impl Installation {
    /// How its objects differ from those that [`install`] makes.
    pub fn damage(&self) -> Option<String> {
        if self.is_plain_table != Some(true) || self.constraints != [OWNER_ONLY, KEY] {
            return Some(format!("the table {TABLE} was altered or dropped"));
        }
        TRIGGERS.iter().find_map(|trigger| {
            let name = trigger.name;
            match self.triggers.iter().find(|it| it.name == name) {
                Some(installed) if installed.is(trigger) => None,
                Some(_) => Some(format!("the event trigger {name} was disabled or altered")),
                None => Some(format!("the event trigger {name} is gone")),
            }
        })
    }

    pub fn is_in(&self, publication: &str) -> bool {
        self.publications.iter().any(|name| name == publication)
    }
}

/// Why a host on this publication cannot use the log.
pub fn flaw(installation: Option<&Installation>, publication: &str) -> Option<String> {
    let Some(installation) = installation else { return Some("it is not installed".into()) };
    let unpublished = || format!("{TABLE} is not in the publication {publication}");
    installation.damage().or_else(|| (!installation.is_in(publication)).then(unpublished))
}
