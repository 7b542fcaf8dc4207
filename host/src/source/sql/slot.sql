SELECT json_build_object(
    'plugin', plugin,
    'in_this_database', database IS NOT DISTINCT FROM current_database(),
    'two_phase', two_phase,
    'temporary', temporary,
    -- Through JSON, because only Postgres 17 and later have the second column.
    'invalidated', wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
    'invalidation_reason', to_jsonb(s) ->> 'invalidation_reason',
    'is_failover', (to_jsonb(s) ->> 'failover')::bool IS TRUE,
    'is_synced', (to_jsonb(s) ->> 'synced')::bool IS TRUE,
    'active_pid', active_pid,
    'reader', (SELECT application_name FROM pg_stat_get_activity(active_pid) WHERE pid = active_pid),
    'waits_for_standby', EXISTS (
        SELECT FROM pg_stat_get_activity(active_pid) WHERE pid = active_pid AND wait_event = 'WaitForStandbyConfirmation'),
    'confirmed', confirmed_flush_lsn,
    'restart', restart_lsn
)::text
FROM pg_replication_slots s
WHERE slot_name = $1
