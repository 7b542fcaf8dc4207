    -- Finds and locks each row as the transaction left it, and deals with those that have changed.
    DECLARE
        located jsonb;
        taken jsonb;
        changed jsonb[] := '{}';
        changed_units jsonb;
        note text;
    BEGIN
        -- The planner cannot know how many rows there are.
        SET LOCAL enable_seqscan = off;
        FOR i IN 1 .. cardinality(tables) LOOP
            tbl := tables[i];
            table_rows := rows_of[i];
            CONTINUE WHEN table_rows = '[]';
            EXECUTE format($sql$
                WITH r AS (SELECT seq, now AS image FROM jsonb_to_recordset($1) AS r(seq int8, now jsonb)
                           WHERE now IS NOT NULL)
                SELECT jsonb_object_agg(seq, jsonb_build_object('at', at, 'own', own)) FROM (%s) AS located
                WHERE seq IS NOT NULL AND at IS NOT NULL $sql$,
                format(CASE WHEN tbl->>'by_key' IS NOT NULL THEN $sql$
                    SELECT seq, at, own FROM r, LATERAL (
                        SELECT t.ctid AS at, t.xmin = $2 AS own FROM %1$s AS t
                        WHERE t.tableoid = $3 AND %4$s AND %2$s = %3$s FOR UPDATE) AS live $sql$
                -- With no key, one pass pairs equal rows off, the transaction's own first.
                ELSE $sql$
                    WITH wanted AS MATERIALIZED (SELECT seq, %3$s AS image FROM r),
                    live AS MATERIALIZED (
                        SELECT t.ctid AS at, t.xmin = $2 AS own, %2$s AS image FROM %1$s AS t
                        WHERE t.tableoid = $3 AND EXISTS (SELECT FROM wanted)
                            AND (%2$s IN (SELECT image FROM wanted)) IS TRUE FOR UPDATE OF t)
                    SELECT pair.* FROM (
                        SELECT array_agg(seq) FILTER (WHERE seq IS NOT NULL) AS seqs,
                            array_agg(at ORDER BY own DESC, at) FILTER (WHERE seq IS NULL) AS ats,
                            array_agg(own ORDER BY own DESC, at) FILTER (WHERE seq IS NULL) AS owns
                        FROM (SELECT seq, NULL AS at, NULL AS own, image FROM wanted
                              UNION ALL SELECT NULL, at, own, image FROM live) AS both_sides
                        GROUP BY image) AS equal, unnest(seqs, ats, owns) AS pair(seq, at, own) $sql$
                END, tbl->>'target', tbl->>'held', tbl->>'planned', tbl->>'by_key'))
            INTO located USING table_rows, (plan->>'xid')::xid, (tbl->>'oid')::oid;

            -- A key is free if its holder is a row that the undo removes or moves.
            taken := NULL;
            IF tbl->>'by_key' IS NOT NULL THEN
                EXECUTE format($sql$
                    SELECT jsonb_object_agg(seq, true)
                    FROM (SELECT seq, before AS image FROM jsonb_to_recordset($1) AS r(seq int8, before jsonb)
                          WHERE before IS NOT NULL) AS r,
                        LATERAL (SELECT t.ctid AS at FROM %s AS t WHERE t.tableoid = $3 AND %s OFFSET 0) AS holder
                    WHERE at NOT IN (SELECT (value->>'at')::tid FROM jsonb_each($2)) $sql$,
                    tbl->>'target', tbl->>'by_key')
                INTO taken USING table_rows, located, (tbl->>'oid')::oid;
            END IF;

            -- Such a row has probably not changed, so it must not be left out for good.
            SELECT it->>'row' INTO problem FROM jsonb_array_elements(table_rows) AS it
            WHERE it->>'by_xmin' = 'unless_waived' AND located->(it->>'seq')->'own' = 'false' LIMIT 1;
            IF problem IS NOT NULL THEN
                RAISE '% % has a sensitive value that cannot be compared, and was written later or under a savepoint',
                    tbl->>'label', problem
                    USING HINT = 'Its other values are as recorded. To go by those, and leave that one as it is, '
                        || 'write the script with --allow-changed-back.';
            END IF;

            SELECT jsonb_agg(it || jsonb_build_object('at', located->seq->'at', 'unit', unit)),
                coalesce(jsonb_agg(jsonb_build_object('unit', unit,
                    'note', format('%s %s %s', tbl->>'label', it->>'row', why))) FILTER (WHERE why IS NOT NULL), '[]')
            INTO table_rows, taken
            FROM jsonb_array_elements(table_rows) AS it,
                LATERAL (SELECT it->>'seq' AS seq, coalesce(it->'unit', it->'seq') AS unit) AS ids,
                LATERAL (SELECT CASE
                    WHEN it ? 'now' AND located->seq IS NULL THEN 'was changed or deleted'
                    WHEN it ? 'by_xmin' AND located->seq->'own' = 'false'
                        THEN 'has a sensitive value that cannot be compared, and was written later or under a savepoint'
                    WHEN taken ? seq THEN 'has had its key taken'
                END AS why) AS judged;
            rows_of[i] := table_rows;
            changed[i] := taken;
        END LOOP;

        SELECT jsonb_object_agg(it->>'unit', it->'note') INTO changed_units
        FROM unnest(changed) AS list, jsonb_array_elements(list) AS it;
        IF changed_units IS NOT NULL AND NOT (plan->>'skip_changed')::bool THEN
            SELECT format('%s of the rows changed since: %s', count(*),
                string_agg(value, '; ' ORDER BY n) FILTER (WHERE n <= 8))
            INTO problem FROM jsonb_each_text(changed_units) WITH ORDINALITY AS listed(key, value, n);
            RAISE USING MESSAGE = problem, HINT = 'To leave them out, write the script with --skip-changed.';
        END IF;

        left_out := 0;
        FOR note IN SELECT jsonb_array_elements_text(plan->'left_out') LOOP
            RAISE WARNING 'left out: %', note;
            left_out := left_out + 1;
        END LOOP;
        FOR i IN 1 .. cardinality(tables) LOOP
            EXIT WHEN changed_units IS NULL;
            tbl := tables[i];
            table_rows := rows_of[i];
            FOR note IN
                SELECT CASE WHEN starts_with(cause, name || ' ') THEN cause ELSE name || ' goes with ' || cause END
                FROM jsonb_array_elements(table_rows) AS it,
                    LATERAL (SELECT changed_units->>(it->>'unit') AS cause,
                        format('%s %s', tbl->>'label', it->>'row') AS name) AS named
                WHERE cause IS NOT NULL
            LOOP
                RAISE WARNING 'left out: %', note;
                left_out := left_out + 1;
            END LOOP;
            SELECT coalesce(jsonb_agg(it), '[]') INTO table_rows
            FROM jsonb_array_elements(table_rows) AS it WHERE NOT changed_units ? (it->>'unit');
            rows_of[i] := table_rows;
        END LOOP;
        IF '[]' = ALL (rows_of) THEN
            RAISE 'every row has changed since' USING HINT = 'pgwitness log has the later changes.';
        END IF;
    END;
