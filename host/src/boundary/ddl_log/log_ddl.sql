
DECLARE
    source text;
    mark text;
    start int;
    found_at int;
    words name[];
    tables oid[] := '{}';
    types oid[];
    schemas oid[];
    publications oid[];
    altered oid[];
    joined oid[];
    objects json;
    members json;
    own int8[];
    facts json;
    entry json;
    place tid;
BEGIN
    IF tg_event = 'ddl_command_start' THEN
        -- Postgres does not say what a command is about to alter, so its words pick what to
        -- describe. None of them is kept, and what they miss is merely left unexplained.
        GET DIAGNOSTICS source = PG_CONTEXT;
        IF strpos(source, E'\n') = 0 THEN
            source := left(current_query(), 262144);
            IF length(source) > 2048 THEN
                -- In a long script, each command goes on from where the last was found.
                mark := extract(epoch FROM statement_timestamp()) || ' ';
                start := coalesce(substring(current_setting('deedglass.place', true) FROM '^' || mark || '(\d{1,6})$')::int, 0);
                found_at := regexp_instr(
                    source COLLATE "C", '(?:^|;)(?:\s|--[^\n]*\n|/\*[^*]*\*+/)*(' || replace(tg_tag, ' ', '\s+') || ')\M',
                    start + 1, 1, 0, 'i', 1);
                start := greatest(start, found_at, 1);
                PERFORM set_config('deedglass.place', mark || start, false);
                source := substr(source, start, 2048);
            END IF;
        END IF;
        source := left(source, 4096);
        words := ARRAY(
            SELECT unnest(ARRAY[word[1], lower(word[1] COLLATE "C")])
            FROM regexp_matches(source COLLATE "C", '[^][:space:]"''(),.;*/[-]+', 'g') word
            UNION SELECT replace(word[1], '""', '"')
            FROM regexp_matches(source COLLATE "C", '"((?:[^"]|"")+)"(?![[:alpha:]])', 'g') word);
        tables := ARRAY(
            WITH RECURSIVE named AS (
                (SELECT c.oid, relkind FROM pg_class c
                 WHERE relname = ANY (words) AND relkind IN ('r', 'p', 'f') AND relpersistence <> 't'
                   AND (relhassubclass OR (SELECT true FROM pg_inherits WHERE inhrelid = c.oid LIMIT 1)
                        OR (SELECT true FROM pg_publication_rel WHERE prrelid = c.oid LIMIT 1))
                 LIMIT 100)
                -- A partition's columns are its parent's, so it is described only when it goes too.
                UNION SELECT inhrelid, (SELECT relkind FROM pg_class c WHERE c.oid = inhrelid)
                FROM named, LATERAL (
                    SELECT inhrelid FROM pg_inherits
                    WHERE inhparent = named.oid AND (relkind <> 'p' OR tg_tag = 'DROP TABLE') OFFSET 0) below)
            SELECT oid FROM named);
        IF tg_tag = 'ALTER TYPE' THEN
            types := ARRAY(SELECT oid FROM pg_type WHERE typname = ANY (words) AND oid >= 16384 LIMIT 100);
        ELSIF tg_tag = 'ALTER PUBLICATION' THEN
            publications := ARRAY(SELECT oid FROM pg_publication);
        ELSIF tg_tag IN ('ALTER SCHEMA', 'GRANT', 'REVOKE') THEN
            schemas := ARRAY(SELECT oid FROM pg_namespace WHERE nspname = ANY (words));
        END IF;
        -- A command can hide rows of the log, and then one's start must not pass for another's.
        PERFORM set_config('deedglass.command', gen_random_uuid()::text, false),
                set_config('deedglass.subjects', ARRAY[tables::text, types::text, schemas::text, publications::text]::text, false);
        IF tables = '{}' AND coalesce(types, schemas, publications) IS NULL THEN RETURN; END IF;
    ELSIF tg_event = 'table_rewrite' THEN
        SELECT json_build_object('table', oid::int8, 'reason', pg_event_trigger_table_rewrite_reason()) INTO entry
        FROM pg_class WHERE oid = pg_event_trigger_table_rewrite_oid() AND relpersistence <> 't';
        IF NOT FOUND THEN RETURN; END IF;
    ELSIF tg_event = 'sql_drop' THEN
        SELECT json_build_object(
            'objects', (array_agg(object_identity) FILTER (
                WHERE original AND object_type <> 'default value' OR object_type IN ('table', 'table column')))[:100],
            'tables', array_agg(objid::int8) FILTER (WHERE object_type IN ('table', 'foreign table')),
            'members', json_agg(json_build_array(objid::int8, (
                SELECT c.oid::int8 FROM pg_class c
                WHERE relname = address_names[2]::name
                  AND relnamespace = (SELECT n.oid FROM pg_namespace n WHERE nspname = address_names[1]::name))))
                FILTER (WHERE object_type = 'publication relation')) INTO entry
        FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary
        HAVING bool_or(original OR object_type IN ('table', 'table column', 'publication relation'));
        IF NOT FOUND THEN RETURN; END IF;
    ELSE
        IF tg_tag IN ({paired_tags}) THEN
            SELECT coalesce(noted[1], '{}'), noted[2], noted[3], noted[4] INTO tables, types, schemas, publications
            FROM CAST(nullif(current_setting('deedglass.subjects', true), '') AS text[]) noted;
        END IF;
        SELECT to_json((array_agg(object_identity) FILTER (WHERE NOT in_extension AND object_identity <> ''))[:100]),
               array_agg(objid) FILTER (WHERE object_type IN ('table', 'foreign table', 'table column')),
               schemas || array_agg(objid) FILTER (WHERE object_type = 'schema'),
               json_agg((
                   SELECT json_build_object(
                       'publication', prpubid::int8, 'table', prrelid::int8,
                       'version', ARRAY[r.oid::int8, r.xmin::text::int8],
                       'narrowed', prqual IS NOT NULL OR prattrs IS NOT NULL)
                   FROM pg_publication_rel r WHERE r.oid = objid)) FILTER (WHERE object_type = 'publication relation')
        INTO objects, altered, schemas, members
        FROM pg_event_trigger_ddl_commands()
        WHERE schema_name IS DISTINCT FROM 'pg_temp' AND tg_tag <> 'REFRESH MATERIALIZED VIEW';
        IF objects IS NULL AND altered IS NULL AND tables = '{}' AND coalesce(types, schemas, publications) IS NULL THEN
            RETURN;
        END IF;
        IF altered IS NOT NULL THEN
            joined := {joined};
        END IF;
        tables := tables || altered || joined
            || ARRAY(SELECT (member ->> 'table')::oid FROM json_array_elements(members) member WHERE member ->> 'table' <> '');
    END IF;

    IF entry IS NULL THEN
        facts := {facts};
        IF tg_event = 'ddl_command_end' THEN
            own := ARRAY(
                SELECT DISTINCT written_by::text::int8 FROM regexp_matches(facts::text, '"(\d{1,10}) \d+ \(\d+,\d+\)"', 'g') xmin,
                    LATERAL (SELECT (xmin[1]::int8 % 4294967296)::text::xid) version (written_by)
                WHERE {is_own});
        END IF;
        entry := json_build_object(
            'facts', facts, 'objects', objects, 'members', members, 'own', own,
            'empty', ARRAY(SELECT oid::int8 FROM unnest(joined) oid WHERE pg_relation_size(oid) = 0));
    END IF;

    -- This runs as an administrator, so it must not run anybody else's code.
    LOCK deedglass.ddl_log IN ROW EXCLUSIVE MODE;
    PERFORM FROM pg_class
    WHERE oid = 'deedglass.ddl_log'::regclass AND pg_get_userbyid(relowner) = current_user
      AND NOT relhastriggers AND NOT relhasrules;
    IF NOT FOUND THEN RAISE object_not_in_prerequisite_state; END IF;
    INSERT INTO deedglass.ddl_log (entry) VALUES (json_build_object(
        'role', session_user,
        'command', tg_tag,
        'call', left(coalesce(current_setting('deedglass.command', true), ''), 36),
        'is_read_committed', current_setting('transaction_isolation') = 'read committed',
        'is_init', current_setting('deedglass.init', true) IS NOT DISTINCT FROM 'on',
        'event', json_build_object(tg_event, entry)))
    RETURNING ctid INTO place;
    -- The WAL has it, so the table can stay empty.
    DELETE FROM deedglass.ddl_log WHERE ctid = place;
EXCEPTION WHEN OTHERS THEN
    BEGIN
        PERFORM pg_logical_emit_message(true, '{failure_prefix}', SQLSTATE);
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;
END
