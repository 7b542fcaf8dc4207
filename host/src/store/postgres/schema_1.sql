CREATE TABLE format (version int PRIMARY KEY);
INSERT INTO format VALUES (1);

-- The small tables are updated all the time. With room on each page, they clean up after themselves.
CREATE TABLE stores (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    head_n bigint NOT NULL,
    head_hash bytea NOT NULL,
    block_bytes bigint NOT NULL DEFAULT 0,
    term bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

CREATE TABLE marks (store int PRIMARY KEY, note text NOT NULL) WITH (fillfactor = 20);

CREATE TABLE hosts (
    id bigint PRIMARY KEY,
    revision bigint NOT NULL,
    about jsonb NOT NULL,
    pid int NOT NULL,
    seen_at timestamptz NOT NULL
) WITH (fillfactor = 20);

-- A host whose connection has closed is given up sooner than one that is only quiet. After a
-- restart of this server, each has its time anew.
CREATE VIEW live_hosts AS
SELECT id, about FROM hosts
WHERE greatest(seen_at, pg_postmaster_start_time()) > clock_timestamp() - interval '2 seconds'
   OR seen_at > clock_timestamp() - interval '5 seconds' AND EXISTS (SELECT FROM pg_stat_get_activity(pid));

CREATE TABLE blocks (
    store int,
    last_n bigint,
    first_n bigint NOT NULL,
    last_hash bytea NOT NULL,
    history bigint NOT NULL,
    earliest bigint NOT NULL,
    latest bigint NOT NULL,
    terms bytea NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (store, last_n)
);
-- Both are as small as compression would make them.
ALTER TABLE blocks ALTER terms SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;

-- A plugin's key can be longer than an index takes. So that has the key's first 1,024 bytes, and
-- the SHA-256 of a key that has more.
CREATE TABLE entries (
    space text COLLATE "C",
    store int,
    stem bytea,
    digest bytea,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (space, store, stem, digest)
) WITH (fillfactor = 70);
