-- Consecutive records, as Zstandard-compressed JSON Lines.
CREATE TABLE blocks (
    last_n INTEGER PRIMARY KEY,
    first_n INTEGER NOT NULL,
    last_hash TEXT NOT NULL,
    history INTEGER NOT NULL,
    -- The range of the records' times, in microseconds since 1970.
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    -- Sorted 32-bit hashes of what the records can be searched by. Before `lines`, so that
    -- reading it does not read them.
    terms BLOB NOT NULL,
    lines BLOB NOT NULL
) STRICT;

-- The last record of each gap, for deriving verdicts.
CREATE TABLE gaps (id INTEGER PRIMARY KEY, history INTEGER NOT NULL, json TEXT NOT NULL) STRICT;

CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;

CREATE TABLE plugin_state (
    plugin TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (plugin, key)
) STRICT;

-- The actions since the ledger was last compared that have evidence, or were reported missing.
CREATE TABLE accounted_xids (xid INTEGER PRIMARY KEY) STRICT;

CREATE TABLE outbox (
    sink TEXT NOT NULL,
    n INTEGER NOT NULL,
    record TEXT NOT NULL,
    action TEXT,
    PRIMARY KEY (sink, n)
) STRICT;

CREATE TABLE sink_failures (sink TEXT PRIMARY KEY, failures INTEGER NOT NULL, last_error TEXT NOT NULL) STRICT;
