CREATE TABLE plans (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;

-- Each place that a plan was made from; the highest id is the latest.
CREATE TABLE origins (
    id     INTEGER PRIMARY KEY,
    digest TEXT NOT NULL REFERENCES plans ON DELETE CASCADE,
    source TEXT NOT NULL,
    origin TEXT NOT NULL,
    UNIQUE (digest, source)
) STRICT;

CREATE TABLE runs (
    id       INTEGER PRIMARY KEY,
    run_id   TEXT NOT NULL UNIQUE,
    digest   TEXT NOT NULL REFERENCES plans,
    state    TEXT NOT NULL CHECK (state IN ('pending', 'running', 'finished', 'refused')),
    request  TEXT NOT NULL,
    approval TEXT,
    refusal  TEXT
) STRICT;
CREATE INDEX runs_by_plan ON runs (digest);
CREATE INDEX refused_runs ON runs (id) WHERE state = 'refused';

-- A row for each run that is pending or running, leased to one process.
CREATE TABLE jobs (
    run_id        TEXT PRIMARY KEY REFERENCES runs (run_id),
    owner         TEXT NOT NULL,
    ticket_sha256 TEXT UNIQUE,
    cancelled     INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The checks of a running job that have ended, so that a crash does not lose them.
CREATE TABLE progress (
    run_id   TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    result   TEXT NOT NULL,
    PRIMARY KEY (run_id, position)
) STRICT;

CREATE TABLE receipts (
    sequence INTEGER PRIMARY KEY,
    run_id   TEXT NOT NULL UNIQUE REFERENCES runs (run_id),
    sha256   TEXT NOT NULL,
    envelope BLOB NOT NULL
) STRICT;

CREATE TRIGGER receipts_are_never_changed BEFORE UPDATE ON receipts
BEGIN SELECT RAISE(ABORT, 'receipts are never changed'); END;
CREATE TRIGGER receipts_are_never_removed BEFORE DELETE ON receipts
BEGIN SELECT RAISE(ABORT, 'receipts are never removed'); END;

CREATE TABLE logs (
    id     INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (run_id),
    sha256 TEXT NOT NULL,
    bytes  BLOB NOT NULL,
    UNIQUE (run_id, sha256)
) STRICT;

-- Kept by triggers, so that checking the cap does not read every log.
CREATE TABLE totals (log_bytes INTEGER NOT NULL) STRICT;
INSERT INTO totals VALUES (0);
CREATE TRIGGER log_added AFTER INSERT ON logs
BEGIN UPDATE totals SET log_bytes = log_bytes + length(new.bytes); END;
CREATE TRIGGER log_removed AFTER DELETE ON logs
BEGIN UPDATE totals SET log_bytes = log_bytes - length(old.bytes); END;
