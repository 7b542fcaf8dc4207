-- A role that nobody logs in as, to own the ledger and the publication.
CREATE ROLE deedglass_owner NOLOGIN;

-- The role that agents write as.
CREATE ROLE deedglass_agent LOGIN PASSWORD '<verifier of a generated password>';

-- The role that the witness reads as.
CREATE ROLE deedglass_witness LOGIN PASSWORD '<verifier of a generated password>';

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

-- Keep it out of the application's hands.
ALTER SCHEMA deedglass OWNER TO deedglass_owner;
ALTER TABLE deedglass.ledger OWNER TO deedglass_owner;
ALTER FUNCTION deedglass.begin_action(text, text, text, text, text) OWNER TO deedglass_owner;
ALTER PUBLICATION "deedglass_pub" OWNER TO deedglass_owner;

-- Nothing was changed. --apply runs these 25 statements in one transaction, waiting 5s at most for each lock.
