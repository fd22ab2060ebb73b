//! Rules come from the base, and only new violations fail.

use serde_json::{Value, json};

use crate::rig::{World, list, text};

const RULES: &str = "[architecture]\nlayers = [\n  { name = 'web', paths = ['web'] },\n  { name = 'core', paths = ['core/**'] },\n]\n\n\
    [[architecture.forbid]]\nfrom = '*'\nto = 'vault'\nreason = 'secrets'\n";

/// Each as `code from to`.
fn violations(report: &Value, new: bool) -> Vec<String> {
    let wanted = list(&report["violations"]).iter().filter(|violation| violation["new"] == new);
    wanted.map(|it| ["code", "from", "to"].map(|key| text(&it[key])).join(" ")).collect()
}

fn judge(world: &World, options: &[&str], exit: i32) -> Value {
    world.cli(&[&["architecture", "repo", "--json"], options].concat()).expect(exit).json()
}

#[test]
fn only_new_violations_of_the_rules_of_the_base_fail() {
    let world = World::new();
    let repository = world.repository(&[
        ("countersign.toml", RULES),
        ("web/views.py", "import core.model\n"),
        ("web/forms.py", ""),
        ("core/model.py", ""),
        ("core/legacy.py", "import web.forms\n"),
        ("core/test_model.py", "import web.views\n"),
        ("vault/keys.py", "import vault.box\n"),
        ("vault/box.py", ""),
    ]);
    assert_eq!(violations(&judge(&world, &[], 0), false), ["layer_violation core/legacy.py web/forms.py"]);
    judge(&world, &["--strict"], 1);
    assert!(!world.cli(&["plan", "repo"]).expect(0).stdout.contains("architecture"));

    repository.git(&["switch", "-q", "-c", "work"]);
    repository.git(&["mv", "core/legacy.py", "core/old.py"]);
    judge(&world, &[], 0);
    repository.commit(&[
        ("countersign.toml", "[architecture]\nignore = ['nowhere']\n"),
        ("core/model.py", "import web.forms\n"),
        ("web/forms.py", "import vault.keys\n"),
    ]);
    let report = judge(&world, &["--base", "main"], 1);
    let new = ["layer_violation core/model.py web/forms.py", "forbidden_edge web/forms.py vault/keys.py"];
    assert_eq!(violations(&report, true), new);
    assert!(report["rules_changed"] == true && report["drift"]["dependencies_added"][0]["to"] == "vault", "{report}");
    assert_eq!(judge(&world, &["--base", "main", "--proposed-rules"], 0)["unmatched"], json!(["nowhere"]));
}

#[test]
fn a_cycle_is_new_only_if_it_ties_what_was_not_tied() {
    let world = World::new();
    let tangle = [("a.py", "import b\n"), ("b.py", "import c\n"), ("c.py", "import a\n"), ("d.py", "import a\n")];
    let repository = world.repository(&tangle);
    repository.write("b.py", "import c\nimport a\nif TYPE_CHECKING:\n    import d\n");
    assert_eq!(judge(&world, &[], 0)["totals"]["known_violations"], 1);
    repository.write("b.py", "import c\ndef later():\n    import d\n");
    let report = judge(&world, &[], 1);
    assert_eq!(violations(&report, true), ["new_cycle b.py d.py"]);
    assert_eq!(report["violations"][0]["cycle"], json!(["b.py", "d.py", "a.py"]));

    for allowing in ["cycles = 'allow'", "cycles = 'components'", "ignore = ['d.py']", "ignore_kinds = ['dynamic']"] {
        repository.write("countersign.toml", format!("\u{feff}[architecture]\r\n\r\n{allowing}\r\n"));
        judge(&world, &["--proposed-rules"], 0);
    }
}

#[test]
fn in_rust_only_a_cycle_between_top_level_modules_counts() {
    let world = World::new();
    let repository = world.repository(&[
        ("Cargo.toml", "[package]\nname = 'a'\n"),
        ("src/lib.rs", "mod config;\nmod app;\npub struct Error;\n"),
        ("src/config.rs", "pub struct Config;\n"),
    ]);
    repository.write("src/lib.rs", "mod config;\nmod app;\npub struct Error;\nuse app::App;\n");
    repository.write("src/app.rs", "mod run;\nuse run::Run;\npub struct App;\n");
    repository.write("src/app/run.rs", "use crate::{Error, app::App, config::Config};\npub struct Run;\n");
    judge(&world, &[], 0);
    repository.commit(&[]);
    repository.write("src/config.rs", "use crate::app::App;\npub struct Config;\n");
    assert_eq!(judge(&world, &[], 1)["violations"][0]["cycle"], json!(["src/config", "src/app"]));
}

#[test]
fn coupling_is_ranked_within_the_project() {
    let world = World::new();
    let imports =
        |number: usize| (1..=12).map(|step| format!("import m{}\n", (number + step) % 40)).collect::<String>();
    let repository = world.repository(&[]);
    (0..40).for_each(|number| _ = repository.write(&format!("m{number}.py"), imports(number)));
    repository.commit(&[]);
    assert_eq!(judge(&world, &[], 0)["coupling"], json!([]));
    (0..40).for_each(|number| _ = repository.write(&format!("m{number}.py"), imports(number) + "import hub\n"));
    repository.commit(&[("hub.py", "")]);
    let hub = json!([{"path": "hub.py", "dependents": 40, "dependencies": 0, "percentile": 97}]);
    assert_eq!(judge(&world, &[], 0)["coupling"], hub);
}

#[test]
fn rules_that_cannot_be_read_are_refused_with_their_cause() {
    let world = World::new();
    let repository = world.repository(&[]);
    for (rules, cause) in [
        ("[architecture]\nforbidden = []\n", "line 2: unknown field `forbidden`"),
        ("[architecture]\ncycles = false\n", "line 2"),
        ("[architecture]\nlayers = [{ name = 'a', paths = [] }]\n", "has no paths"),
        ("[architecture]\nignore = ['a[']\n", "unclosed"),
    ] {
        repository.commit(&[("countersign.toml", rules)]);
        let message = world.cli(&["architecture", "repo", "--json"]).refused(2, "invalid_source");
        assert!(message.contains(cause), "{message}");
    }
}
