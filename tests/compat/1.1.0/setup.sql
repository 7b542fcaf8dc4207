-- Warning: adding a virtual generated column to a watched table would make its updates fail, and from Postgres 18 a generated column is virtual by default.
--     fix: Write STORED in each migration that adds one.

-- A role that nobody logs in as, to own the ledger and the publication.
CREATE ROLE deedglass_owner NOLOGIN;

-- The role that agents write as.
CREATE ROLE deedglass_agent LOGIN PASSWORD NULL /* --apply generates one */;

-- The role that the witness reads as.
CREATE ROLE deedglass_witness LOGIN PASSWORD NULL /* --apply generates one */;

-- Let the witness stream.
ALTER ROLE deedglass_witness LOGIN REPLICATION;

-- A schema for the ledger.
CREATE SCHEMA deedglass;

-- The ledger: one row for each action.
CREATE TABLE deedglass.ledger (
    action_id text PRIMARY KEY,
    org_id text,
    agent_id text,
    intent_hash text,
    sql_digest text,
    xid8 xid8 NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    db_role text
);

-- Find the actions inside a gap quickly.
CREATE INDEX ON deedglass.ledger (xid8);

-- Show what a change to the ledger replaced.
ALTER TABLE deedglass.ledger REPLICA IDENTITY FULL;

-- The one way to write the ledger.
CREATE OR REPLACE FUNCTION deedglass.begin_action(
    action_id text, org_id text, agent_id text, intent_hash text, sql_digest text,
    OUT xid8 xid8, OUT marker_lsn pg_lsn)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $body$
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
$body$;

-- Keep out roles that may write every table.
CREATE OR REPLACE FUNCTION deedglass.guard_ledger() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $body$
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'only deedglass.begin_action may write the ledger';
    END IF;
    RETURN NULL;
END
$body$;
CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON deedglass.ledger
FOR EACH STATEMENT WHEN (current_user <> 'deedglass_owner') EXECUTE FUNCTION deedglass.guard_ledger();
ALTER TABLE deedglass.ledger ENABLE ALWAYS TRIGGER guard;

-- Remember what `uninstall` is to put back.
COMMENT ON SCHEMA deedglass IS '{"is_complete":true,"mirrored_tables":{"deedglass_pub":[{"schema":"public","name":"orders"}]}}';

-- The publication is the boundary.
CREATE PUBLICATION "deedglass_pub" WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = false, publish_generated_columns = stored);

-- Watch the ledger.
-- Lock: SHARE UPDATE EXCLUSIVE on deedglass.ledger: reads and writes go on.
ALTER PUBLICATION "deedglass_pub" ADD TABLE ONLY "deedglass"."ledger";

-- Log the whole old row of public.orders.
-- Lock: ACCESS EXCLUSIVE on public.orders: reads and writes wait until the commit; no rewrite.
ALTER TABLE ONLY "public"."orders" REPLICA IDENTITY FULL;

-- Watch public.orders.
-- Lock: SHARE UPDATE EXCLUSIVE on public.orders: reads and writes go on.
ALTER PUBLICATION "deedglass_pub" ADD TABLE ONLY "public"."orders";

-- Log the whole old row of public.refunds.
-- Lock: ACCESS EXCLUSIVE on public.refunds: reads and writes wait until the commit; no rewrite.
ALTER TABLE ONLY "public"."refunds" REPLICA IDENTITY FULL;

-- Watch public.refunds.
-- Lock: SHARE UPDATE EXCLUSIVE on public.refunds: reads and writes go on.
ALTER PUBLICATION "deedglass_pub" ADD TABLE ONLY "public"."refunds";

-- Only agents begin actions.
REVOKE EXECUTE ON FUNCTION deedglass.begin_action(text, text, text, text, text) FROM PUBLIC;

-- Let agents begin actions.
GRANT USAGE ON SCHEMA deedglass TO deedglass_agent;
GRANT EXECUTE ON FUNCTION deedglass.begin_action(text, text, text, text, text) TO deedglass_agent;

-- Let the witness find actions that it did not see.
GRANT USAGE ON SCHEMA deedglass TO deedglass_witness;
GRANT SELECT ON deedglass.ledger TO deedglass_witness;

-- Let agents write public.orders.
GRANT SELECT, INSERT, UPDATE, DELETE ON "public"."orders" TO deedglass_agent;

-- Let the witness take snapshots of public.orders.
GRANT SELECT ON "public"."orders" TO deedglass_witness;

-- Keep it out of the application's hands.
ALTER SCHEMA deedglass OWNER TO deedglass_owner;
ALTER TABLE deedglass.ledger OWNER TO deedglass_owner;
ALTER FUNCTION deedglass.begin_action(text, text, text, text, text) OWNER TO deedglass_owner;
ALTER FUNCTION deedglass.guard_ledger() OWNER TO deedglass_owner;
ALTER PUBLICATION "deedglass_pub" OWNER TO deedglass_owner;

-- Keep the owner's pg_dump working.
GRANT USAGE ON SCHEMA deedglass TO pg_database_owner;
GRANT SELECT ON deedglass.ledger TO pg_database_owner;

-- The DDL log: event triggers that explain changes of the schema.
CREATE TABLE deedglass.ddl_log (id uuid DEFAULT gen_random_uuid(), entry json, PRIMARY KEY (id), CHECK (has_table_privilege(tableoid, 'TRIGGER WITH GRANT OPTION'::text)));
DO $revoke$ DECLARE role text; BEGIN
    FOR role IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                FROM pg_class, aclexplode(relacl) WHERE oid = 'deedglass.ddl_log'::regclass AND grantee <> relowner
    LOOP EXECUTE 'REVOKE ALL ON deedglass.ddl_log FROM ' || role; END LOOP;
END $revoke$;
GRANT SELECT ON deedglass.ddl_log TO PUBLIC;
ALTER PUBLICATION "deedglass_pub" ADD TABLE deedglass.ddl_log;
CREATE FUNCTION deedglass.log_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
SET lock_timeout = 1000
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $body$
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
        IF tg_tag IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'DROP TABLE', 'DROP FOREIGN TABLE', 'ALTER TYPE', 'ALTER SCHEMA', 'ALTER PUBLICATION', 'GRANT', 'REVOKE') THEN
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
            joined := ARRAY(
    -- The tables that this transaction has put under another, with all below them. After an
    -- ATTACH, Postgres names only the parent, so its newest link is taken. A link with an xmax
    -- no longer shows its age.
    WITH RECURSIVE joined AS (
        SELECT inhrelid AS oid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhrelid = ANY (altered) AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END
        UNION SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhparent = ANY (altered) AND i.xmax <> '0' AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END
        UNION (
            SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
            WHERE inhparent = ANY (altered) AND i.xmax = '0' AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END ORDER BY i.cmin::text::int8 DESC LIMIT 1)
        UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = joined.oid)) FROM joined)
    SELECT oid FROM joined);
        END IF;
        tables := tables || altered || joined
            || ARRAY(SELECT (member ->> 'table')::oid FROM json_array_elements(members) member WHERE member ->> 'table' <> '');
    END IF;

    IF entry IS NULL THEN
        facts := json_build_object(
    'tables', (
        SELECT json_object_agg(c.oid, json_build_object(
            'name', json_build_object(
                'schema', (SELECT nspname FROM pg_namespace n WHERE n.oid = relnamespace), 'name', relname),
            'is_table', relkind IN ('r', 'p'),
            'is_logged', relpersistence = 'p',
            'is_partition', relispartition,
            'has_children', relhassubclass,
            'filenode', relfilenode::int8,
            'toast', reltoastrelid::int8,
            'version', concat_ws(' ', c.xmin, c.cmin, c.ctid),
            'row_type', (SELECT concat_ws(' ', t.xmin, t.cmin, t.ctid) FROM pg_type t WHERE t.oid = reltype),
            'parents', ARRAY(
                SELECT json_build_array(inhparent::int8, concat_ws(' ', i.xmin, i.cmin, i.ctid))
                FROM pg_inherits i WHERE inhrelid = c.oid ORDER BY inhseqno),
            'columns', ARRAY(
                SELECT json_build_object(
                    'name', CASE WHEN NOT attisdropped THEN attname END,
                    'has_missing', atthasmissing,
                    'version', concat_ws(' ', a.xmin, a.cmin, a.ctid))
                FROM pg_attribute a WHERE NOT relispartition AND attrelid = c.oid AND attnum > 0 ORDER BY attnum)))
        FROM pg_class c WHERE c.oid = ANY (tables) AND reltype <> 0),
    'types', (
        SELECT json_object_agg(t.oid, json_build_object(
            'name', typname,
            'labels', ARRAY(
                SELECT json_build_array(e.oid::int8, concat_ws(' ', e.xmin, e.cmin, e.ctid))
                FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid),
            'attributes', ARRAY(
                SELECT attnum FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
                ORDER BY attnum),
            'last_attnum', (SELECT relnatts FROM pg_class c WHERE c.oid = typrelid)))
        FROM pg_type t WHERE t.oid = ANY (types) AND typtype IN ('e', 'c')),
    'schemas', (
        SELECT json_object_agg(n.oid, json_build_object(
            'name', nspname, 'is_whole', true, 'version', concat_ws(' ', n.xmin, n.cmin, n.ctid)))
        FROM pg_namespace n WHERE n.oid = ANY (schemas)),
    'publications', (
        SELECT json_object_agg(p.oid, json_build_object(
            'name', concat_ws(' ', pubname, to_jsonb(p) ->> 'pubgencols'),
            'is_whole', pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot,
            'version', concat_ws(' ', p.xmin, p.cmin, p.ctid)))
        FROM pg_publication p WHERE p.oid = ANY (publications)));
        IF tg_event = 'ddl_command_end' THEN
            own := ARRAY(
                SELECT DISTINCT written_by::text::int8 FROM regexp_matches(facts::text, '"(\d{1,10}) \d+ \(\d+,\d+\)"', 'g') xmin,
                    LATERAL (SELECT (xmin[1]::int8 % 4294967296)::text::xid) version (written_by)
                WHERE CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END);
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
        PERFORM pg_logical_emit_message(true, 'deedglass.ddl_failed', SQLSTATE);
    EXCEPTION WHEN OTHERS THEN
        NULL;
    END;
END
$body$;
CREATE FUNCTION deedglass.adopt_partitions() RETURNS event_trigger LANGUAGE plpgsql SECURITY INVOKER
SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on
SET lock_timeout = 1000
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $body$
DECLARE
    altered constant oid[] := ARRAY(
        SELECT objid FROM pg_event_trigger_ddl_commands()
        WHERE object_type = 'table' AND schema_name <> 'pg_temp');
    joined oid[];
    leaf regclass;
BEGIN
    IF altered = '{}' THEN RETURN; END IF;
    joined := ARRAY(
    -- The tables that this transaction has put under another, with all below them. After an
    -- ATTACH, Postgres names only the parent, so its newest link is taken. A link with an xmax
    -- no longer shows its age.
    WITH RECURSIVE joined AS (
        SELECT inhrelid AS oid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhrelid = ANY (altered) AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END
        UNION SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhparent = ANY (altered) AND i.xmax <> '0' AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END
        UNION (
            SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
            WHERE inhparent = ANY (altered) AND i.xmax = '0' AND CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END ORDER BY i.cmin::text::int8 DESC LIMIT 1)
        UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = joined.oid)) FROM joined)
    SELECT oid FROM joined);
    FOR leaf IN
        SELECT c.oid FROM pg_class c, LATERAL (SELECT ARRAY(SELECT pg_partition_ancestors(c.oid)::oid)) up (line)
        WHERE c.oid = ANY (joined) AND relispartition AND relkind = 'r' AND relreplident <> 'f'
          AND EXISTS (
              SELECT FROM pg_publication_rel r JOIN pg_publication_rel log USING (prpubid)
              WHERE r.prrelid = ANY (line) AND log.prrelid = (
                  SELECT t.oid FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
                  WHERE nspname = 'deedglass' AND t.relname = 'ddl_log'))
          -- With any of these, Postgres refuses the updates of a table that has full identity.
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
          AND NOT EXISTS (
              SELECT FROM pg_publication p
              LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = ANY (line)
              WHERE (pubupdate OR pubdelete) AND (
                  prattrs IS NOT NULL
                  OR to_jsonb(p) ->> 'pubgencols' = 'n'
                     AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 's' AND NOT attisdropped)
                     AND (puballtables OR prrelid IS NOT NULL
                          OR EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid))))
    LOOP
        EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', leaf);
    END LOOP;
EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'pgwitness could not give a new partition full replica identity: %', SQLERRM
        USING HINT = 'Run pgwitness init --apply.';
END
$body$;
CREATE EVENT TRIGGER deedglass_drop ON sql_drop EXECUTE FUNCTION deedglass.log_ddl();
ALTER EVENT TRIGGER deedglass_drop ENABLE ALWAYS;
CREATE EVENT TRIGGER deedglass_end ON ddl_command_end EXECUTE FUNCTION deedglass.log_ddl();
ALTER EVENT TRIGGER deedglass_end ENABLE ALWAYS;
CREATE EVENT TRIGGER deedglass_rewrite ON table_rewrite EXECUTE FUNCTION deedglass.log_ddl();
ALTER EVENT TRIGGER deedglass_rewrite ENABLE ALWAYS;
CREATE EVENT TRIGGER deedglass_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE', 'DROP TABLE', 'DROP FOREIGN TABLE', 'ALTER TYPE', 'ALTER SCHEMA', 'ALTER PUBLICATION', 'GRANT', 'REVOKE') EXECUTE FUNCTION deedglass.log_ddl();
ALTER EVENT TRIGGER deedglass_start ENABLE ALWAYS;
CREATE EVENT TRIGGER deedglass_then_adopt ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA') EXECUTE FUNCTION deedglass.adopt_partitions();
ALTER EVENT TRIGGER deedglass_then_adopt ENABLE ALWAYS;

-- Nothing was changed. --apply runs these 34 statements in one transaction, waiting 5s at most for each lock.
