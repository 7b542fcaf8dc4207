-- One statement, so that every row comes from the snapshot that it reports.
WITH RECURSIVE publication AS (
    SELECT p.*, p.xmin AS row_xmin, p.xmax AS row_xmax, to_jsonb(p) ->> 'pubgencols' AS generated_columns
    FROM pg_publication p
    WHERE pubname = $1::text::name
), members AS (
    SELECT r.*, r.xmin AS row_xmin, r.xmax AS row_xmax
    FROM pg_publication_rel r JOIN publication p ON p.oid = r.prpubid
), begin_action AS (
    SELECT f.*, f.xmin AS row_xmin, f.xmax AS row_xmax
    FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace
    WHERE nspname = 'deedglass' AND proname = 'begin_action' AND proargtypes = '25 25 25 25 25'
), family AS (
    SELECT c.oid
    FROM unnest($2::text[], $3::text[]) named (schema, name)
    JOIN pg_namespace n ON n.nspname = named.schema::name
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = named.name::name
    UNION SELECT prrelid FROM members
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), xids AS (
    -- The snapshot's xmax follows the last transaction to end; age() counts from the next to begin.
    SELECT s::text AS snapshot,
           pg_snapshot_xmin(s)::text::int8 AS oldest,
           pg_snapshot_xmax(s)::text::int8 + age(pg_snapshot_xmax(s)::xid) AS next
    FROM pg_current_snapshot() s
)
SELECT json_build_object(
    'snapshot', snapshot,
    'oldest_running_xid', oldest,
    'next_xid', next,
    'altering_xids', ARRAY(
        SELECT next - age(row_xmax)
        FROM (SELECT row_xmax FROM publication
              UNION ALL SELECT row_xmax FROM members
              UNION ALL SELECT row_xmax FROM begin_action) rows
        WHERE row_xmax <> '0' AND next - age(row_xmax) >= oldest)
)::text, json_build_object(
    'publication', (
        SELECT json_build_object(
            'version', ARRAY[oid::int8, row_xmin::text::int8],
            'owner', pg_get_userbyid(pubowner),
            'all_tables', puballtables,
            'all_operations', pubinsert AND pubupdate AND pubdelete AND pubtruncate,
            'via_root', pubviaroot,
            'generated_columns', generated_columns = 's')
        FROM publication),
    'begin_action', (
        SELECT json_build_object(
            'version', ARRAY[oid::int8, row_xmin::text::int8],
            'owner', pg_get_userbyid(proowner),
            'body', prosrc,
            'language', (SELECT lanname FROM pg_language l WHERE l.oid = prolang),
            'security_definer', prosecdef,
            'strict', proisstrict,
            'settings', coalesce(proconfig, '{}'))
        FROM begin_action),
    'tables', (
        SELECT coalesce(json_object_agg(c.oid, json_build_object(
            'oid', c.oid::int8,
            'name', json_build_object('schema', n.nspname, 'name', c.relname),
            'kind', c.relkind,
            'logged', c.relpersistence = 'p',
            'is_partition', c.relispartition,
            'full_identity', c.relreplident = 'f',
            'filenode', c.relfilenode::int8,
            'row_type_xmin', coalesce((SELECT t.xmin::text::int8 FROM pg_type t WHERE t.oid = c.reltype), 0),
            'parents', ARRAY(
                SELECT json_build_array(inhparent::int8, i.xmin::text::int8)
                FROM pg_inherits i WHERE inhrelid = c.oid ORDER BY inhseqno),
            'member', CASE WHEN m.oid IS NOT NULL THEN json_build_object(
                'version', ARRAY[m.oid::int8, m.row_xmin::text::int8],
                'narrowed', m.prqual IS NOT NULL OR m.prattrs IS NOT NULL) END,
            'key', ARRAY(
                SELECT attname
                FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey)
                ORDER BY array_position(k.conkey, attnum)),
            'key_is_deferrable', k.condeferrable IS TRUE,
            'columns', ARRAY(
                SELECT json_build_object(
                    'attnum', attnum,
                    'name', attname,
                    'type_oid', atttypid::int8,
                    'type_modifier', atttypmod,
                    -- pgoutput names a domain by its base type.
                    'type_name', (
                        SELECT coalesce((SELECT typname FROM pg_type base WHERE base.oid = t.typbasetype), typname)
                        FROM pg_type t WHERE t.oid = atttypid),
                    'generated', attgenerated,
                    'xmin', a.xmin::text::int8,
                    'default_oid', CASE WHEN atthasdef THEN
                        (SELECT oid::int8 FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum) END)
                FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                ORDER BY attnum)
        ) ORDER BY c.oid), '{}')
        FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN members m ON m.prrelid = c.oid
        LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
        WHERE c.oid = ANY (ARRAY(SELECT oid FROM family)))
)::text
FROM xids
