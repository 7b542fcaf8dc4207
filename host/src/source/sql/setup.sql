WITH RECURSIVE own AS (
    -- By oid, since a name in a schema that the user cannot use would be an error.
    SELECT n.oid AS schema, n.nspowner, c.oid AS ledger, c.relowner, c.relacl, c.relrowsecurity, f.oid AS function,
           agent.oid AS agent, coalesce(agent.rolname, 'public') AS agent_name,
           coalesce((SELECT rolname FROM pg_roles WHERE rolname = 'deedglass_witness'), 'public') AS witness_name
    FROM (SELECT) one_row
    LEFT JOIN pg_namespace n ON nspname = 'deedglass'
    LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = 'ledger'
    LEFT JOIN pg_proc f ON pronamespace = n.oid AND proname = 'begin_action' AND proargtypes = '25 25 25 25 25'
    LEFT JOIN pg_roles agent ON rolname = 'deedglass_agent'
), memberships AS (
    -- From Postgres 16, a role's creator is a member that can neither inherit it nor become it.
    SELECT roleid, member FROM pg_auth_members m
    WHERE coalesce((to_jsonb(m) ->> 'inherit_option')::bool OR (to_jsonb(m) ->> 'set_option')::bool, true)
), agents AS (
    SELECT agent AS oid FROM own WHERE agent IS NOT NULL
    UNION SELECT member FROM memberships JOIN agents ON roleid = agents.oid
), reachable AS (
    SELECT oid AS agent, oid AS role FROM agents
    UNION SELECT agent, roleid FROM memberships JOIN reachable ON member = role
)
SELECT json_build_object(
    'version', current_setting('server_version_num')::int,
    'database', current_database(),
    'in_recovery', pg_is_in_recovery(),
    'wal_level', current_setting('wal_level'),
    'max_slots', current_setting('max_replication_slots')::int,
    'used_slots', (SELECT count(*) FROM pg_replication_slots),
    'max_senders', current_setting('max_wal_senders')::int,
    'used_senders', (SELECT count(*) FROM pg_stat_replication),
    'wal_keep_cap', nullif(current_setting('max_slot_wal_keep_size'), '-1'),
    'user', current_user,
    'database_owner', (SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()),
    'owner_inherits', (
        SELECT pg_has_role(datdba, 'pg_database_owner', 'USAGE') FROM pg_database WHERE datname = current_database()),
    'joins_new_roles', coalesce(current_setting('createrole_self_grant', true), '') <> '',
    'roles', (
        SELECT json_object_agg(rolname, json_build_object(
            'superuser', rolsuper,
            'login', rolcanlogin,
            'inherits', rolinherit,
            'replication', rolreplication OR NOT rolsuper AND pg_has_role(oid, to_regrole('rds_replication'), 'MEMBER') IS TRUE,
            'creates_roles', rolcreaterole,
            'can_connect', has_database_privilege(oid, current_database(), 'CONNECT'),
            'creates_in_database', has_database_privilege(oid, current_database(), 'CREATE'),
            'grantable', pg_has_role(oid, 'MEMBER WITH ADMIN OPTION'),
            'uses_schema', has_schema_privilege(oid, own.schema, 'USAGE') IS TRUE,
            'reads_ledger', has_table_privilege(oid, own.ledger, 'SELECT') IS TRUE,
            'begins_actions', has_function_privilege(oid, own.function, 'EXECUTE') IS TRUE))
        FROM pg_roles
        WHERE rolname IN (current_user, 'deedglass_owner', 'deedglass_agent', 'deedglass_witness', 'rds_replication')
           OR rolname = ANY ($2)),
    'user_acts_as', ARRAY(SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE')),
    'everyone_can_connect', has_database_privilege('public', current_database(), 'CONNECT'),
    'schema_owner', pg_get_userbyid(own.nspowner),
    'readers_without_ledger', ARRAY(
        SELECT rolname FROM pg_roles r
        WHERE rolcanlogin AND NOT rolsuper AND rolname <> 'deedglass_witness' AND oid NOT IN (SELECT oid FROM agents)
          AND NOT pg_has_role(oid, 'pg_read_all_data', 'USAGE')
          AND NOT pg_has_role(oid, (SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE')
          AND has_database_privilege(oid, current_database(), 'CONNECT')
          AND (has_schema_privilege(oid, own.schema, 'USAGE') AND has_table_privilege(oid, own.ledger, 'SELECT')) IS NOT TRUE
          AND NOT EXISTS (
              SELECT FROM pg_class c
              WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 AND c.relnamespace IS DISTINCT FROM own.schema
                AND NOT has_table_privilege(r.oid, c.oid, 'SELECT'))
        ORDER BY 1),
    'ledger_has_xid_index', EXISTS (
        SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
        WHERE indrelid = own.ledger AND attname = 'xid8'),
    'ledger_writers', ARRAY(
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END
        FROM (SELECT own.relacl AS acl, own.relowner AS owner
              UNION ALL SELECT attacl, own.relowner FROM pg_attribute WHERE attrelid = own.ledger
              UNION ALL SELECT defaclacl, defaclrole FROM pg_default_acl
              WHERE own.ledger IS NULL AND defaclobjtype = 'r' AND pg_get_userbyid(defaclrole) = current_user
                AND defaclnamespace IN (0, own.schema)) acls,
             aclexplode(acl)
        WHERE grantee <> owner AND privilege_type IN ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'TRIGGER')),
    'ledger_writers_by_role', ARRAY(
        SELECT rolname FROM pg_roles
        WHERE rolcanlogin AND NOT rolsuper AND pg_has_role(oid, 'pg_write_all_data', 'MEMBER') ORDER BY 1),
    'ledger_guard', (
        SELECT json_build_object(
            'owner', pg_get_userbyid(proowner),
            'body', prosrc,
            'fires', NOT prosecdef AND EXISTS (
                SELECT FROM pg_trigger
                WHERE tgrelid = own.ledger AND tgfoid = f.oid AND tgenabled = 'A' AND tgtype = 62))
        FROM pg_proc f WHERE pronamespace = own.schema AND proname = 'guard_ledger' AND pronargs = 0),
    'ledger_has_row_security', own.relrowsecurity IS TRUE,
    'everyone_can_begin_actions', has_function_privilege('public', own.function, 'EXECUTE') IS TRUE,
    'tables', (
        SELECT coalesce(json_object_agg(c.oid, json_build_object(
            'owner', pg_get_userbyid(c.relowner),
            'schema_owner', pg_get_userbyid(n.nspowner),
            'agent_uses_schema', has_schema_privilege(own.agent_name, n.oid, 'USAGE'),
            'witness_uses_schema', has_schema_privilege(own.witness_name, n.oid, 'USAGE'),
            'witness_can_read', has_table_privilege(own.witness_name, c.oid, 'SELECT'),
            'hides_rows_from_witness', c.relrowsecurity
                AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = own.witness_name AND (rolbypassrls OR rolsuper)),
            'user_can_read', has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
                AND NOT row_security_active(c.oid),
            'agent_can_write', (
                SELECT bool_and(has_table_privilege(own.agent_name, c.oid, privilege))
                FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege),
            'agent_has_own_grant', EXISTS (
                SELECT FROM aclexplode(c.relacl)
                WHERE grantee = own.agent AND privilege_type IN ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE')),
            'agent_lacks_sequences', ARRAY(
                SELECT json_build_array(json_build_object('schema', sn.nspname, 'name', s.relname), pg_get_userbyid(s.relowner))
                FROM pg_class s JOIN pg_namespace sn ON sn.oid = s.relnamespace
                WHERE s.oid = ANY (ARRAY(
                    SELECT objid FROM pg_depend
                    WHERE classid = c.tableoid AND refclassid = c.tableoid AND refobjid = c.oid AND deptype = 'a'
                    -- No join, and no index on refclassid: with stale statistics, either reads all of pg_depend.
                    UNION SELECT refobjid FROM pg_depend
                    WHERE classid = 'pg_attrdef'::regclass AND refclassid::int8 = c.tableoid::int8
                      AND objid = ANY (ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = c.oid))))
                  AND CASE s.relkind WHEN 'S' THEN NOT has_sequence_privilege(own.agent_name, s.oid, 'USAGE') END),
            'agent_lacks_policy', c.relrowsecurity
                AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = own.agent AND rolbypassrls)
                AND NOT EXISTS (
                    SELECT FROM pg_policy, unnest(polroles) grantee
                    WHERE polrelid = c.oid AND polpermissive AND polcmd <> 'r'
                      AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(own.agent, grantee, 'USAGE') END),
            'identity', CASE c.relreplident
                WHEN 'd' THEN '"default"' WHEN 'f' THEN '"full"'
                ELSE coalesce((
                    SELECT json_build_object('index', i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                    WHERE indrelid = c.oid AND indisreplident), '"nothing"') END,
            'identity_indexes', ARRAY(
                SELECT json_build_array(i.oid::int8, i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
                WHERE indrelid = c.oid AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
            'is_subscribed', EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid),
            'side_effects', ARRAY(
                SELECT 'the trigger ' || quote_ident(tgname) FROM pg_trigger
                WHERE tgrelid = c.oid AND NOT tgisinternal AND tgparentid = 0 AND tgenabled <> 'D'
                  AND NOT (tgrelid = own.ledger AND tgname = 'guard') IS TRUE
                UNION ALL SELECT 'the rule ' || quote_ident(rulename) FROM pg_rewrite
                WHERE ev_class = c.oid AND ev_type <> '1'
                UNION ALL SELECT format('the cascading foreign key %I of %s', conname, conrelid::regclass) FROM pg_constraint
                WHERE oid = ANY (ARRAY(SELECT tgconstraint FROM pg_trigger WHERE tgrelid = c.oid))
                  AND confrelid = c.oid AND conparentid = 0
                  AND (confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd')))
        )), '{}')
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = ANY ($1)),
    'agent_writes', ARRAY(
        SELECT json_build_object(
            'agent', pg_get_userbyid(r.agent),
            'through', pg_get_userbyid(r.role),
            'oid', c.oid::int8,
            'table', json_build_object('schema', n.nspname, 'name', c.relname))
        FROM reachable r, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'f') AND c.relpersistence <> 't'
          AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND (n.nspname, c.relname) <> ('deedglass', 'ddl_log')
          AND (c.relowner = r.role
               OR has_table_privilege(r.role, c.oid, 'DELETE, TRUNCATE')
               OR has_any_column_privilege(r.role, c.oid, 'INSERT, UPDATE')))
)::text
FROM own
