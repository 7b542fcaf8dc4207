WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted),
writers AS (
    SELECT virtualtransaction, array_agg(transactionid::text::int8) AS xids, min(gid) AS gid
    FROM locks LEFT JOIN pg_prepared_xacts ON transaction = transactionid
    WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock'
    GROUP BY virtualtransaction
)
SELECT coalesce(json_agg(json_build_object(
    'table', relation::int8, 'xids', xids, 'pid', pid, 'prepared', gid)), '[]')::text
-- A vacuum holds the first of these locks too, but has no transaction id.
FROM locks JOIN writers USING (virtualtransaction)
WHERE locktype = 'relation'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND mode IN ('ShareUpdateExclusiveLock', 'AccessExclusiveLock')
