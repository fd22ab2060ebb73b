//! Generated stores, judged by us and by the real `vercy check`.

use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};
use serde_json::Value;

use crate::rig::{Ended, World, vercy::vercy};

const STORES: usize = 400;
/// Keys, and how many records in a hundred have each when a store is meant to be good.
const KEYS: [(&str, u32); 5] = [
    ("record_id valid_from valid_to source concept_owner", 99),
    ("applies_to does_not_apply_to uuid", 90),
    ("owner_role supersedes release_to", 50),
    ("conflict_policy classification", 25),
    ("policy rule confidential restricted record_id", 4),
];
const FULL: [&str; 11] = [
    "\"a\"",
    "\"é 漢 \\n\"",
    "7",
    "-2.50",
    "1e21",
    "0.00001",
    "true",
    "12345678901234567890123",
    "\"#0\"",
    "\" x\"",
    "NaN",
];
const ODD: [&str; 11] =
    ["null", "\"\"", "\" \\t\"", "\"\\u00a0\\u001f\"", "[]", "[ ]", "{}", "0", "false", "0.0", "-0"];
const NESTED: [&str; 3] = ["[\"ops\"]", "[[]]", "{\"a\": null}"];

fn record(sloppiness: u32) -> impl Strategy<Value = String> {
    let field = move |key: &'static str, often: u32| {
        // We show an id that is a list or an object as JSON, on purpose.
        let nested = if key == "record_id" || key == "uuid" { &FULL[..] } else { &NESTED[..] };
        let value = prop_oneof![100 => select(&FULL[..]), sloppiness => select(&ODD[..]), 10 => select(nested)];
        let there = f64::from(often) / f64::from(100 + sloppiness);
        prop::option::weighted(there, value.prop_map(move |value| format!("\"{key}\": {value}")))
    };
    let fields: Vec<_> =
        KEYS.into_iter().flat_map(|(keys, often)| keys.split(' ').map(move |key| field(key, often))).collect();
    fields.prop_map(|fields| format!("{{{}}}", fields.into_iter().flatten().collect::<Vec<_>>().join(", ")))
}

fn store() -> impl Strategy<Value = (String, Vec<&'static str>)> {
    let records =
        select(&[1, 1, 5, 40][..]).prop_flat_map(|sloppiness| prop::collection::vec(record(sloppiness), 0..9));
    let options: &[&[&str]] = &[
        &[],
        &["--policy"],
        &["--policy", "--min-level", "3"],
        &["--min-level", "2"],
        &["--map", "record_id=uuid, source = concept_owner,,", "--policy"],
        &["--map", "classification=owner_role,value=text"],
    ];
    (records, 0..20, select(options)).prop_map(|(records, form, options)| {
        let saved = match form {
            0 => records.join("\n") + "\n{\"cut\": ",
            1..6 => format!("[\n{}\n]", records.join(",\n")),
            6..9 => records.join("\r\n\r\n"),
            _ => records.join("\n"),
        };
        (saved, options.to_vec())
    })
}

#[test]
#[ignore = "needs python3 with venv, and PyPI"]
fn generated_stores_get_the_report_and_the_exit_status_of_vercy_check() {
    let (world, mut runner, mut seen) = (World::new(), TestRunner::deterministic(), [0; 5]);
    for _ in 0..STORES {
        let (saved, options) = store().new_tree(&mut runner).unwrap().current();
        world.write("store", &saved);
        let arguments = [&["check", "store", "--json"], &options[..]].concat();
        let theirs = Ended::from(vercy().args(&arguments).current_dir(&world.root).output().unwrap());
        let ours = world.cli(&[&["memory"], &arguments[..]].concat());
        assert_eq!(ours.code, theirs.code, "{options:?}\n{saved}\n{ours:?}\n{theirs:?}");
        if theirs.code == Some(2) {
            seen[4] += 1;
            continue;
        }
        // The note is in our own words.
        let [ours, theirs] = [ours, theirs].map(|ended| {
            let mut report = ended.json();
            report["scope_note"] = Value::Null;
            report
        });
        assert_eq!(ours, theirs, "{options:?}\n{saved}");
        seen[ours["level"].as_u64().unwrap() as usize] += 1;
    }
    assert!(seen.iter().all(|&count| count >= 10), "levels 0 to 3, and unreadable: {seen:?}");
}
