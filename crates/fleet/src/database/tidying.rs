//! Dropping what is no longer needed. Receipts, and the plans and runs that they name, are never removed.

use countersign_format::{
    error::Result,
    units::{MIB, now},
};
use countersign_store::config::Config;

use super::Database;

/// A run waits for at most an hour for its answer, and then a day for a worker.
const SWEEPS: [&str; 8] = [
    "DELETE FROM packs WHERE used_at < now() - interval '2 days'",
    "DELETE FROM pack_parts WHERE stored_at < now() - interval '1 hour' AND sha256 NOT IN (SELECT sha256 FROM packs)",
    "DELETE FROM runs WHERE state IN ('pending', 'refused') AND changed_at < now() - interval '7 days'
     AND NOT EXISTS (SELECT FROM receipts WHERE run_id = runs.run_id)",
    "DELETE FROM plans WHERE used_at < now() - interval '7 days' AND NOT EXISTS (SELECT FROM runs WHERE digest = plans.digest)",
    "DELETE FROM lanes WHERE used_at < now() - interval '10 minutes'
     AND NOT EXISTS (SELECT FROM runs WHERE state = 'waiting' AND lane = lanes.lane)",
    "DELETE FROM turns WHERE served_at < now() - interval '2 days'",
    "DELETE FROM workers WHERE seen_at < now() - interval '7 days'",
    "DELETE FROM services WHERE seen_at < now() - interval '7 days'",
];

/// Visitors' output makes room for visitors' output, and under the cap on all of it theirs goes first.
const TRIM_LOGS: &str = "WITH kept AS (
        SELECT run_id, is_visitor, state,
            sum(length(bytes)) OVER (PARTITION BY caller ORDER BY logs.id DESC) AS of_its_caller,
            sum(length(bytes)) OVER (PARTITION BY is_visitor ORDER BY logs.id DESC) AS of_its_kind,
            sum(length(bytes)) OVER (ORDER BY is_visitor, logs.id DESC) AS of_all
        FROM logs JOIN runs USING (run_id))
    DELETE FROM logs WHERE run_id IN (SELECT run_id FROM kept WHERE state = 'finished'
        AND (of_all > $3 OR is_visitor AND (of_its_caller > $1 OR of_its_kind > $2)))";

impl Database {
    pub(crate) fn tidy(&self, config: &Config) -> Result<()> {
        SWEEPS.into_iter().try_for_each(|sweep| self.execute(sweep, &[]))?;
        self.execute("DELETE FROM charges WHERE expires_ms <= $1", &[&now().as_millisecond()])?;
        let visitors = config.service.output_mib;
        let [each, visitors, all] =
            [visitors.visitor, visitors.total, config.max_logs_mib].map(|it| (it * MIB).cast_signed());
        self.execute(TRIM_LOGS, &[&each, &visitors, &all])
    }
}
