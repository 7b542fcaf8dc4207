-- The transactions that have written one of the tables $1. One keeps its locks until it is visible.
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
SELECT to_json(ARRAY(
    SELECT transactionid::text::int8 FROM locks
    WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND virtualtransaction IN (
        SELECT virtualtransaction FROM locks
        WHERE relation = ANY ($1) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
))::text
