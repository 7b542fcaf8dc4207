    -- The record cannot tell what these values are, but a trigger must not change them unseen.
    FOR i IN 1 .. cardinality(tables) LOOP
        DECLARE
            digests jsonb;
        BEGIN
            tbl := tables[i];
            CONTINUE WHEN tbl->>'secrets' IS NULL OR tbl->>'by_key' IS NULL;
            EXECUTE format($sql$
                SELECT coalesce(jsonb_object_agg(seq, digests), '{}')
                FROM (SELECT seq, before, @side AS image FROM jsonb_to_recordset($1) AS r(seq int8, before jsonb, now jsonb)
                      WHERE before IS NOT NULL AND now IS NOT NULL) AS r,
                    LATERAL (SELECT ARRAY[%s] AS digests FROM %s AS t WHERE t.tableoid = $2 AND %s OFFSET 0) AS live $sql$,
                tbl->>'secrets', tbl->>'target', tbl->>'by_key')
            INTO digests USING rows_of[i], (tbl->>'oid')::oid;
            IF secrets[i] <> digests THEN
                RAISE 'a sensitive value in % was changed by the undo', tbl->>'label'
                    USING HINT = 'Have the table''s owner disable the trigger that did it.';
            END IF;
            secrets[i] := digests;
        END;
    END LOOP;
