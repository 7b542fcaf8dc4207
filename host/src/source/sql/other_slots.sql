-- The slots of this database's other connectors, known by their names. $1 is this connector's.
SELECT coalesce(json_agg(json_build_object(
    'name', slot_name,
    'oldest_xid', next_xid::text::int8 + age(next_xid::xid) - age(coalesce(catalog_xmin, next_xid::xid))
) ORDER BY slot_name), '[]')::text
FROM pg_replication_slots, pg_snapshot_xmax(pg_current_snapshot()) next_xid
WHERE starts_with(slot_name, 'pgwitness_') AND slot_name <> $1::name AND database = current_database() AND NOT temporary
