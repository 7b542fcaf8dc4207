\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
\set pgwitness_undo 'Nothing was changed.'
-- A transaction that is open already is its owner's to commit, or to roll back.
SELECT pg_catalog.now() OPERATOR(pg_catalog.=) pg_catalog.statement_timestamp() AS pgwitness_commits \gset
\if :pgwitness_commits
BEGIN;
\endif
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
    -- Names and values must not steer the terminal.
    controls text := E'[[:cntrl:]\\u2028-\\u202e\\u2066-\\u2069]';
    plan jsonb;
    tables jsonb[];
    rows_of jsonb[];
    tbl jsonb;
    table_rows jsonb;
    problem text;
    left_out int8;
    outcome text;
    secrets jsonb[];
BEGIN
@steps
    IF (plan->>'dry_run')::bool THEN
        RAISE SQLSTATE 'UNDRY';
    END IF;
    PERFORM set_config('pgwitness.undo', format('Undid transaction %s in %s as the action %s: %s.',
        plan->>'commit_lsn', regexp_replace(current_database(), controls, '?', 'g'), plan->>'action_id', outcome), true);
EXCEPTION
    WHEN SQLSTATE 'UNDRY' THEN
        PERFORM set_config('pgwitness.undo',
            format('Nothing was changed. The dry run passed, with %s.', outcome), true);
    WHEN OTHERS THEN
        DECLARE
            detail text;
            hint text;
        BEGIN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
            -- A constraint's detail quotes the row.
            IF plan_text ~ '"compare":"(sha256|presence)"' THEN
                detail := NULL;
            END IF;
            IF SQLSTATE IN ('42883', '42P01', '42704') THEN
                hint := 'A function that a trigger or a constraint calls may rely on the search path. '
                    || 'Give it its own, with ALTER FUNCTION and SET search_path.';
            ELSIF SQLSTATE = '42501' AND hint = '' THEN
                hint := 'Grant that, or run the script as a role that has it and may begin actions.';
            END IF;
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = regexp_replace('nothing was changed: ' || SQLERRM
                    || coalesce(' (' || nullif(detail, '') || ')', ''), controls, '?', 'g'),
                HINT = regexp_replace(coalesce(nullif(hint, ''),
                    'Remove the cause, and run this script again.'), controls, '?', 'g');
        END;
END
$undo$;
SELECT pg_catalog.current_setting('pgwitness.undo') AS pgwitness_undo \gset
\if :pgwitness_commits
COMMIT;
\if :ERROR
\echo 'The commit failed.'
\else
\echo :pgwitness_undo
\endif
\else
\echo 'Not committed here, as a transaction was open. If that commits:' :pgwitness_undo
\endif
