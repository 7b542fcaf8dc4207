    -- The SQL for each table, in which t is the table and r a row of the plan. Rows are compared as
    -- text, since = is missing for some types, and for others holds between values that differ.
    FOR i IN 1 .. cardinality(tables) LOOP
        tbl := tables[i];
        WITH parts AS (
            SELECT c.*,
                format('CASE WHEN num_nulls(t.%1$I) = 0 THEN format(''%%s'', t.%1$I) END', name) AS held,
                format('(r.image->>%s)', at) AS planned,
                format('CAST(r.image->>%s AS %s)', at, "cast") AS typed
            FROM jsonb_to_recordset(tbl->'columns')
                AS c(name text, at int, "cast" text, compare text, generated bool, "set" bool)
        ), key_parts AS (
            SELECT compare, format('CAST(t.%I AS %s) OPERATOR(%s.%s) %s',
                name, "cast", oprnamespace::regnamespace, oprname, typed) AS matches
            FROM pg_index, unnest(indkey::int2[], indclass::oid[]) AS k(attnum, class)
            JOIN pg_opclass oc ON oc.oid = k.class
            JOIN pg_amop ON amopfamily = opcfamily AND amopstrategy = 3
                AND amoplefttype = opcintype AND amoprighttype = opcintype
            JOIN pg_operator o ON o.oid = amopopr
            JOIN pg_attribute a ON attrelid = (tbl->>'target_oid')::oid AND a.attnum = k.attnum
            LEFT JOIN parts ON name = attname::text
            WHERE indrelid = (tbl->>'target_oid')::oid AND indisprimary
        )
        SELECT tbl || jsonb_build_object(
            'held', format('ARRAY[%s]::text[]', string_agg(format(CASE compare
                WHEN 'sha256' THEN 'encode(sha256(convert_to(%s, ''UTF8'')), ''hex'')'
                WHEN 'presence' THEN 'left(%s, 0)'
                ELSE '%s' END, held) || ' COLLATE "C"', ', ' ORDER BY at)),
            'planned', format('ARRAY[%s]::text[]', string_agg(format(CASE compare
                WHEN 'sha256' THEN 'coalesce(r.image->%2$s->>''sha256'', encode(sha256(convert_to(%1$s, ''UTF8'')), ''hex''))'
                WHEN 'presence' THEN 'left(%1$s, 0)'
                ELSE '%1$s' END, planned, at) || ' COLLATE "C"', ', ' ORDER BY at)),
            'names', '(' || (string_agg(quote_ident(name), ', ' ORDER BY at) FILTER (WHERE NOT generated)) || ')',
            'values', string_agg(typed, ', ' ORDER BY at) FILTER (WHERE NOT generated),
            'sets', string_agg(format('%1$I = CASE WHEN r.image->%2$s = r.now->%2$s THEN t.%1$I ELSE %3$s END',
                name, at, typed), ', ') FILTER (WHERE "set" AND NOT generated),
            -- Under sensitive_key, the values that the undo is to leave as they are.
            'secrets', string_agg(format('CASE WHEN jsonb_typeof(r.before->%s) = ''object'' '
                || 'THEN sha256(convert_to(%s, ''UTF8'')) END', at, held), ', ') FILTER (WHERE compare = 'presence'),
            -- Null unless the primary key's index can find the rows.
            'by_key', (SELECT string_agg(matches, ' AND ') FROM key_parts
                HAVING bool_and(compare IS NOT DISTINCT FROM 'text')))
        INTO tbl FROM parts;
        tables[i] := tbl;
    END LOOP;
