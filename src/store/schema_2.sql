CREATE INDEX pending_runs ON runs (id) WHERE state = 'pending';

-- An index of the receipts, filled from them whenever one is added.
CREATE TABLE verdicts (
    sequence INTEGER PRIMARY KEY,
    tree     TEXT,
    failed   INTEGER NOT NULL,
    entry    TEXT NOT NULL
) STRICT;
CREATE INDEX verdicts_by_tree ON verdicts (tree, sequence);
CREATE INDEX failures_by_tree ON verdicts (tree) WHERE failed;
