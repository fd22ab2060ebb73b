-- The first schema of a fleet. A later one is a further script in `schema.rs`.

CREATE SCHEMA countersign;
SET LOCAL search_path = countersign;
SELECT pgmq.create('countersign');

CREATE TABLE settings (
    is_the_one     boolean PRIMARY KEY DEFAULT true CHECK (is_the_one),
    version        integer NOT NULL,
    session_secret bytea
);
INSERT INTO settings (version) VALUES (0);

CREATE TABLE plans (
    digest    text PRIMARY KEY,
    bytes     bytea NOT NULL,
    -- Its base's, and then its own.
    trees     text[] NOT NULL,
    tree      text GENERATED ALWAYS AS (trees[cardinality(trees)]) STORED,
    manifests text NOT NULL,
    packs     text[] NOT NULL,
    used_at   timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON plans USING gin (trees);
CREATE INDEX ON plans (tree);

CREATE TABLE caller_plans (
    caller  text NOT NULL,
    digest  text NOT NULL REFERENCES plans ON DELETE CASCADE,
    origin  text NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, caller)
);

-- A pack has its row once all of its parts are there.
CREATE TABLE packs (
    sha256  text PRIMARY KEY,
    used_at timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE pack_parts (
    sha256    text NOT NULL,
    part      bigint NOT NULL,
    bytes     bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (sha256, part)
);
ALTER TABLE pack_parts ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE runs (
    id          bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    run_id      text PRIMARY KEY,
    digest      text NOT NULL REFERENCES plans,
    state       text NOT NULL CHECK (state IN ('pending', 'refused', 'waiting', 'granted', 'closing', 'finished')),
    changed_at  timestamptz NOT NULL DEFAULT now(),
    caller      text NOT NULL,
    is_visitor  boolean NOT NULL,
    source      text NOT NULL,
    -- It waits for an approver, and not for its caller's own phrase.
    is_queued   boolean NOT NULL,
    request     text NOT NULL,
    -- Of the question, and then of the wait for a worker.
    expires_ms  bigint NOT NULL,
    refusal     text,

    approval    text,
    -- Which key it earns: 'runner' or 'visitor'.
    role        text,
    voucher     text,
    -- The service that took the answer. No other can grant it.
    service     text,
    lane        text,
    message     bigint,

    claimant    text,
    claimed_at  timestamptz,
    worker      text,
    assignment  text,
    is_cancelled boolean NOT NULL DEFAULT false,
    progress    text,
    -- Its worker has no more to say of it.
    is_heard    boolean NOT NULL DEFAULT false,
    ending      text,
    -- To the Telegram user who asked for it.
    is_reported boolean NOT NULL DEFAULT false
);
CREATE INDEX ON runs (digest);
CREATE INDEX ON runs (caller, id);
CREATE INDEX ON runs (source, id) WHERE role = 'runner';
CREATE INDEX ON runs (caller) WHERE state IN ('pending', 'waiting', 'granted', 'closing');
CREATE INDEX ON runs (id) WHERE state IN ('pending', 'waiting', 'granted', 'closing');
-- No more than so many are open. Two ends of an index say that, where a count would read each row.
CREATE VIEW open_runs_at_most AS SELECT coalesce(max(id) - min(id) + 1, 0) AS bound
    FROM runs WHERE state IN ('pending', 'waiting', 'granted', 'closing');
CREATE INDEX ON runs (expires_ms) WHERE state = 'pending';
CREATE INDEX ON runs (id) WHERE state = 'waiting';
CREATE INDEX ON runs (lane, id) WHERE state = 'waiting';
CREATE INDEX ON runs (service) WHERE state = 'waiting' AND claimant IS NOT NULL;
CREATE INDEX ON runs (id) WHERE state = 'closing';
CREATE INDEX ON runs (worker) WHERE worker IS NOT NULL AND NOT is_heard;
CREATE INDEX ON runs (id) WHERE caller LIKE 'telegram:%' AND NOT is_reported;

CREATE FUNCTION ring() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF new.state <> old.state THEN
        new.changed_at = now();
    END IF;
    PERFORM pg_notify(CASE
        WHEN new.state = 'granted' OR new.state = 'waiting' AND new.claimant IS NULL THEN 'countersign_workers'
        WHEN new.state IN ('waiting', 'closing') THEN 'countersign_services'
        ELSE 'countersign_callers'
    END, '');
    RETURN new;
END $$;
CREATE TRIGGER ring BEFORE UPDATE OF state, claimant, is_cancelled ON runs FOR EACH ROW EXECUTE FUNCTION ring();

CREATE TABLE receipts (
    id        bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    run_id    text NOT NULL REFERENCES runs,
    -- From a worker that had been given up for lost.
    is_late   boolean NOT NULL,
    envelope  bytea NOT NULL,
    signer    text NOT NULL,
    -- The hashes of the remotes that have it.
    published text[] NOT NULL DEFAULT '{}',
    PRIMARY KEY (run_id, is_late)
);

CREATE TABLE logs (
    id     bigint GENERATED ALWAYS AS IDENTITY,
    run_id text NOT NULL REFERENCES runs ON DELETE CASCADE,
    sha256 text NOT NULL,
    bytes  bytea NOT NULL,
    PRIMARY KEY (run_id, sha256)
);

CREATE TABLE submissions (
    caller     text NOT NULL,
    request_id text NOT NULL,
    content    text NOT NULL,
    run_id     text NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (caller, request_id)
);
CREATE INDEX ON submissions (run_id);

CREATE TABLE charges (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    quota      text NOT NULL,
    caller     text NOT NULL,
    expires_ms bigint NOT NULL
);
CREATE INDEX ON charges (quota, expires_ms) INCLUDE (caller);

-- The jobs of one caller that the same workers could take. Each message in the queue names its lane.
CREATE TABLE lanes (
    lane           text PRIMARY KEY,
    caller         text NOT NULL,
    service        text NOT NULL,
    -- The id of the key that will sign its grants.
    signer         text NOT NULL,
    role           text NOT NULL,
    architecture   text NOT NULL,
    cpu_millicores bigint NOT NULL,
    memory_bytes   bigint NOT NULL,
    used_at        timestamptz NOT NULL DEFAULT now()
);
CREATE TABLE turns (
    caller    text PRIMARY KEY,
    served_at timestamptz NOT NULL
);

CREATE TABLE services (
    service text PRIMARY KEY,
    key     text NOT NULL,
    -- The ids of the keys in its fleet.worker_keys, so that no other worker claims in vain.
    admits  text[],
    seen_at timestamptz NOT NULL
);

CREATE TABLE workers (
    worker         text PRIMARY KEY,
    runner_key     text NOT NULL,
    visitor_key    text NOT NULL,
    name           text NOT NULL,
    version        text NOT NULL,
    architecture   text NOT NULL,
    cpu_millicores bigint NOT NULL,
    memory_bytes   bigint NOT NULL,
    state          text NOT NULL,
    -- The ids of the keys in its fleet.service_keys.
    trusts         text[] NOT NULL,
    seen_at        timestamptz NOT NULL
);
