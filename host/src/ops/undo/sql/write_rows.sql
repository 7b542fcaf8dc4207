    -- Puts the rows back, and checks that exactly that happened.
    DECLARE
        ops text[] := '{delete,update,insert}';
        op text;
        part text;
        -- By table and operation: a write of the rows in r_PART, and how many came out as planned.
        writes jsonb[] := '{}';
        ctes text[] := '{}';
        checks text[] := '{}';
        of_table int[] := '{}';
        expected int8[] := '{}';
        done int8[] := '{0,0,0}';
        matched int8[];
        source text := 'r_%s AS MATERIALIZED (SELECT coalesce(before, now) AS image, now, at '
            || 'FROM jsonb_to_recordset(%s) AS r(before jsonb, now jsonb, at tid))';
        counting text := 'SELECT jsonb_object_agg(relid, n_tup_ins + n_tup_upd + n_tup_del) '
            || 'FROM pg_stat_xact_user_tables WHERE n_tup_ins + n_tup_upd + n_tup_del > 0';
        counts_before jsonb;
        counts_after jsonb;
        planned_counts int8[] := array_fill(0, ARRAY[cardinality(tables)]);
        differs int;
        step record;
        places tid[];
        place tid;
    BEGIN
        FOR i IN 1 .. cardinality(tables) LOOP
            tbl := tables[i];
            SELECT jsonb_object_agg(name, jsonb_build_object(
                'write', format('w_%s AS (%s RETURNING t.ctid AS at, %s AS image)', id,
                    format(statement, tbl->>'target', id, tbl->>'oid', tbl->>'sets',
                        (tbl->>'target_oid')::oid::regclass, tbl->>'names', tbl->>'values'), tbl->>'held'),
                'check', format('(SELECT count(*) FROM (SELECT image FROM w_%1$s INTERSECT ALL '
                    || 'SELECT %2$s FROM r_%1$s AS r) AS same)', id, tbl->>'planned')))
            INTO tbl FROM (VALUES
                ('delete', 'DELETE FROM %1$s AS t USING r_%2$s AS r WHERE t.tableoid = %3$L AND t.ctid = r.at'),
                ('update', 'UPDATE %1$s AS t SET %4$s FROM r_%2$s AS r WHERE t.tableoid = %3$L AND t.ctid = r.at'),
                ('insert', 'INSERT INTO %5$s AS t %6$s OVERRIDING SYSTEM VALUE SELECT %7$s FROM r_%2$s AS r')
            ) AS kinds(name, statement), LATERAL (SELECT name || i::text AS id) AS named;
            writes[i] := tbl;
        END LOOP;

        -- Deletes go first, since they free unique values.
        FOR o IN 1 .. 3 LOOP
            op := ops[o];
            FOR i IN 1 .. cardinality(tables) LOOP
                table_rows := rows_of[i];
                SELECT jsonb_agg(it - 'steps' - 'row' ORDER BY it->'seq' DESC) INTO table_rows
                FROM jsonb_array_elements(table_rows) AS it
                WHERE op = CASE WHEN NOT it ? 'before' THEN 'delete' WHEN it ? 'now' THEN 'update' ELSE 'insert' END;
                CONTINUE WHEN table_rows IS NULL;
                ctes := ctes || format(source, op || i::text, quote_literal(table_rows::text));
                ctes := ctes || (writes[i]->op->>'write');
                checks := checks || (writes[i]->op->>'check');
                of_table := of_table || i;
                expected := expected || jsonb_array_length(table_rows)::int8;
                done[o] := done[o] + jsonb_array_length(table_rows);
                planned_counts[i] := planned_counts[i] + jsonb_array_length(table_rows);
            END LOOP;
        END LOOP;

        SET CONSTRAINTS ALL DEFERRED;
        BEGIN
            -- In one statement, foreign keys are checked and cascade only once every row is back.
            EXECUTE counting INTO counts_before;
            EXECUTE format('WITH %s SELECT ARRAY[%s]', array_to_string(ctes, ', '), array_to_string(checks, ', '))
            INTO matched;
            SELECT i INTO differs FROM unnest(of_table, expected, matched) AS it(i, wanted, got)
            WHERE wanted <> got LIMIT 1;
        EXCEPTION WHEN unique_violation OR exclusion_violation THEN
            -- Rows that traded unique values must retrace their steps. The failed attempt counted too.
            EXECUTE counting INTO counts_before;
            planned_counts := array_fill(0, ARRAY[cardinality(tables)]);
            places := array_fill('(0,0)'::tid, ARRAY[(plan->>'changes')::int]);
            FOR step IN
                SELECT n::int AS i, (it->>'seq')::int AS id, one - 'steps' AS change,
                    CASE WHEN one->'seq' = it->'seq' THEN (it->>'at')::tid END AS first_place
                FROM unnest(rows_of) WITH ORDINALITY AS listed(list, n), jsonb_array_elements(list) AS it,
                    jsonb_array_elements(coalesce(it->'steps', jsonb_build_array(it))) AS one
                ORDER BY one->'seq' DESC
            LOOP
                op := CASE WHEN NOT step.change ? 'before' THEN 'delete'
                    WHEN step.change ? 'now' THEN 'update' ELSE 'insert' END;
                part := op || step.i::text;
                place := coalesce(step.first_place, places[step.id]);
                EXECUTE format('WITH %s, %s SELECT ARRAY[%s], (SELECT at FROM w_%s)', format(source, part, '$1'),
                    writes[step.i]->op->>'write', writes[step.i]->op->>'check', part)
                INTO matched, place USING jsonb_build_array(step.change || jsonb_build_object('at', place));
                IF matched[1] <> 1 THEN
                    differs := step.i;
                    EXIT;
                END IF;
                places[step.id] := place;
                planned_counts[step.i] := planned_counts[step.i] + 1;
            END LOOP;
        END;
        IF differs IS NOT NULL THEN
            RAISE 'a row of % did not come out as it was recorded', tables[differs]->>'label'
                USING HINT = 'A trigger or a cascade may have changed it, as one that sets updated_at does. '
                    || 'Have the table''s owner disable the trigger for the undo.';
        END IF;

        -- Deferred triggers run now, so that their writes are counted too.
        SET CONSTRAINTS ALL IMMEDIATE;
        EXECUTE counting INTO counts_after;
        SELECT format('the undo would write %s rows of %s, where it planned %s', sum(written), relid::oid::regclass,
            sum(planned))
        INTO problem FROM (
            SELECT key AS relid, value::int8 - coalesce((counts_before->>key)::int8, 0) AS written, 0 AS planned
            FROM jsonb_each_text(counts_after)
            UNION ALL
            SELECT it->>'oid', 0, n FROM unnest(tables, planned_counts) AS listed(it, n)
        ) AS counts GROUP BY relid HAVING sum(written) <> sum(planned) LIMIT 1;
        IF problem IS NOT NULL THEN
            RAISE USING MESSAGE = problem, HINT = 'A cascade or a trigger wrote them. Deal with the rows that '
                || 'refer to these first, or have the table''s owner disable the trigger for the undo.';
        END IF;
        outcome := format('%s inserted, %s updated, %s deleted, %s left out', done[3], done[2], done[1], left_out);
    END;
