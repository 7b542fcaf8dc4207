SELECT json_build_object(
    'oid', oid::int8,
    'encoding', getdatabaseencoding(),
    'version', current_setting('server_version_num')::int,
    'in_recovery', pg_is_in_recovery(),
    'has_transaction_timeout', current_setting('transaction_timeout', true) IS NOT NULL,
    'sender_timeout_ms', (SELECT setting::int8 FROM pg_settings WHERE name = 'wal_sender_timeout')
)::text
FROM pg_database
WHERE datname = current_database()
