
DECLARE
    altered constant oid[] := ARRAY(
        SELECT objid FROM pg_event_trigger_ddl_commands()
        WHERE object_type = 'table' AND schema_name <> 'pg_temp');
    joined oid[];
    leaf regclass;
BEGIN
    IF altered = '{}' THEN RETURN; END IF;
    joined := {joined};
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
