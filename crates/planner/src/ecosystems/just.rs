//! What a call of `just` runs. CI's steps are read through it; no check calls it.

use std::collections::BTreeMap;

use super::{Project, shell};

const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MAX_RECIPES: usize = 16;
const MAX_LINES: usize = 64;
const MAX_VALUE_BYTES: usize = 200;

struct Recipe<'a> {
    parameters: &'a str,
    needs: &'a str,
    body: Vec<&'a str>,
}

/// The commands of the recipe that is called, after those of the recipes that it needs. Each has a shell of its own.
/// What cannot be known here is left as `$unknown`.
pub fn commands(folder: &Project, call: &str) -> Vec<String> {
    let words = shell::split(call).map(|(_, words)| words).unwrap_or_default();
    let [program, name, arguments @ ..] = &words[..] else { return Vec::new() };
    let Some(file) = JUSTFILES.into_iter().find(|file| program == "just" && folder.has(file)) else {
        return Vec::new();
    };
    let mut reader = Reader { text: &folder.glance(file), seen: Vec::new(), commands: Vec::new() };
    reader.add(name, arguments);
    reader.commands
}

struct Reader<'a> {
    text: &'a str,
    seen: Vec<String>,
    commands: Vec<String>,
}

impl Reader<'_> {
    fn add(&mut self, name: &str, arguments: &[String]) {
        if self.seen.len() >= MAX_RECIPES || self.seen.iter().any(|it| it == name) {
            return;
        }
        self.seen.push(name.to_owned());
        let Some(recipe) = recipe(self.text, name) else { return };
        let (before, after) = recipe.needs.split_once("&&").unwrap_or((recipe.needs, ""));
        before.split_whitespace().for_each(|needed| self.add(needed, &[]));
        let mut values = constants(self.text);
        values.extend(bound(recipe.parameters, arguments));
        let body = recipe.body.join("\n").replace("\\\n", " ");
        let lines = body.lines().filter(|line| !line.starts_with('#')).take(MAX_LINES);
        let lines: Vec<String> = lines.map(|line| filled(line.trim_start_matches(['@', '-']), &values)).collect();
        // A recipe that names its interpreter is one script.
        match recipe.body.first().filter(|line| line.starts_with("#!")) {
            None => self.commands.extend(lines),
            Some(first) if first.split([' ', '/']).any(|word| word.ends_with("sh")) => {
                self.commands.push(lines.join("\n"))
            }
            Some(_) => {}
        }
        after.split_whitespace().for_each(|needed| self.add(needed, &[]));
    }
}

fn recipe<'a>(text: &'a str, name: &str) -> Option<Recipe<'a>> {
    let head = |line: &'a str| {
        let (parameters, needs) = line.trim_start_matches('@').strip_prefix(name)?.rsplit_once(':')?;
        ((parameters.is_empty() || parameters.starts_with(' ')) && !line.contains(":=")).then_some((parameters, needs))
    };
    let mut lines = text.lines();
    let (parameters, needs) = lines.find_map(head)?;
    let body = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t'])).map(str::trim);
    Some(Recipe { parameters, needs, body: body.filter(|line| !line.is_empty()).collect() })
}

/// As in `name := "text"`.
fn constants(text: &str) -> BTreeMap<String, String> {
    let constant = |line: &str| {
        let (name, value) = line.split_once(":=")?;
        let value = value.trim().strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
        (!value.contains(['"', '\''])).then(|| (name.trim().to_owned(), value.to_owned()))
    };
    text.lines().filter_map(constant).collect()
}

/// Each parameter's argument, or else its default. One with `*` or `+` takes all that are left.
fn bound(parameters: &str, arguments: &[String]) -> Vec<(String, String)> {
    let bind = |(at, parameter): (usize, String)| {
        let (name, default) = parameter.split_once('=').unwrap_or((&parameter, ""));
        let left = arguments.get(at..).unwrap_or_default();
        let given = if name.starts_with(['*', '+']) { left } else { left.get(..1).unwrap_or_default() };
        let value = if given.is_empty() { default.to_owned() } else { given.join(" ") };
        (name.trim_start_matches(['*', '+', '$']).to_owned(), value)
    };
    shlex::split(parameters).unwrap_or_default().into_iter().enumerate().map(bind).collect()
}

fn filled(line: &str, values: &BTreeMap<String, String>) -> String {
    let mut parts = line.split("{{");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once("}}").unwrap_or((part, ""));
        let value = values.get(name.trim()).filter(|value| value.len() <= MAX_VALUE_BYTES);
        filled.extend([value.map_or("$unknown", String::as_str), rest]);
    }
    filled
}
