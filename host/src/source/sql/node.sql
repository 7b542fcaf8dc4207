SELECT json_build_object(
    'system_id', system_identifier::text,
    'started_at', pg_postmaster_start_time(),
    'timeline', CASE WHEN NOT pg_is_in_recovery()
                     THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8 END,
    'wal_level', current_setting('wal_level'),
    'syncs_slots', current_setting('sync_replication_slots', true) IS NOT DISTINCT FROM 'on',
    'gives_feedback', current_setting('hot_standby_feedback')::bool,
    'primary_slot', current_setting('primary_slot_name'),
    'awaited_slots', ARRAY(
        SELECT lower(btrim(name, ' "'))
        FROM string_to_table(current_setting('synchronized_standby_slots', true), ',') name),
    'physical_slots', (
        SELECT coalesce(json_object_agg(slot_name, active), '{}') FROM pg_replication_slots WHERE slot_type = 'physical')
)::text
FROM pg_control_system()
