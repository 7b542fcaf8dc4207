//! The objects that `init` creates so that actions can be attributed.

use super::catalog::BeginAction;
use crate::evidence::Time;
use crate::evidence::attribution::TRIM_PREFIX;

pub const OWNER: &str = "deedglass_owner";
pub const AGENT: &str = "deedglass_agent";
pub const WITNESS: &str = "deedglass_witness";

pub const FUNCTION: &str = "deedglass.begin_action(text, text, text, text, text)";
pub const COLUMNS: [&str; 8] = [
    "action_id",
    "org_id",
    "agent_id",
    "intent_hash",
    "sql_digest",
    "xid8",
    "created_at",
    "db_role",
];

pub const CREATE_TABLE: &str = "\
CREATE TABLE deedglass.ledger (
    action_id text PRIMARY KEY,
    org_id text,
    agent_id text,
    intent_hash text,
    sql_digest text,
    xid8 xid8 NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    db_role text
)";

/// What a subscriber needs to take the ledger's rows.
pub const SUBSCRIBER_TABLE: &str = "CREATE SCHEMA deedglass; CREATE TABLE deedglass.ledger (action_id text \
    PRIMARY KEY, org_id text, agent_id text, intent_hash text, sql_digest text, xid8 xid8, created_at \
    timestamptz, db_role text)";

/// Every set-up database holds this text, and a host halts on any other: it must not change.
const BODY: &str = "
BEGIN
    IF coalesce(action_id, '') = '' OR greatest(
        octet_length(action_id), octet_length(org_id), octet_length(agent_id),
        octet_length(intent_hash), octet_length(sql_digest)) > 1024
    THEN
        RAISE invalid_parameter_value
            USING MESSAGE = 'begin_action needs an action_id, and takes 1024 bytes at most in each argument';
    END IF;
    xid8 := pg_current_xact_id();
    INSERT INTO deedglass.ledger
        (action_id, org_id, agent_id, intent_hash, sql_digest, xid8, created_at, db_role)
    VALUES (action_id, org_id, agent_id, intent_hash, sql_digest, xid8, clock_timestamp(), session_user);
    marker_lsn := pg_logical_emit_message(true, 'deedglass', action_id);
END
";

const SETTINGS: [&str; 1] = ["search_path=pg_catalog, pg_temp"];

pub fn create_function() -> String {
    format!(
        "CREATE OR REPLACE FUNCTION deedglass.begin_action(
    action_id text, org_id text, agent_id text, intent_hash text, sql_digest text,
    OUT xid8 xid8, OUT marker_lsn pg_lsn)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body${BODY}$body$"
    )
}

/// Runs a `GRANT` or `REVOKE` on the function, and notes in its comment which versions of its row
/// came before. A look that last saw one of those knows that nothing else happened to it.
pub fn regrant(statement: &str) -> String {
    let mut tag = String::from("grant");
    while statement.contains(&format!("${tag}$")) {
        tag.push('_');
    }
    format!(
        "DO ${tag}$
DECLARE versions text := (
    SELECT concat_ws(' ', f.xmin, substring(description FROM 'versions ((?:[0-9]+ ?){{1,20}})'))
    FROM pg_proc f
    LEFT JOIN pg_description d ON objoid = f.oid AND classoid = f.tableoid AND d.xmin = f.xmin
    WHERE f.oid = '{FUNCTION}'::regprocedure);
BEGIN
    {statement};
    EXECUTE format('COMMENT ON FUNCTION {FUNCTION} IS %L',
        'Only its grants differ from versions ' || trim(versions));
END ${tag}$"
    )
}

/// What the statement of [`trim`] did, as it leaves that in the setting `pgwitness.trim`.
#[derive(Debug, Default, serde::Deserialize)]
pub struct TrimRound {
    pub removed: u64,
    pub last_xid: Option<u64>,
    /// The first row that stays is old enough to go.
    pub has_more: bool,
}

/// Deletes some of the first rows by xid: those past `after`, below `below`, and ahead of any
/// that is not old enough.
pub fn trim(after: u64, below: u64, before: Time) -> String {
    const ROWS: u32 = 50_000;
    format!(
        "SELECT pg_logical_emit_message(true, '{TRIM_PREFIX}', '');
WITH first AS (
    SELECT xid8, created_at < '{before}' AS is_old FROM deedglass.ledger
    WHERE xid8 > '{after}' ORDER BY xid8 FETCH FIRST {ROWS} ROWS WITH TIES
), stop AS (
    SELECT min(xid8) AS xid8 FROM first WHERE NOT is_old OR xid8 >= '{below}'
), gone AS (
    DELETE FROM deedglass.ledger WHERE xid8 > '{after}' AND xid8 <= (
        SELECT max(xid8) FROM first WHERE (xid8 >= (SELECT xid8 FROM stop)) IS NOT TRUE)
    RETURNING xid8
)
SELECT set_config('pgwitness.trim', json_build_object(
    'removed', count(*),
    'last_xid', max(xid8)::text::int8,
    'has_more', EXISTS (SELECT FROM first JOIN stop USING (xid8) WHERE is_old))::text, true)
FROM gone"
    )
}

pub const GUARD_FUNCTION: &str = "deedglass.guard_ledger()";

/// Grants cannot keep `pg_write_all_data` out, and row security would break an owner's `pg_dump`.
pub const GUARD_BODY: &str = "
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'only deedglass.begin_action may write the ledger';
    END IF;
    RETURN NULL;
END
";

pub fn create_guard() -> [String; 3] {
    [
        format!(
            "CREATE OR REPLACE FUNCTION {GUARD_FUNCTION} RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $body${GUARD_BODY}$body$"
        ),
        // The condition spares `begin_action` the call.
        format!(
            "CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON deedglass.ledger
FOR EACH STATEMENT WHEN (current_user <> '{OWNER}') EXECUTE FUNCTION {GUARD_FUNCTION}"
        ),
        "ALTER TABLE deedglass.ledger ENABLE ALWAYS TRIGGER guard".into(),
    ]
}

/// How the function differs from the one that `init` creates, its owner aside.
pub fn function_flaw(function: Option<&BeginAction>) -> Option<&'static str> {
    let Some(function) = function else { return Some("deedglass.begin_action does not exist") };
    // A plan pasted into psql may come with other line endings.
    if !function.body.split_whitespace().eq(BODY.split_whitespace())
        || function.language != "plpgsql"
    {
        Some("the body of deedglass.begin_action was changed")
    } else if !function.security_definer || function.strict || function.settings != SETTINGS {
        Some("the settings of deedglass.begin_action were changed")
    } else {
        None
    }
}

#[cfg(test)]
pub fn function_as_made() -> BeginAction {
    BeginAction {
        version: super::catalog::RowVersion(1, 1),
        owner: OWNER.into(),
        body: BODY.into(),
        language: "plpgsql".into(),
        security_definer: true,
        strict: false,
        settings: SETTINGS.map(str::to_owned).to_vec(),
        defined_by: Some(1),
        regranted_from: Vec::new(),
    }
}
