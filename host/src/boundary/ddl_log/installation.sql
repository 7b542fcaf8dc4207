SELECT json_build_object(
    'owner', pg_get_userbyid(c.relowner),
    'publications', ARRAY(
        SELECT pubname FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
        WHERE prrelid = c.oid AND prqual IS NULL AND prattrs IS NULL ORDER BY 1),
    'is_plain_table', c.relkind = 'r' AND c.relpersistence = 'p' AND c.relreplident = 'd'
        AND NOT (c.relhastriggers OR c.relhasrules OR c.relrowsecurity),
    'constraints', ARRAY(
        SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k WHERE conrelid = c.oid AND contype IN ('c', 'p') ORDER BY 1),
    'triggers', ARRAY(
        SELECT json_build_object(
            'name', evtname, 'event', evtevent, 'tags', coalesce(evttags, '{}'), 'function', proname,
            'body_digest', encode(sha256(convert_to(replace(prosrc, E'\r', ''), 'UTF8')), 'hex'),
            'is_definer', prosecdef,
            'settings', coalesce(proconfig, '{}'),
            'is_in_force', evtenabled = 'A' AND proowner = c.relowner)
        FROM pg_event_trigger e JOIN pg_proc f ON f.oid = evtfoid WHERE pronamespace = n.oid ORDER BY evtname),
    'versions', concat_ws(' ',
        (SELECT concat_ws(' ', t.oid, t.xmin) FROM pg_type t WHERE t.oid = c.reltype),
        (SELECT string_agg(concat_ws(' ', k.oid, k.xmin), ' ' ORDER BY k.oid) FROM pg_constraint k WHERE conrelid = c.oid),
        (SELECT concat_ws(' ', r.oid, r.xmin) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
         WHERE prrelid = c.oid AND pubname = $1::text::name),
        (SELECT string_agg(concat_ws(' ', e.oid, e.xmin, f.oid, f.xmin), ' ' ORDER BY e.oid)
         FROM pg_event_trigger e JOIN pg_proc f ON f.oid = evtfoid WHERE pronamespace = n.oid)))
FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'ddl_log'
WHERE nspname = 'deedglass'
  AND (c.oid IS NOT NULL OR EXISTS (SELECT FROM pg_proc WHERE proname = 'log_ddl' AND pronamespace = n.oid))
