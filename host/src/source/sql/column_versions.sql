SELECT json_build_object(
    'columns', coalesce(json_agg(json_build_array(attnum, xmin::text::int8) ORDER BY attnum)
                        FILTER (WHERE NOT attisdropped), '[]'),
    'last_attnum', coalesce(max(attnum), 0)
)::text
FROM pg_attribute
WHERE attrelid = $1 AND attnum > 0
HAVING pg_visible_in_snapshot($2::xid8, pg_current_snapshot())
