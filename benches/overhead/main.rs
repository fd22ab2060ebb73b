//! What countersign costs, as ratios to other tools measured in the same run. See docs/performance.md.
//!
//! `cargo bench` runs all; `cargo bench -- latency planning` runs some.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/product/rig/mod.rs"]
mod rig;

mod analysis;
mod comparison;
mod dependencies;
mod fleet;
mod overlay;
mod runtimes;
mod service;
mod timing;
mod verifying;

use std::{fs, process::Command, thread, time::Duration};

use rig::{Client, Repository, World, mcp::MODERN};
use serde_json::{Value, json};
use timing::{answer_to_receipt, bubblewrap, medians, row, settled, timed};

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: &[(&str, fn())] = &[
        ("latency", latency),
        ("whole", whole_run),
        ("runtimes", runtimes::answer_to_receipt_of_each),
        ("adapters", runtimes::adapters),
        ("planning", planning),
        ("native", native),
        ("dependencies", dependencies::second_runs),
        ("fetching", dependencies::first_fetches),
        ("comparison", comparison::changes),
        ("verifying", verifying::against_cosign),
        ("analysis", analysis::against_other_tools),
        ("analysis-scaling", analysis::scaling),
        ("overlay", overlay::against_vercy),
        ("memory", memory),
        ("scaling", scaling),
        ("service", service::reports),
        ("fleet", fleet::costs),
        ("ssh", fleet::bytes_over_ssh),
    ];
    println!("| Measure | countersign | Compared with | Ratio | Target |\n|---|---|---|---|---|");
    groups
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, measure)| measure());
}

fn latency() {
    let (small, large) = (world_of(1), world_of(10_000));
    let (mut near, mut far) = (Client::start(&small, MODERN), Client::start(&large, MODERN));
    let (one, eleven, in_large) = (trues(&mut near, 1), trues(&mut near, 11), trues(&mut far, 1));
    let plans = [(false, &one), (false, &eleven), (true, &in_large)];
    let [one, eleven, in_large, bubblewrap] = medians(40, |subject| match plans.get(subject) {
        Some(&(is_large, digest)) => answer_to_receipt(if is_large { &mut far } else { &mut near }, digest),
        None => timed(&mut bubblewrap()),
    });
    row("Answer to durable receipt, one `true`", one, "bubblewrap", bubblewrap, 1.5);
    row("Each further check", (eleven - one) / 10.0, "bubblewrap", bubblewrap, 1.0);
    row("Answer to receipt, 10,000 files and 100 MiB", in_large, "bubblewrap", bubblewrap, 3.0);
}

/// From the start of the process to its end, at a terminal that types the phrase at once.
fn whole_run() {
    let world = world_of(1);
    let [whole, bubblewrap] = medians(31, |subject| match subject {
        0 => timing::after_a_pause(|| _ = world.run(&["repo", "--check", "it=true"]).expect(0)),
        _ => timed(&mut bubblewrap()),
    });
    row("The whole `run` of `true`", whole, "the target", 25.0, 1.0);
    println!("| The same | {whole:.1} ms | bubblewrap, {bubblewrap:.1} ms | {:.2} | |", whole / bubblewrap);
}

fn planning() {
    let world = world_of(10_000);
    let git = |arguments: &[&str]| timed(Command::new("git").args(arguments).current_dir(&world.root));
    let [first, clone] = medians(5, |subject| {
        let _ = fs::remove_dir_all(world.root.join("clone"));
        if subject == 0 {
            plan_afresh(&world)
        } else {
            settled(|| git(&["clone", "-q", "--no-local", "repo", "clone"]))
        }
    });
    row("Planning that commit for the first time", first, "`git clone --no-local`", clone, 1.5);
    let [again, status] =
        medians(20, |subject| if subject == 0 { plan(&world) } else { git(&["-C", "repo", "status"]) });
    row("Planning it again", again, "`git status`", status, 3.0);
}

fn native() {
    let world = World::new();
    let repository = world.repository(&[]);
    let library = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    let python = String::from_utf8(library.stdout).unwrap();
    let mut client = Client::start(&world, MODERN);
    let workloads: [(&str, &[&str], f64); 2] = [
        ("A CPU-bound check, `large`", &["-c", "sum(n * n for n in range(60_000_000))"], 1.05),
        ("Five suites of CPython's own, `large`", &runtimes::CPYTHON_SUITES, 1.15),
    ];
    for (name, arguments, target) in workloads {
        let digest = client.plan(&[&[&["python3"], arguments].concat()], "large");
        let [sandboxed, native] = medians(7, |subject| match subject {
            0 => answer_to_receipt(&mut client, &digest),
            _ => timed(Command::new(python.trim()).args(arguments).current_dir(&repository.path)),
        });
        row(name, sandboxed, "native", native, target);
    }
}

fn memory() {
    let world = world_of(1);
    let mut client = Client::start(&world, MODERN);
    let resident = |client: &Client, field: &str| {
        let server = client.child.id().to_string();
        let runner = fs::read_to_string(format!("/proc/{server}/task/{server}/children")).unwrap();
        let of = |process: &str| {
            let status = fs::read_to_string(format!("/proc/{}/status", process.trim())).unwrap();
            let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
            kib.unwrap_or(f64::NAN) / 1024.0
        };
        format!("{:.1} MiB | its runner, {:.1} MiB", of(&server), of(&runner))
    };
    let digest = trues(&mut client, 1);
    answer_to_receipt(&mut client, &digest);
    println!("| Memory of the MCP server, idle after a run | {} | | 20 MiB |", resident(&client, "VmRSS:"));
    world.profile("flood", &[("flood_mib", 10_240), ("wall_seconds", 600), ("cpu_millicores", 2000)]);
    let digest = client.plan(&[&["cat", "/dev/zero"]], "flood");
    assert_eq!(client.approve(json!({"digest": digest, "wait_ms": 600_000}))["checks"][0]["outcome"], "output_limit");
    println!("| Its peak during a 10 GiB flood | {} | | 20 MiB |", resident(&client, "VmHWM:"));
}

fn scaling() {
    let worlds = [world_of(1000), world_of(10_000)];
    let [few, many] = medians(5, |subject| plan_afresh(&worlds[subject]));
    row("Planning 10,000 files", many, "1,000 files", few, 12.0);

    let worlds = [world_of(1), world_of(1)];
    let mut clients = [&worlds[0], &worlds[1]].map(|world| Client::start(world, MODERN));
    let plans = [trues(&mut clients[0], 10), trues(&mut clients[0], 100)];
    let [few, many] = medians(7, |subject| answer_to_receipt(&mut clients[0], &plans[subject]));
    row("Running 100 checks", many, "10 checks", few, 12.0);

    let digests = clients.each_mut().map(|client| trues(client, 1));
    for (subject, runs) in [(0, 86), (1, 1000)] {
        (0..runs).for_each(|_| _ = clients[subject].approve(json!({"digest": digests[subject]})));
    }
    let [few, many] = medians(20, |subject| answer_to_receipt(&mut clients[subject], &digests[subject]));
    row("One run with 1,000 stored", many, "100 stored", few, 12.0);
    let [few, many] =
        medians(10, |subject| timed(&mut worlds[subject].command(&[], &["runs", "--json", "--limit", "100000"])));
    row("Listing 1,000 runs", many, "100 runs", few, 12.0);
}

/// Files of 10 KiB, a hundred to a folder, that compress about as source code does; packed, as a clone is.
fn world_of(files: usize) -> World {
    let world = World::new();
    let repository = Repository::init(world.root.join("repo"), &[]);
    for number in 0..files {
        let mut noise = [0; 5243];
        blake3::Hasher::new().update(&number.to_le_bytes()).finalize_xof().fill(&mut noise);
        repository.write(&format!("d{}/f{number}.txt", number / 100), hex::encode(noise));
    }
    repository.commit(&[]);
    repository.git(&["repack", "-adq", "--window=0"]);
    // Git reads again any file that is as new as its index.
    thread::sleep(Duration::from_secs(1));
    repository.git(&["update-index", "--refresh", "--force-write-index"]);
    settled(|| world)
}

fn trues(client: &mut Client, count: usize) -> Value {
    client.plan(&vec![&["true"][..]; count], "strict")
}

fn plan(world: &World) -> f64 {
    timed(&mut world.command(&[], &["plan", "repo", "--check", "it=true"]))
}

fn plan_afresh(world: &World) -> f64 {
    world.json(&["gc", "--all"]);
    settled(|| plan(world))
}
