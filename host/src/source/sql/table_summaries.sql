SELECT coalesce(json_agg(json_build_object(
    'schema', nspname,
    'name', relname,
    'columns', ARRAY(
        SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    'obstacle', CASE
        WHEN relpersistence <> 'p' THEN 'unlogged, so its changes are not in the WAL'
        WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
            THEN 'a virtual generated column would make its updates fail'
        WHEN relkind = 'p' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
            THEN 'partitioned, and needs a primary key first'
    END
) ORDER BY nspname, relname), '[]')::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE relkind IN ('r', 'p')
  AND nspname NOT IN ('information_schema', 'deedglass', 'pgwitness_store') AND nspname NOT LIKE 'pg\_%'
  -- Partitions and children are watched through their root.
  AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
