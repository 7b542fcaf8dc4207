json_build_object(
    'tables', (
        SELECT json_object_agg(c.oid, json_build_object(
            'name', json_build_object(
                'schema', (SELECT nspname FROM pg_namespace n WHERE n.oid = relnamespace), 'name', relname),
            'is_table', relkind IN ('r', 'p'),
            'is_logged', relpersistence = 'p',
            'is_partition', relispartition,
            'has_children', relhassubclass,
            'filenode', relfilenode::int8,
            'toast', reltoastrelid::int8,
            'version', concat_ws(' ', c.xmin, c.cmin, c.ctid),
            'row_type', (SELECT concat_ws(' ', t.xmin, t.cmin, t.ctid) FROM pg_type t WHERE t.oid = reltype),
            'parents', ARRAY(
                SELECT json_build_array(inhparent::int8, concat_ws(' ', i.xmin, i.cmin, i.ctid))
                FROM pg_inherits i WHERE inhrelid = c.oid ORDER BY inhseqno),
            'columns', ARRAY(
                SELECT json_build_object(
                    'name', CASE WHEN NOT attisdropped THEN attname END,
                    'has_missing', atthasmissing,
                    'version', concat_ws(' ', a.xmin, a.cmin, a.ctid))
                FROM pg_attribute a WHERE NOT relispartition AND attrelid = c.oid AND attnum > 0 ORDER BY attnum)))
        FROM pg_class c WHERE c.oid = ANY ({tables}) AND reltype <> 0),
    'types', (
        SELECT json_object_agg(t.oid, json_build_object(
            'name', typname,
            'labels', ARRAY(
                SELECT json_build_array(e.oid::int8, concat_ws(' ', e.xmin, e.cmin, e.ctid))
                FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid),
            'attributes', ARRAY(
                SELECT attnum FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
                ORDER BY attnum),
            'last_attnum', (SELECT relnatts FROM pg_class c WHERE c.oid = typrelid)))
        FROM pg_type t WHERE t.oid = ANY ({types}) AND typtype IN ('e', 'c')),
    'schemas', (
        SELECT json_object_agg(n.oid, json_build_object(
            'name', nspname, 'is_whole', true, 'version', concat_ws(' ', n.xmin, n.cmin, n.ctid)))
        FROM pg_namespace n WHERE n.oid = ANY ({schemas})),
    'publications', (
        SELECT json_object_agg(p.oid, json_build_object(
            'name', concat_ws(' ', pubname, to_jsonb(p) ->> 'pubgencols'),
            'is_whole', pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot,
            'version', concat_ws(' ', p.xmin, p.cmin, p.ctid)))
        FROM pg_publication p WHERE p.oid = ANY ({publications})))
