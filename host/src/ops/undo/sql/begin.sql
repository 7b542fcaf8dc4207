    -- Values are compared as text, under the settings that they were recorded with.
    SET LOCAL search_path = pg_catalog, pg_temp;
    SET LOCAL TimeZone = 'UTC';
    SET LOCAL DateStyle = 'ISO, YMD';
    SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 3;
    SET LOCAL bytea_output = hex;
    SET LOCAL lc_monetary = 'C';
    SET LOCAL quote_all_identifiers = off;
    SET LOCAL array_nulls = on;
    SET LOCAL xmloption = content;
    -- A policy that would hide a row is an error instead.
    SET LOCAL row_security = off;
    SET LOCAL client_min_messages = warning;
    SET LOCAL jit = off;
    IF current_setting('lock_timeout') = '0' THEN
        SET LOCAL lock_timeout = '30s';
    END IF;

    plan_text := btrim(replace(plan_text, chr(13), ''), chr(10));
    IF encode(sha256(convert_to(plan_text, 'UTF8')), 'hex') <> '@checksum' THEN
        RAISE 'the rows in this script were edited or damaged'
            USING HINT = 'Write it again with pgwitness undo.';
    ELSIF pg_current_xact_id_if_assigned() IS NOT NULL THEN
        RAISE 'this transaction has other writes'
            USING HINT = 'Run the script by itself, with psql -f.';
    ELSIF current_setting('session_replication_role') = 'replica' THEN
        RAISE 'session_replication_role is replica, which turns foreign keys off'
            USING HINT = 'Run the script in a session without that setting.';
    ELSIF NOT current_setting('track_counts')::bool THEN
        RAISE 'track_counts is off, so the writes of cascades and triggers cannot be counted'
            USING HINT = 'Turn it on.';
    END IF;
    plan := plan_text::jsonb;
    -- The ledger forgets an undo when it is trimmed, so an old script could run again.
    IF now() > (plan->>'expires_at')::timestamptz THEN
        RAISE 'this script is over a day old' USING HINT = 'Write it again with pgwitness undo.';
    END IF;
    SELECT array_agg(it - 'rows' ORDER BY n), array_agg(it->'rows' ORDER BY n) INTO tables, rows_of
    FROM jsonb_array_elements(plan->'tables') WITH ORDINALITY AS listed(it, n);
    plan := plan - 'tables';

    -- The ledger's key admits this action once.
    BEGIN
        PERFORM deedglass.begin_action(plan->>'action_id', plan->>'org_id', 'pgwitness-undo',
            plan->>'changes_digest', 'sha256:@checksum');
    EXCEPTION
        WHEN unique_violation THEN
            RAISE 'this transaction was already undone, by the action %', plan->>'action_id'
                USING HINT = format('pgwitness show %s has what that did.', plan->>'action_id');
        WHEN insufficient_privilege THEN
            RAISE insufficient_privilege USING MESSAGE = format('%s may not begin actions', current_user),
                HINT = 'Run the script as an agent, or as one of service_roles.';
    END;
    BEGIN
        PERFORM pg_logical_emit_message(true, 'pgwitness.footprint', plan->>'footprint');
    EXCEPTION WHEN insufficient_privilege THEN
        -- Then no action of this role declares one.
    END;
