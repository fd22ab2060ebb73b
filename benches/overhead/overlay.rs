//! `memory check` on a million records, beside `vercy check`.

use std::{
    fs::File,
    io::{BufWriter, Write},
    process::Command,
};

use serde_json::json;

use crate::{
    rig::{World, vercy::vercy},
    timing::{medians, row},
};

/// Runs its arguments, and prints their milliseconds and peak KiB.
const METER: &str = "import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print((time.perf_counter() - start) * 1000, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn against_vercy() {
    let world = World::new();
    let mut store = BufWriter::new(File::create(world.root.join("store.jsonl")).unwrap());
    for number in 0..1_000_000 {
        // None has `owner_role` or `supersedes`, so the JSON report names each record twice.
        let record = json!({"record_id": format!("R{number}"), "value": format!("fact number {number}"),
            "valid_from": "2026-02-01", "valid_to": null, "source": "ticket-9", "concept_owner": "platform",
            "classification": "internal", "release_to": ["ops"]});
        writeln!(store, "{record}").unwrap();
    }
    drop(store);
    for (form, options) in [("text", &[][..]), ("JSON", &["--json"][..])] {
        let mut peaks = [0.0; 2];
        let [ours, theirs] = medians(3, |subject| {
            let program = if subject == 0 { world.command(&[], &["memory"]) } else { vercy() };
            let mut meter = Command::new("python3");
            meter.args(["-c", METER]).arg(program.get_program()).args(program.get_args());
            let printed = meter.args(["check", "store.jsonl"]).args(options).current_dir(&world.root).output().unwrap();
            let printed = String::from_utf8(printed.stdout).unwrap();
            let (time, peak) = printed.trim().split_once(' ').unwrap();
            peaks[subject] = peak.parse::<f64>().unwrap() / 1024.0;
            time.parse().unwrap()
        });
        row(&format!("Checking a million records, as {form}"), ours, "`vercy check`", theirs, 0.2);
        let [ours, theirs] = peaks;
        println!("| Its peak memory | {ours:.0} MiB | `vercy check`, {theirs:.0} MiB | {:.3} | 0.1 |", ours / theirs);
    }
}
