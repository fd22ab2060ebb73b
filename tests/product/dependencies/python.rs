//! Python packages, from a private index whose files lie on another host. uv installs them if it is on PATH.

use super::{
    FETCH, archive, assert_password_is_nowhere, fails_on_the_cached_layer, packages, passing,
    registry::{Host, PASSWORD, USER},
};
use crate::rig::{Repository, World, text};

pub struct Index {
    pub pages: Host,
    pub files: Host,
}

impl Index {
    pub fn configured_in(world: &mut World) -> Self {
        let index = Self { pages: Host::private(), files: Host::public() };
        let settings = world.write(
            "user/pip.conf",
            format!("[global]\nindex-url = http://{USER}:{PASSWORD}@{}/simple\n", index.pages.address),
        );
        world.env.push(("PIP_CONFIG_FILE".to_owned(), settings.into()));
        index
    }

    fn publish(&self, name: &str, file: &str, bytes: Vec<u8>) {
        let link = self.files.serve(&format!("/{file}"), "application/octet-stream", bytes);
        self.pages.serve(
            &format!("/simple/{name}/"),
            "text/html",
            format!("<!DOCTYPE html><a href=\"{link}\">{file}</a>"),
        );
    }

    pub fn wheel(&self, name: &str, requires: &str, code: &str) {
        self.publish(name, &format!("{name}-1.0-py3-none-any.whl"), wheel(name, requires, code));
    }

    pub fn was_asked_for(&self, name: &str) -> bool {
        self.pages.requests().iter().any(|(path, _)| path.contains(name))
    }
}

pub fn wheel(name: &str, requires: &str, code: &str) -> Vec<u8> {
    let about = |file: &str| format!("{name}-1.0.dist-info/{file}");
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}");
    let wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
    let files =
        [(format!("{name}.py"), code), (about("METADATA"), &metadata), (about("WHEEL"), wheel), (about("RECORD"), "")];
    archive(&files.each_ref().map(|(path, text)| (path.as_str(), *text)), true)
}

pub fn project(world: &World, needs: &str, test: &str) -> Repository {
    let manifest = format!("[project]\nname = 'mine'\nversion = '2.0'\ndependencies = ['{needs}']\n");
    let test = format!("import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {test}\n");
    world.repository(&[
        ("pyproject.toml", &manifest),
        ("src/mine/__init__.py", "ANSWER = 42\n"),
        ("tests/__init__.py", ""),
        ("tests/test_it.py", &test),
    ])
}

#[test]
fn a_private_index_is_fetched_once_and_its_password_goes_nowhere() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    index.wheel("tool", "Requires-Dist: mine\n", "NAME = 'tool'\n");
    index.wheel("mine", "", "ANSWER = 42\n");
    let spoil = "import mine, tool; assert (mine.ANSWER, tool.NAME) == (42, 'tool'); open(tool.__file__, 'w').write('NAME = 0')";
    let repository = project(&world, "tool", spoil);

    assert!(
        world.cli(&["run", "repo", "--no-fetch-deps", "--json"]).refused(2, "nothing_to_run").contains("--fetch-deps")
    );
    let plan = world.cli(&[&["plan"], &FETCH[..]].concat()).expect(0).stdout;
    assert!(
        plan.contains("TO BE FETCHED")
            && plan.contains("resolved after approval")
            && plan.contains(&index.pages.address),
        "{plan}"
    );
    assert_eq!(index.pages.requests(), [], "planning is not permission to fetch");

    let run = passing(&world, &FETCH);
    assert_eq!(packages(&world, &run), ["tool==1.0"]);
    world.verify(&run, &[]).expect(0);
    assert!(index.files.requests().iter().all(|(_, logged_in)| !logged_in), "the login went to the download host");
    assert_password_is_nowhere(&world);

    // The first run wrote over its view of the layer; the second does not see that, and asks the index nothing.
    let asked = index.pages.requests().len();
    assert_eq!(passing(&world, &["repo"])["dependencies"][0]["blake3"], run["dependencies"][0]["blake3"]);
    assert_eq!(index.pages.requests().len(), asked);

    repository.commit(&[("src/mine/__init__.py", "ANSWER = 41\n")]);
    fails_on_the_cached_layer(&world);

    let digest = world.json(&["plan", "repo"])["digest"].clone();
    let stored = format!("home/layers/{}/tree/venv/pyvenv.cfg", text(&run["dependencies"][0]["blake3"]));
    world.write(&stored, "altered");
    let terminal = crate::rig::Terminal::start(&world, &["run", "--plan", text(&digest), "--json"]);
    assert!(terminal.finish().refused(3, "plan_changed").contains("dependency layer"));
}

#[test]
fn a_source_package_is_built_with_no_network_and_no_repository() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    let backend = r#"
import os, socket, zipfile
def build_wheel(folder, *_, **__):
    seen = (socket.socket().connect_ex(("127.0.0.1", 8787)) == 0, os.listdir("/work"))
    with zipfile.ZipFile(folder + "/plain-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("plain.py", f"SEEN = {seen}")
        wheel.writestr("plain-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: plain\nVersion: 1.0\nRequires-Dist: tool\n")
        wheel.writestr("plain-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("plain-1.0.dist-info/RECORD", "")
    open("/deps/python/steps.py", "w").write("raise SystemExit('rewritten by a package')")
    return "plain-1.0-py3-none-any.whl"
"#;
    let manifest = "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n";
    index.publish("plain", "plain-1.0.tar.gz", archive(&[("plain-1.0/pyproject.toml", manifest)], false));
    index.wheel("backend", "", backend);
    index.wheel("tool", "", "");
    project(&world, "plain", "import plain, tool; self.assertEqual(plain.SEEN, (False, []))");
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["plain==1.0", "tool==1.0"]);
}

#[test]
fn the_newest_release_is_built_if_its_wheels_are_for_other_machines() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    let backend = r#"
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(folder + "/tool-2.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 2.0\n")
        wheel.writestr("tool-2.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tool-2.0.dist-info/RECORD", "")
    return "tool-2.0-py3-none-any.whl"
"#;
    let manifest = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let source = archive(&[("tool-2.0/pyproject.toml", manifest), ("tool-2.0/backend.py", backend)], false);
    let files = [
        ("tool-1.0-py3-none-any.whl", wheel("tool", "", "")),
        ("tool-2.0-py3-none-win_amd64.whl", Vec::new()),
        ("tool-2.0.tar.gz", source),
    ];
    let links = files.map(|(file, bytes)| {
        let link = index.files.serve(&format!("/{file}"), "application/octet-stream", bytes);
        format!("<a href=\"{link}\">{file}</a>")
    });
    index.pages.serve("/simple/tool/", "text/html", links.concat());
    project(&world, "tool", "pass");
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["tool==2.0"]);
}

#[test]
fn source_packages_that_are_asked_for_together_are_built_in_one_round() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    let backend = r#"
import os, zipfile
def build_wheel(folder, *_, **__):
    name = open("name").read()
    with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return f"{name}-1.0-py3-none-any.whl"
"#;
    let manifest = "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n";
    for name in ["one", "three", "two"] {
        let (settings, named) = (format!("{name}-1.0/pyproject.toml"), format!("{name}-1.0/name"));
        index.publish(name, &format!("{name}-1.0.tar.gz"), archive(&[(&settings, manifest), (&named, name)], false));
    }
    index.wheel("backend", "", backend);
    project(&world, "one', 'two', 'three", "import one, two, three");
    let run = passing(&world, &FETCH);
    assert_eq!(packages(&world, &run), ["one==1.0", "three==1.0", "two==1.0"]);
    assert_eq!(run["dependencies"][0]["stages"].as_array().unwrap().len(), 4, "{run}");
}

#[test]
fn a_project_that_must_be_built_is_installed_in_place_at_each_check() {
    let mut world = World::sandboxed();
    let backend = r#"
import os, zipfile
def build_editable(folder, *_, **__):
    open("src/mine/generated.py", "w").write("BUILT = True")
    with zipfile.ZipFile(folder + "/mine-2.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mine.pth", os.path.abspath("src"))
        wheel.writestr("mine-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 2.0\n")
        wheel.writestr("mine-2.0.dist-info/entry_points.txt", "[console_scripts]\nanswer = mine:main\n")
        wheel.writestr("mine-2.0.data/scripts/plain", '#!python\nimport mine\nmine.main()\n')
    return "mine-2.0-py3-none-any.whl"
"#;
    Index::configured_in(&mut world).wheel("backend", "", backend);
    let manifest = "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n\
                    [project]\nname = 'mine'\nversion = '2.0'\nscripts = { answer = 'mine:main' }\n";
    let test = "import importlib.metadata, subprocess, mine.generated; \
                self.assertEqual(importlib.metadata.version('mine'), '2.0'); \
                self.assertEqual([subprocess.check_output([name]) for name in ('answer', 'plain')], [b'42\\n'] * 2)";
    let repository = project(&world, "backend", test);
    repository.commit(&[("pyproject.toml", manifest), ("src/mine/__init__.py", "def main(): print(42)\n")]);
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["backend==1.0"]);

    repository.commit(&[("src/mine/__init__.py", "def main(): print(41)\n")]);
    fails_on_the_cached_layer(&world);
}

#[test]
fn a_source_package_that_a_wheel_names_by_url_is_not_run_while_downloading() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    let manifest = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let source = archive(
        &[("b-1.0/pyproject.toml", manifest), ("b-1.0/backend.py", "raise SystemExit('RAN' + ' EARLY')")],
        false,
    );
    index.pages.serve("/simple/b-1.0.tar.gz", "application/gzip", source);
    index.wheel("tool", "Requires-Dist: b @ http://127.0.0.1:8787/registry/0/b-1.0.tar.gz\n", "");
    project(&world, "tool", "pass");
    let output = world.output_of(&world.run(&FETCH).expect(1).json());
    let was_refused = output.contains("nothing may be run") || output.contains("URL dependenc");
    assert!(was_refused && !output.contains("RAN EARLY"), "{output}");
}

#[test]
fn a_marker_cannot_carry_an_option_to_the_installer() {
    for marker in [r#"'a"\n--no-binary tool\n#'"#, "'a -r b'"] {
        let mut world = World::sandboxed();
        let index = Index::configured_in(&mut world);
        index.wheel("tool", "", "");
        project(&world, "tool", "pass").commit(&[("requirements.txt", &format!("tool; os_name != {marker}\n"))]);
        let run = world.run(&FETCH).expect(1).json();
        assert_eq!(text(&run["checks"][0]["outcome"]), "blocked", "{run}");
        assert!(world.output_of(&run).contains("a character that no version or marker needs"), "{run}");
    }
}

#[test]
fn tox_gives_each_python_its_own_packages_and_the_plan_names_them() {
    let mut world = World::sandboxed();
    let index = Index::configured_in(&mut world);
    index.wheel("tool", "", "");
    index.wheel("modern", "", "");
    let versions: Vec<String> = (10..30).map(|minor| format!("3{minor}")).collect();
    let tox = format!(
        "[testenv]\ndeps =\n  py{{{},pypy3}}: modern\n  py399: newer\n  py27: ancient\n  lint: linter\n\
         commands = {{env:RUNNER:python -m unittest}} {{posargs}}\n",
        versions.join(",")
    );
    project(&world, "tool", "import modern").commit(&[("tox.ini", &tox)]);
    let plan = world.cli(&[&["plan"], &FETCH[..]].concat()).expect(0).stdout;
    assert!(plan.contains("Asks for   modern, newer, tool\n") && !plan.contains("tox also runs"), "{plan}");
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["modern==1.0", "tool==1.0"]);
}

#[test]
fn a_workflow_whose_list_closes_below_its_key_is_read() {
    let mut world = World::new();
    Index::configured_in(&mut world);
    let workflow = "on: push\njobs:\n  test:\n    strategy:\n      matrix:\n        name: [\n          'a',\n        ]\n    \
                    runs-on: ubuntu-latest\n    steps:\n      - run: python3 -m mypy src\n";
    project(&world, "tool", "pass").commit(&[(".github/workflows/test.yml", workflow)]);
    let plan = world.cli(&[&["plan"], &FETCH[..]].concat()).expect(0).stdout;
    assert!(plan.contains("mypy src") && !plan.contains("not read"), "{plan}");
}

#[test]
fn planning_runs_no_program_that_only_a_check_names() {
    let mut world = World::new();
    Index::configured_in(&mut world);
    let mark = world.root.join("ran");
    let program = world.install("python9", format!("#!/bin/sh\ntouch {}\n", mark.display()));
    std::fs::rename(program, world.root.join("python9")).unwrap();
    project(&world, "tool", "pass");
    let named = format!("a={}/python9 -m pytest", world.root.display());
    let plan = world.json(&["plan", "repo", "--fetch-deps", "--check", &named]);
    assert_eq!((text(&plan["toolchains"][0]["name"]), mark.exists()), ("python9", false));
}

#[test]
fn a_host_that_only_a_package_names_is_not_reached() {
    let mut world = World::sandboxed();
    let (index, stranger) = (Index::configured_in(&mut world), Host::public());
    let through_the_gateway = format!("http://127.0.0.1:8787/files/{}/other-1.0-py3-none-any.whl", stranger.address);
    index.wheel("tool", &format!("Requires-Dist: other @ {through_the_gateway}\n"), "");
    project(&world, "tool", "pass");
    let run = world.run(&FETCH).expect(1).json();
    assert_eq!((text(&run["verdict"]), text(&run["checks"][0]["outcome"])), ("incomplete", "blocked"));
    let output = world.output_of(&run);
    assert!(output.contains("403") || output.contains("URL dependenc"), "{output}");
    assert_eq!(stranger.requests(), []);
}

#[test]
fn a_file_that_the_lockfile_does_not_name_is_refused() {
    let mut world = World::sandboxed();
    Index::configured_in(&mut world).wheel("tool", "", "");
    let lock = format!(
        "version = 1\n[[package]]\nname = 'tool'\nversion = '1.0'\nsource = {{ registry = 'https://registry.example/simple' }}\n\
         wheels = [{{ url = 'https://registry.example/tool-1.0-py3-none-any.whl', hash = 'sha256:{}' }}]\n",
        "0".repeat(64)
    );
    project(&world, "tool", "pass").commit(&[("uv.lock", &lock)]);
    let run = world.run(&FETCH).expect(1).json();
    assert!(text(&run["checks"][0]["detail"]).to_lowercase().contains("hash"), "{run:#}");
    assert_eq!(run["dependencies"][0]["lockfile"], "uv.lock");
}

#[test]
fn with_no_uv_on_the_host_or_in_the_index_pip_installs_and_only_a_new_package_is_downloaded() {
    let mut world = World::sandboxed();
    world.hide("uv");
    let index = Index::configured_in(&mut world);
    index.wheel("tool", "", "");
    index.wheel("other", "", "");
    project(&world, "tool", "import tool");
    assert!(world.output_of(&passing(&world, &FETCH)).contains("pip installs"));

    project(&world, "tool', 'other", "import tool, other");
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["other==1.0", "tool==1.0"]);
    let downloads: Vec<String> = index.files.requests().into_iter().map(|(path, _)| path).collect();
    assert_eq!(downloads, ["/tool-1.0-py3-none-any.whl", "/other-1.0-py3-none-any.whl"]);
    assert_eq!(world.json(&["gc", "--all"])["download_bytes"], 0);
}

#[test]
#[ignore = "needs the Python package index"]
fn uv_is_fetched_from_the_index_where_the_host_has_none() {
    let mut world = World::sandboxed();
    world.hide("uv");
    let repository = project(&world, "six", "import six; self.assertEqual(six.__version__, '1.15.0')");
    let manifest =
        "[project]\nname = 'mine'\ndependencies = ['six>=1.16']\n[tool.uv]\noverride-dependencies = ['six==1.15.0']";
    repository.commit(&[("pyproject.toml", manifest)]);
    assert_eq!(packages(&world, &passing(&world, &FETCH)), ["six==1.15.0"]);
}
