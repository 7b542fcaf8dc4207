-- One statement, so that every row comes from the snapshot that it reports.
WITH RECURSIVE publication AS (
    SELECT p.*, p.xmin AS row_xmin, p.xmax AS row_xmax, to_jsonb(p) ->> 'pubgencols' AS generated_columns
    FROM pg_publication p
    WHERE pubname = $1::text::name
), ddl_log AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = 'deedglass' AND relname = 'ddl_log'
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
    UNION SELECT prrelid FROM members WHERE prrelid NOT IN (SELECT oid FROM ddl_log)
    UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid
), described AS (
    (SELECT oid FROM family UNION SELECT unnest($4::oid[]))
    UNION SELECT inhparent FROM pg_inherits JOIN described ON inhrelid = described.oid
), type_parts AS (
    -- Each type that is not built in, with every type that its values are made of.
    SELECT atttypid AS whole, atttypid AS part
    FROM pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM described)) AND atttypid >= 16384
    UNION SELECT whole, inner_type
    FROM type_parts JOIN pg_type t ON t.oid = part, LATERAL (
        SELECT typelem UNION ALL SELECT typbasetype
        UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
    ) inner_types (inner_type)
    WHERE inner_type >= 16384
), made_of AS (
    SELECT whole, array_agg(part::int8 ORDER BY part) AS parts
    FROM type_parts JOIN pg_type t ON t.oid = part
    WHERE typtype IN ('e', 'c')
    GROUP BY whole
), made_of_by_type AS (
    SELECT jsonb_object_agg(whole, parts) AS parts FROM made_of
), domain_levels AS (
    SELECT oid AS domain, typbasetype AS below FROM pg_type WHERE oid = ANY (ARRAY(
        SELECT DISTINCT atttypid FROM pg_attribute WHERE attrelid = ANY (ARRAY(SELECT oid FROM described))))
      AND typtype = 'd'
    UNION ALL SELECT domain, typbasetype FROM domain_levels JOIN pg_type t ON t.oid = below AND typtype = 'd'
), domain_bases AS (
    SELECT jsonb_object_agg(domain, typname) AS names
    FROM domain_levels JOIN pg_type t ON t.oid = below AND typtype <> 'd'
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
              UNION ALL SELECT row_xmax FROM begin_action
              UNION ALL SELECT xmax FROM pg_namespace
              WHERE oid IN (SELECT relnamespace FROM pg_class WHERE oid = ANY (ARRAY(SELECT oid FROM family)))
              UNION ALL SELECT xmax FROM pg_enum WHERE enumtypid IN (SELECT part FROM type_parts)
              UNION ALL SELECT xmax FROM pg_class
              WHERE oid IN (SELECT typrelid FROM pg_type JOIN type_parts ON oid = part)
              UNION ALL SELECT xmax FROM pg_attribute
              WHERE attrelid IN (SELECT typrelid FROM pg_type JOIN type_parts ON oid = part)) rows
        WHERE row_xmax <> '0' AND next - age(row_xmax) >= oldest)
)::text, json_build_object(
    'database', (SELECT ARRAY[oid::int8, xmin::text::int8] FROM pg_database WHERE datname = current_database()),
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
            'settings', coalesce(proconfig, '{}'),
            -- Replacing a function records its dependencies afresh, and a grant does not.
            'defined_by', (
                SELECT min(d.xmin::text::int8) FROM pg_depend d
                WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND refclassid = 'pg_namespace'::regclass),
            'regranted_from', ARRAY(
                SELECT version[1]::int8 % 4294967296
                FROM pg_description d, regexp_matches(left(description, 300), '[0-9]{1,10}', 'g') version
                WHERE objoid = f.oid AND classoid = 'pg_proc'::regclass AND d.xmin = f.row_xmin))
        FROM begin_action f),
    'ddl_log', ({ddl_log}),
    'facts', CASE WHEN EXISTS (SELECT FROM members JOIN ddl_log ON ddl_log.oid = prrelid) THEN {facts} END,
    -- Also those that no column has yet: one can be added, written and relabelled before the next look.
    'types', (
        SELECT coalesce(json_object_agg(t.oid, json_build_object(
            'name', typname,
            'labels', ARRAY(
                SELECT json_build_array(e.oid::int8, e.xmin::text::int8)
                FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid),
            'attributes', (
                SELECT json_build_array(count(*) FILTER (WHERE NOT attisdropped), count(*))
                FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)
        ) ORDER BY t.oid), '{}')
        FROM pg_type t
        WHERE t.oid = ANY (ARRAY(
            SELECT enumtypid FROM pg_enum
            UNION SELECT reltype FROM pg_class WHERE relkind = 'c'
            UNION SELECT unnest(parts)::oid FROM made_of))),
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
            'schema_version', ARRAY[n.oid::int8, n.xmin::text::int8],
            'has_children', c.relhassubclass,
            'last_attnum', c.relnatts,
            'parents', ARRAY(
                SELECT json_build_array(inhparent::int8, i.xmin::text::int8)
                FROM pg_inherits i WHERE inhrelid = c.oid ORDER BY inhseqno),
            'member', (
                SELECT json_build_object(
                    'version', ARRAY[m.oid::int8, m.xmin::text::int8],
                    'narrowed', prqual IS NOT NULL OR prattrs IS NOT NULL)
                FROM pg_publication_rel m WHERE prrelid = c.oid AND prpubid = (SELECT oid FROM publication)),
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
                    -- pgoutput names a domain by the type at the bottom of it.
                    'type_name', coalesce(
                        (SELECT names FROM domain_bases) ->> atttypid::text,
                        (SELECT typname FROM pg_type t WHERE t.oid = atttypid)),
                    'generated', attgenerated,
                    'xmin', a.xmin::text::int8,
                    'has_missing', atthasmissing,
                    'made_of', coalesce((SELECT parts FROM made_of_by_type) -> atttypid::text, '[]'),
                    'default_oid', CASE WHEN atthasdef THEN
                        (SELECT oid::int8 FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum) END)
                FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
                ORDER BY attnum)
        ) ORDER BY c.oid), '{}')
        FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
        WHERE c.oid = ANY (ARRAY(SELECT oid FROM described)))
)::text
FROM xids
