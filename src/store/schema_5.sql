-- What the Telegram door must remember over a restart.

-- The first update that a bot has not taken.
CREATE TABLE telegram_offsets (
    bot           INTEGER PRIMARY KEY,
    next_update   INTEGER NOT NULL,
    expires_at_ms INTEGER NOT NULL
) STRICT;

-- A submitted run with no row here is still owed to its chat.
CREATE TABLE telegram_reports (
    run_id TEXT PRIMARY KEY REFERENCES runs (run_id) ON DELETE CASCADE
) STRICT;
