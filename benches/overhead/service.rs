//! Reading a report from a service whose store is large.

use std::time::Instant;

use serde_json::Value;

use crate::{
    rig::{
        World,
        service::{Service, path_of},
    },
    timing::{medians, row, settled},
};

const READS: u32 = 20;

pub fn reports() {
    let stores = [100, 100_000].map(|runs| {
        let world = World::new();
        world.repository(&[("file", "")]);
        let service = Service::start(&world, "");
        let visitor = service.visitor();
        let run = visitor.run(&["echo", "hello"]);
        copy(&world, &run, runs - 1);
        (visitor, run, service, world)
    });
    let [few, many] = settled(|| {
        medians(101, |subject| {
            let ((visitor, run, ..), start) = (&stores[subject], Instant::now());
            (0..READS).for_each(|_| assert_eq!(visitor.get(&path_of(run)).ok()["verdict"], "passed"));
            start.elapsed().as_secs_f64() * 1000.0
        })
    });
    row("Reading a report 20 times over REST, with 100,000 runs stored", many, "100 stored", few, 2.0);
}

/// Running them all would take hours, so the one real run's rows are copied under random ids, in every table
/// that a run has rows in. They are all the same visitor's, which is the worst case for finding one.
fn copy(world: &World, run: &Value, copies: u32) {
    let store = rusqlite::Connection::open(world.home().join("store/countersign.db")).unwrap();
    let real = format!("WHERE run_id = '{}'", run["run_id"].as_str().unwrap());
    let statements = format!(
        "PRAGMA cache_size = -200000; BEGIN;
         CREATE TEMP TABLE copies AS
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies})
             SELECT lower(hex(randomblob(16))) AS copy FROM n;
         INSERT INTO runs (run_id, digest, state, request, approval)
             SELECT copy, digest, state, request, approval FROM copies, runs {real};
         INSERT INTO receipts (run_id, sha256, envelope) SELECT copy, sha256, envelope FROM copies, receipts {real};
         INSERT INTO logs (run_id, sha256, bytes) SELECT copy, sha256, bytes FROM copies, logs {real};
         INSERT INTO caller_runs (run_id, caller, is_visitor) SELECT copy, caller, 1 FROM copies, caller_runs {real};
         INSERT INTO submissions SELECT caller, copy, content_sha256, copy FROM copies, submissions {real};
         COMMIT; PRAGMA wal_checkpoint(TRUNCATE);"
    );
    store.execute_batch(&statements).unwrap();
    assert_eq!(store.query_row("SELECT count(*) FROM receipts", [], |row| row.get(0)), Ok(copies + 1));
}
