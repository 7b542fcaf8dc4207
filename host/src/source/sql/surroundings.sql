SELECT json_build_object(
    'service', coalesce((
        SELECT CASE WHEN service = 'rds' AND EXISTS (SELECT FROM pg_proc WHERE proname = 'aurora_version')
                    THEN 'aurora' ELSE service END
        FROM pg_roles JOIN (VALUES
            ('rds_superuser', 'rds'), ('cloudsqlsuperuser', 'cloud_sql'), ('azure_pg_admin', 'azure'),
            ('supabase_admin', 'supabase'), ('neon_superuser', 'neon')) signs (sign, service) ON rolname = sign
        ORDER BY 1 LIMIT 1), 'none'),
    'synchronous_standby_names', current_setting('synchronous_standby_names'),
    'idle_slot_timeout', nullif(current_setting('idle_replication_slot_timeout', true), '0'),
    'owner_without_ledger', (
        SELECT pg_get_userbyid(datdba)
        FROM pg_database, pg_namespace n JOIN pg_class c ON relnamespace = n.oid
        WHERE datname = current_database() AND nspname = 'deedglass' AND relname = 'ledger'
          AND NOT (has_schema_privilege(datdba, n.oid, 'USAGE') AND has_table_privilege(datdba, c.oid, 'SELECT'))),
    'other_publications', ARRAY(
        SELECT json_build_object(
            'name', pubname,
            'is_witnessed', pg_get_userbyid(pubowner) = 'deedglass_owner',
            'all_tables', puballtables,
            'has_inserts', pubinsert,
            'has_updates', pubupdate OR pubdelete,
            'omits_generated_columns', (to_jsonb(p) ->> 'pubgencols' = 'n') IS TRUE,
            'schemas', ARRAY(
                SELECT nspname FROM pg_publication_namespace JOIN pg_namespace n ON n.oid = pnnspid
                WHERE pnpubid = p.oid ORDER BY 1),
            'tables', (
                SELECT coalesce(json_object_agg(prrelid, json_build_object(
                    'has_column_list', prattrs IS NOT NULL, 'has_row_filter', prqual IS NOT NULL)), '{}')
                FROM pg_publication_rel WHERE prpubid = p.oid))
        FROM pg_publication p WHERE pubname <> $1::name ORDER BY pubname),
    'new_tables', ARRAY(
        SELECT json_build_object('schema', nspname, 'name', relname)
        FROM pg_publication p
        JOIN pg_class c ON c.oid > p.oid
        JOIN pg_namespace n ON n.oid = relnamespace
        WHERE pubname = $1::name AND relkind IN ('r', 'p') AND relpersistence <> 't' AND nspname NOT IN ('deedglass', 'pgwitness_store')
          AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid)
          AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
        ORDER BY nspname, relname)
)::text
