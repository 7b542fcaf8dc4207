CASE WHEN age(written_by) <= (SELECT age(pg_current_xact_id()::xid)) THEN (
    -- A visible row whose transaction has not ended is this one's, or a subtransaction's.
    SELECT CASE WHEN wide >= pg_snapshot_xmax(pg_current_snapshot()) THEN true
                ELSE pg_xact_status(wide) = 'in progress' END
    FROM (SELECT (pg_current_xact_id()::text::int8 + age(pg_current_xact_id()::xid) - age(written_by))::text::xid8) x (wide))
END
