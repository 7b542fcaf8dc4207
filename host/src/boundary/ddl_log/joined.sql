ARRAY(
    -- The tables that this transaction has put under another, with all below them. After an
    -- ATTACH, Postgres names only the parent, so its newest link is taken. A link with an xmax
    -- no longer shows its age.
    WITH RECURSIVE joined AS (
        SELECT inhrelid AS oid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhrelid = ANY (altered) AND {is_own}
        UNION SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
        WHERE inhparent = ANY (altered) AND i.xmax <> '0' AND {is_own}
        UNION (
            SELECT inhrelid FROM pg_inherits i, LATERAL (SELECT i.xmin) version (written_by)
            WHERE inhparent = ANY (altered) AND i.xmax = '0' AND {is_own} ORDER BY i.cmin::text::int8 DESC LIMIT 1)
        UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = joined.oid)) FROM joined)
    SELECT oid FROM joined)
