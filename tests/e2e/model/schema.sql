-- What every scenario starts from. Each table has one bigint, its key.
CREATE SCHEMA app;
CREATE SCHEMA crm;
CREATE TYPE public.mood AS ENUM ('calm', 'cross', 'glad');
CREATE DOMAIN public.temper AS public.mood;
CREATE TYPE public.pair AS (one text, two text);

CREATE TABLE app.orders (id bigint PRIMARY KEY, a text, b int, c public.mood);
CREATE TABLE crm.people (id bigint PRIMARY KEY, a text, ssn text);
CREATE TABLE app.top (id bigint PRIMARY KEY, a text, ssn text) PARTITION BY RANGE (id);
CREATE TABLE app.middle PARTITION OF app.top FOR VALUES FROM (0) TO (12) PARTITION BY RANGE (id);
CREATE TABLE app.low PARTITION OF app.middle FOR VALUES FROM (0) TO (4);
CREATE TABLE app.high PARTITION OF app.middle FOR VALUES FROM (4) TO (8);
CREATE TABLE app.side PARTITION OF app.top FOR VALUES FROM (12) TO (16);
CREATE TABLE crm.mother (id bigint PRIMARY KEY, a text);
CREATE TABLE crm.father (id bigint PRIMARY KEY, b text);
CREATE TABLE crm.kid (PRIMARY KEY (id)) INHERITS (crm.mother, crm.father);
CREATE TABLE app.spare (id bigint PRIMARY KEY, a text, ssn text);

INSERT INTO app.orders VALUES (1, '700000001', 700000002, 'calm'), (2, '700000003', NULL, 'cross');
INSERT INTO crm.people VALUES (1, '700000004', '700000005'), (2, NULL, '700000006');
INSERT INTO app.top SELECT id, '7000001' || id + 10, '7000002' || id + 10 FROM unnest(ARRAY[1, 2, 5, 13]) id;
INSERT INTO crm.kid VALUES (1, '700000007', '700000008'), (2, '700000009', NULL);

CREATE SCHEMA model;
CREATE FUNCTION model.rows_of(of_table oid) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    rows json;
BEGIN
    EXECUTE (
        SELECT format(
            'SELECT json_object_agg(%I, json_build_object(%s)) FROM ONLY %s',
            min(attname) FILTER (WHERE atttypid = 'bigint'::regtype),
            string_agg(format('%s, %I::text', attnum, attname), ', '),
            of_table::regclass)
        FROM pg_attribute WHERE attrelid = of_table AND attnum > 0 AND NOT attisdropped)
    INTO rows;
    RETURN coalesce(rows, '{}');
END
$$;

CREATE FUNCTION model.snapshot() RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN json_build_object(
        'labels', (SELECT json_object_agg(oid, enumlabel) FROM pg_enum),
        'attributes', ARRAY(
            SELECT attname FROM pg_attribute WHERE attrelid = 'public.pair'::regclass AND NOT attisdropped),
        'tables', (
            SELECT coalesce(json_object_agg(c.oid, json_build_object(
                'name', nspname || '.' || relname,
                'partitioned', relkind = 'p',
                'bound', pg_get_expr(relpartbound, c.oid),
                'logged', relpersistence = 'p',
                'has_children', relhassubclass,
                'parents', ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = c.oid),
                'published', relpersistence = 'p' AND EXISTS (
                    SELECT FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid
                    WHERE pubname = 'deedglass_pub' AND pubinsert AND pubupdate AND pubdelete
                      AND prqual IS NULL AND prattrs IS NULL
                      AND (prrelid = c.oid OR prrelid IN (SELECT pg_partition_ancestors(c.oid)))),
                'columns', (
                    SELECT json_object_agg(attnum, json_build_object(
                        'name', attname, 'type', format_type(atttypid, NULL), 'generated', attgenerated <> ''))
                    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
                'rows', CASE relkind WHEN 'r' THEN model.rows_of(c.oid) ELSE '{}' END)), '{}')
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND nspname <> 'deedglass'));
END
$$;
