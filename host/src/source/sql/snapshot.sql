-- Whether this transaction's snapshot shows the table $1 whole, under the name $2 and made of $3.
-- A rewrite or a TRUNCATE since the snapshot would make it look empty.
WITH RECURSIVE family AS (
    SELECT $1::oid AS oid
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
)
SELECT json_build_object(
    'at', clock_timestamp(),
    'wal', pg_current_wal_insert_lsn(),
    'is_as_seen', coalesce(
        to_regclass($2)::oid = $1 AND array_agg(oid ORDER BY oid) = $3
        AND bool_and(relfilenode = coalesce(pg_relation_filenode(oid), 0)), false)
)::text
FROM family JOIN pg_class USING (oid)
