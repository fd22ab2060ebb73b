//! `analyze` beside grimp and dependency-cruiser, after a change to one file, and on ten times the files.

use std::{fs, process::Command};

use crate::{
    rig::{
        Repository, World,
        oracles::{self, shell},
        packages::unpack_row,
    },
    timing::{medians, row, timed},
};

const ANALYZE: [&str; 3] = ["analyze", "repo", "--json"];

pub fn against_other_tools() {
    let (world, repository) = packed(&oracles::DJANGO, &["*/django"]);
    let mut grimp = Command::new(oracles::python());
    grimp.args(["-c", "import grimp; grimp.build_graph('django', cache_dir=None)"]).current_dir(&repository.path);
    let [ours, theirs] = medians(9, |subject| if subject == 0 { cold(&world) } else { timed(&mut grimp) });
    row("Cold analysis of Django's package", ours, "grimp", theirs, 1.0);
    after_one_change("Django's package", &world, &repository, "django/db/utils.py");

    let (world, repository) = packed(&oracles::DJANGO, &[]);
    after_one_change("all of Django", &world, &repository, "django/db/utils.py");

    for (project, folder) in [(oracles::RXJS, "src"), (oracles::WEBPACK, "lib")] {
        let (world, repository) = packed(&project, &[&format!("*/{folder}"), "*/package.json"]);
        let mut cruiser = Command::new(oracles::cruiser());
        cruiser.args(["--no-config", "--ts-pre-compilation-deps", "-T", "json", folder]).current_dir(&repository.path);
        let [ours, theirs] = medians(3, |subject| if subject == 0 { cold(&world) } else { timed(&mut cruiser) });
        row(&format!("Cold analysis of {}", project[1]), ours, "dependency-cruiser", theirs, 0.1);
    }
}

/// Each copy differs in every file, or it would be parsed only once.
pub fn scaling() {
    let worlds = [1, 10].map(|copies| {
        let (world, repository) = packed(&oracles::DJANGO, &["*/django"]);
        let copy = format!(
            "find django -type f ! -name '*.py' -delete
             for n in $(seq {copies}); do mkdir $n; cp -r django $n; find $n -type f -exec sed -i \"\\$a# $n\" {{}} +; done
             rm -r django"
        );
        shell(&copy, &repository.path);
        repository.commit(&[]);
        repository.git(&["repack", "-adq", "--window=0"]);
        world
    });
    let [one, ten] = medians(5, |subject| cold(&worlds[subject]));
    row("Cold analysis of 10 x the files", ten, "1 x", one, 12.0);
    let [one, ten] = worlds.each_ref().map(|world| {
        forget(world);
        let measured = world.command(&["/usr/bin/time", "-f", "%M"], &ANALYZE).output().unwrap();
        String::from_utf8(measured.stderr).unwrap().trim().parse::<f64>().unwrap() / 1024.0
    });
    println!("| Memory of its largest process | {ten:.1} MiB | 1 x, {one:.1} MiB | {:.2} | 12 |", ten / one);
}

fn after_one_change(name: &str, world: &World, repository: &Repository, path: &str) {
    let mut text = fs::read_to_string(repository.path.join(path)).unwrap();
    for (what, options) in [("working tree", &[][..]), ("commit", &["--rev", "HEAD"])] {
        let [first, again] = medians(5, |subject| {
            if subject == 0 {
                forget(world);
            } else {
                text += "import django.apps\n";
                repository.write(path, &text);
                if what == "commit" {
                    repository.commit(&[]);
                }
            }
            timed(&mut world.command(&[], &[&ANALYZE, options].concat()))
        });
        row(&format!("Analysis of {name} after a change to one file, {what}"), again, "cold", first, 0.2);
    }
}

/// As a clone has it.
fn packed(project: &[&str], members: &[&str]) -> (World, Repository) {
    let world = World::new();
    let repository = unpack_row(&world, project, members);
    repository.git(&["repack", "-adq"]);
    (world, repository)
}

fn cold(world: &World) -> f64 {
    forget(world);
    timed(&mut world.command(&[], &ANALYZE))
}

fn forget(world: &World) {
    world.json(&["gc", "--all"]);
}
