-- Change contracts. A row's bytes never change: amending one closes it, and adds another.
CREATE TABLE contracts (
    id          INTEGER PRIMARY KEY,
    -- A visitor of the service, or '' for the operator and all the operator's agents.
    holder      TEXT NOT NULL,
    state       TEXT NOT NULL CHECK (state IN ('open', 'passed', 'amended', 'dropped')),
    -- The commits and folders by which its repository is known.
    marks       TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    bytes       BLOB NOT NULL,
    passed_tree TEXT,
    stored_at   INTEGER NOT NULL DEFAULT (unixepoch())
) STRICT;
CREATE INDEX contracts_by_holder ON contracts (holder, id);
