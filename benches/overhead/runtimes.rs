//! Runs of real interpreters: what countersign adds to their own time, and what its test adapters cost a suite.

use std::process::Command;

use serde_json::json;

use crate::{
    rig::{Client, World, mcp::MODERN, text},
    timing::{answer_to_receipt, bubblewrap, medians, row, timed},
};

const MODULES: usize = 30;
const TESTS_IN_A_MODULE: usize = 100;
/// About a millisecond of work, which is a quick test in a real suite.
const WORK: &str = "self.assertEqual(json.loads(json.dumps(DATA)), DATA)";

/// The CPU quota of `strict` would slow the command itself, so these run under `large`.
pub fn answer_to_receipt_of_each() {
    let world = World::new();
    world.repository(&[]);
    let mut client = Client::start(&world, MODERN);
    for argv in [&["true"][..], &["python3", "-c", "pass"], &["node", "-e", "0"]] {
        let digest = client.plan(&[argv], "large");
        let plan = client.call("plan", json!({"digest": digest}));
        // The very file that the check runs, and not a version manager's shim.
        let program = text(&plan["checks"][0]["program"]);
        let [whole, native, wrapper] = medians(40, |subject| match subject {
            0 => answer_to_receipt(&mut client, &digest),
            1 => timed(Command::new(program).args(&argv[1..]).env_clear()),
            _ => timed(&mut bubblewrap()),
        });
        let measure = format!("Answer to receipt, `{}`, beyond its own {native:.1} ms", argv.join(" "));
        row(&measure, whole - native, "bubblewrap", wrapper, 1.5);
    }
}

pub fn adapters() {
    let world = World::new();
    let repository = world.repository(&[]);
    let mut module = "import json, unittest\nDATA = [{'id': n, 'name': str(n)} for n in range(1000)]\n".to_owned();
    module += "class Case(unittest.TestCase):\n";
    module.extend((0..TESTS_IN_A_MODULE).map(|number| format!("    def test_{number}(self): {WORK}\n")));
    (0..MODULES).for_each(|number| _ = repository.write(&format!("test_{number}.py"), &module));
    repository.commit(&[]);

    let mut client = Client::start(&world, MODERN);
    // Without TEST_RESULTS_PIPE no adapter does anything. The first check brings the same Python into both plans.
    let plans = [&[][..], &["env", "-u", "TEST_RESULTS_PIPE"]].map(|before| {
        let suite = [before, &["python3", "-m", "unittest", "-q"]].concat();
        client.plan(&[&["python3", "-c", "pass"], &suite], "large")
    });
    let [with, without] = medians(7, |subject| answer_to_receipt(&mut client, &plans[subject]));
    let measure = format!("A unittest suite of {} tests, with adapters", MODULES * TESTS_IN_A_MODULE);
    row(&measure, with, "without", without, 1.05);
}
