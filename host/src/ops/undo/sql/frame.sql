\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
\set pgwitness_undo 'Nothing was changed.'
BEGIN;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL pgwitness.undo = 'Nothing was changed.';
-- Every check and every write is in this one statement, so no setting of psql can part them.
DO $undo$
DECLARE
    -- Each row goes from its `now` back to its `before`. One that lacks either is inserted or deleted.
    plan_text text := $plan$
@plan
$plan$;
    plan jsonb;
    tables jsonb[];
    rows_of jsonb[];
    tbl jsonb;
    table_rows jsonb;
    problem text;
    left_out int8;
    outcome text;
BEGIN
@steps
    IF (plan->>'dry_run')::bool THEN
        RAISE SQLSTATE 'UNDRY';
    END IF;
    PERFORM set_config('pgwitness.undo', format('Undid transaction %s as the action %s: %s.',
        plan->>'commit_lsn', plan->>'action_id', outcome), true);
EXCEPTION
    WHEN SQLSTATE 'UNDRY' THEN
        PERFORM set_config('pgwitness.undo',
            format('Nothing was changed. The dry run passed, with %s.', outcome), true);
    WHEN OTHERS THEN
        DECLARE
            -- Names and values must not steer the terminal.
            controls text := E'[[:cntrl:]\\u2028-\\u202e\\u2066-\\u2069]';
            detail text;
            hint text;
        BEGIN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = regexp_replace('nothing was changed: ' || SQLERRM
                    || coalesce(' (' || nullif(detail, '') || ')', ''), controls, '?', 'g'),
                HINT = regexp_replace(coalesce(nullif(hint, ''),
                    'Remove the cause, and run this script again.'), controls, '?', 'g');
        END;
END
$undo$;
SELECT pg_catalog.current_setting('pgwitness.undo') AS pgwitness_undo \gset
COMMIT;
\if :ERROR
\echo 'The commit failed.'
\else
\echo :pgwitness_undo
\endif
