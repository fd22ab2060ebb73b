-- What each caller of the service may see. A digest or a run id that has no row here opens nothing.

-- Two callers can make the same plan. Each sees only the origin that they gave.
CREATE TABLE caller_plans (
    caller TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES plans ON DELETE CASCADE,
    origin TEXT NOT NULL,
    PRIMARY KEY (caller, digest)
) STRICT;
CREATE INDEX caller_plans_by_plan ON caller_plans (digest);

CREATE TABLE caller_runs (
    id         INTEGER PRIMARY KEY,
    run_id     TEXT NOT NULL UNIQUE REFERENCES runs (run_id) ON DELETE CASCADE,
    caller     TEXT NOT NULL,
    is_visitor INTEGER NOT NULL
) STRICT;
CREATE INDEX caller_runs_by_caller ON caller_runs (caller, id);

-- A request id names one content and one run, for good. It is written before anything is done for it.
CREATE TABLE submissions (
    caller         TEXT NOT NULL,
    request_id     TEXT NOT NULL,
    content_sha256 TEXT NOT NULL,
    run_id         TEXT UNIQUE REFERENCES runs (run_id) ON DELETE CASCADE,
    PRIMARY KEY (caller, request_id)
) STRICT;

-- One row for each use of a quota, until its window has passed.
CREATE TABLE charges (
    quota         TEXT NOT NULL,
    caller        TEXT NOT NULL,
    expires_at_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX charges_by_quota ON charges (quota, expires_at_ms);

-- Keys the session cookies, so that a session takes no room and outlives a restart.
CREATE TABLE session_secret (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    secret BLOB NOT NULL
) STRICT;
