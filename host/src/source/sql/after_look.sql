SELECT json_build_object(
    'wal', pg_current_wal_insert_lsn(),
    'at', clock_timestamp(),
    -- An asynchronous commit is flushed within three rounds of the WAL writer.
    'flush_delay_ms', (3000 * extract(epoch FROM current_setting('wal_writer_delay')::interval))::int8,
    'altering', ARRAY(
        SELECT json_build_object(
            'xids', ARRAY[x % 4294967296],
            'prepared', (SELECT gid FROM pg_prepared_xacts WHERE transaction = x::text::xid8::xid))
        FROM (SELECT DISTINCT unnest($1::int8[])) altering (x) WHERE pg_xact_status(x::text::xid8) <> 'aborted')
)::text
