    -- What the transaction did outside the watched tables was not recorded, and would stay done.
    DECLARE
        watched oid[] := ARRAY(
            WITH named AS (
                SELECT c.oid FROM jsonb_array_elements(plan->'watched') AS it
                JOIN pg_namespace s ON s.nspname = (it->>0)::name
                JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = (it->>1)::name)
            SELECT oid FROM named UNION SELECT relid::oid FROM named, pg_partition_tree(named.oid));
        family oid[];
        events int;
        fired record;
        way_out text := 'What it did there was not recorded. '
            || 'To undo the rest all the same, write the script with --ignore-unwatched, '
            || 'and have the table''s owner disable any trigger that would write again.';
    BEGIN
        FOREACH tbl IN ARRAY tables LOOP
            family := ARRAY(
                WITH RECURSIVE up(relid) AS (
                    SELECT (tbl->>'oid')::oid UNION SELECT inhparent FROM pg_inherits JOIN up ON inhrelid = relid)
                SELECT relid FROM up);
            SELECT rulename INTO problem FROM pg_rewrite
            WHERE ev_class = ANY (family) AND ev_enabled IN ('O', 'A') LIMIT 1;
            IF problem IS NOT NULL THEN
                RAISE 'the rule % rewrites statements on %', problem, tbl->>'label'
                    USING HINT = 'Check what it did, and disable it for the undo.';
            END IF;
            CONTINUE WHEN (plan->>'ignore_unwatched')::bool;

            SELECT format('the foreign key %s may have cascaded from %s into %s, which is not watched',
                conname, tbl->>'label', conrelid::regclass)
            INTO problem FROM pg_constraint
            WHERE contype = 'f' AND confrelid = ANY (family) AND conrelid <> ALL (watched)
                AND (SELECT relkind FROM pg_class WHERE oid = conrelid) <> 'p'
                AND (confdeltype IN ('c', 'n', 'd') AND tbl->'did' ? 'delete'
                    OR confupdtype IN ('c', 'n', 'd') AND tbl->'did' ? 'update' AND EXISTS (
                        SELECT FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)
                            AND NOT tbl->'columns' @> jsonb_build_array(
                                jsonb_build_object('name', attname, 'changed', false))))
            LIMIT 1;
            IF problem IS NOT NULL THEN
                RAISE USING MESSAGE = problem, HINT = way_out;
            END IF;

            -- The bits of pg_trigger.tgtype.
            events := 4 * (tbl->'did' ? 'insert')::int + 8 * (tbl->'did' ? 'delete')::int
                + 16 * (tbl->'did' ? 'update')::int;
            FOR fired IN
                SELECT tgname, tgfoid FROM pg_trigger
                WHERE tgrelid = ANY (family) AND NOT tgisinternal AND tgtype & events <> 0
            LOOP
                -- A trigger is judged by the words in its function, and in those that it names.
                -- A disabled one counts too: it may have been enabled then.
                WITH RECURSIVE sources AS NOT MATERIALIZED (
                    SELECT p.oid, proname, lanname, provolatile,
                        regexp_replace(lower(coalesce(pg_get_function_sqlbody(p.oid), prosrc)) COLLATE "C",
                            E'^[ \t]*--[^'']*?$', '', 'gn') AS body
                    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
                    WHERE pronamespace <> 'pg_catalog'::regnamespace
                ), reached AS (
                    SELECT * FROM sources WHERE oid = fired.tgfoid
                    UNION
                    SELECT called.* FROM reached JOIN sources called ON called.lanname NOT IN ('c', 'internal')
                        AND strpos(reached.body, lower(called.proname::text)) > 0
                        AND reached.body ~ (E'(^|\\W)'
                            || regexp_replace(lower(called.proname::text), E'\\W', '.', 'g') || E'"?\\s*[(]')
                )
                SELECT why INTO problem FROM (
                    SELECT format('runs %s, whose writes cannot be read from its text', proname) AS why
                    FROM reached
                    WHERE body ~ E'\\mexecute\\M' OR lanname NOT IN ('plpgsql', 'sql') AND provolatile = 'v'
                    UNION ALL
                    SELECT format('may have written %s, which is not watched', c.oid::regclass)
                    FROM reached JOIN pg_class c ON strpos(body, lower(replace(relname::text, '"', '""'))) > 0
                    WHERE body ~ E'\\m(insert|update|delete|merge|truncate)\\M[^'']'
                        AND relkind IN ('r', 'p', 'v', 'f') AND c.oid <> ALL (watched)
                        AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
                        AND body ~ (E'(^|\\W)' || regexp_replace(lower(replace(relname::text, '"', '""')), E'\\W', '.', 'g')
                            || E'(\\W|$)')
                ) AS doubts LIMIT 1;
                IF problem IS NOT NULL THEN
                    RAISE 'the trigger % on % %', fired.tgname, tbl->>'label', problem USING HINT = way_out;
                END IF;
            END LOOP;
        END LOOP;
    END;
