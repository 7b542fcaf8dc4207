WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
SELECT json_build_object('locked', coalesce(json_agg(relation::int8), '[]'))::text
FROM locks
WHERE locktype = 'relation'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode IN ('ShareUpdateExclusiveLock', 'AccessExclusiveLock')
  -- A vacuum holds the first of these too, but has no transaction id.
  AND virtualtransaction IN (SELECT virtualtransaction FROM locks WHERE locktype = 'transactionid')
