-- The last record, which a commit compares and swaps.
CREATE TABLE head (n INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
INSERT INTO head VALUES (0, 'sha256:' || hex(zeroblob(32)));

-- One table for each space. Those that format 2 has take its tables' names once they are filled.
CREATE TABLE new_state (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE new_gaps (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE new_plugin_state (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE new_accounted_xids (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE new_outbox (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE new_sinks (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE new_requests (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE new_bases (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT;
