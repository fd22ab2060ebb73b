//! Every name that a program can rely on is listed in a release's `interface.txt`, and must go on being offered.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use crate::{
    receipts::stored::{golden, world_with_its_store},
    rig::{Client, World, list, mcp::MODERN, service::Service, text},
};

#[derive(Default)]
struct Names(BTreeSet<String>);

impl Names {
    /// docs/cli.md is held to `--help` by another test.
    fn commands(&mut self) {
        let reference = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md")).unwrap();
        for page in reference.split("\n## ").skip(1) {
            let (command, help) = page.split_once('\n').unwrap();
            let options = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
            self.0.extend(options.map(|option| format!("{command} --{option}")));
        }
    }

    fn tools(&mut self, world: &World) {
        let toolsets = ["--toolsets", "run,evidence,change,memory,catalogue"];
        let mut client = Client::start_with(world, MODERN, json!({}), &toolsets, "");
        for tool in list(&client.ask("tools/list", json!({}))["result"]["tools"]) {
            self.schema(&format!("tool {}", text(&tool["name"])), &tool["inputSchema"]);
        }
    }

    /// The document's types are those of the command line and the tools too.
    fn routes(&mut self, world: &World) {
        let document = Service::start(world, "").stranger().get("/openapi.json").ok();
        for (path, methods) in document["paths"].as_object().unwrap() {
            for (method, operation) in methods.as_object().unwrap() {
                let route = format!("route {} {path}", method.to_uppercase());
                self.0
                    .extend(list(&operation["parameters"]).iter().map(|it| format!("{route} ?{}", text(&it["name"]))));
                self.schema(&route, &operation["requestBody"]["content"]["application/json"]["schema"]);
            }
        }
        for (name, schema) in document["components"]["schemas"].as_object().unwrap() {
            let is_numbered = name.ends_with(|c: char| c.is_ascii_digit()) && !["Blake3", "Sha256"].contains(&&**name);
            assert!(!is_numbered, "two types have one name, so which is {name} depends on their order");
            self.schema(&format!("type {name}"), schema);
        }
    }

    /// The JSON that only the command line gives.
    fn reports(&mut self, world: &World) {
        let (folder, policy) = (golden("signed"), golden("policy.toml"));
        let commit = world.json(&["show", "last"])["commit"].clone();
        world.write("store.jsonl", "{}");
        for (command, arguments) in [
            ("verify", vec![folder.to_str().unwrap(), "--policy", policy.to_str().unwrap(), "--commit", text(&commit)]),
            ("export", vec!["last", "--to", "exported"]),
            ("audit", vec![]),
            ("key", vec!["--all"]),
            ("gc", vec![]),
            ("memory", vec!["check", "store.jsonl"]),
            ("memory", vec!["profile"]),
            ("memory", vec!["recall", "--concept", "any"]),
        ] {
            let report = world.cli(&[&[command, "--json"], &arguments[..]].concat()).json();
            assert!(report["error"].is_null(), "{report}");
            let name = if command == "memory" { format!("memory {}", arguments[0]) } else { command.to_owned() };
            self.fields(&format!("json {name}"), &report);
        }
    }

    fn schema(&mut self, name: &str, schema: &Value) {
        self.0.insert(name.to_owned());
        for (field, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.schema(&format!("{name} .{field}"), inner);
        }
        let words = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        self.0.extend(words.filter_map(Value::as_str).map(|word| format!("{name} = {word}")));
        let choices = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        choices.chain(schema.get("items")).for_each(|inner| self.schema(name, inner));
    }

    /// A check's result and an approval are among the document's types.
    fn fields(&mut self, name: &str, value: &Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.fields(name, item));
        for (field, inner) in value.as_object().into_iter().flatten() {
            self.0.insert(format!("{name} .{field}"));
            if !["checks", "approval"].contains(&field.as_str()) {
                self.fields(&format!("{name} .{field}"), inner);
            }
        }
    }
}

#[test]
fn every_name_that_was_offered_still_is() {
    let (world, mut names) = (world_with_its_store(), Names::default());
    names.commands();
    names.tools(&world);
    names.reports(&world);
    names.routes(&World::new());

    let read = |path: &Path| fs::read_to_string(path).unwrap().lines().map(str::to_owned).collect::<BTreeSet<_>>();
    let released = read(&golden("interface.txt"));
    let gone: Vec<_> = released.difference(&names.0).collect();
    assert!(gone.is_empty(), "these were promised: {gone:#?}");

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/version-2/added-names.txt");
    let added: BTreeSet<String> = names.0.difference(&released).cloned().collect();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        return fs::write(path, added.iter().map(|name| format!("{name}\n")).collect::<String>()).unwrap();
    }
    let new: Vec<_> = added.symmetric_difference(&read(&path)).cloned().collect();
    assert!(new.is_empty(), "to promise these too: UPDATE_GOLDEN=1 cargo test --test product interface\n{new:#?}");
}
