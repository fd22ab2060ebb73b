//! `setup.cfg`, setuptools' dynamic fields, and as much of `setup.py` as is plain literals.

use std::collections::BTreeMap;

use countersign_format::error::Result;
use toml::Table;

use super::{Package, add, at, members, strings};
use crate::ecosystems::{
    Project,
    python::{
        ini::Ini,
        requirements::{Entry, name},
    },
};

const BUILT_BY_SETUP: [&str; 6] =
    ["ext_modules", "cffi_modules", "rust_extensions", "pytest11", "write_to", "version_file"];
const MAX_CONSTANT_BYTES: usize = 200;
const MAX_CONSTANTS: usize = 1000;

pub fn read(project: &Project, pyproject: &Table, package: &mut Package) -> Result<()> {
    let files = |table: &toml::Value| strings(table.get("file")).map(|path| Entry::File(path.to_owned())).collect();
    let mut dependencies: Option<Vec<Entry>> = at(pyproject, "tool.setuptools.dynamic.dependencies").map(files);
    for (extra, table) in members(at(pyproject, "tool.setuptools.dynamic.optional-dependencies")) {
        add(&mut package.extras, extra, files(table));
    }

    let cfg = Ini::read(project, "setup.cfg")?;
    if let lines @ [_, ..] = cfg.lines("options", "install_requires") {
        dependencies = Some(cfg_entries(lines));
    }
    // pbr has shorter names for these sections.
    let sections = |names: [&str; 2]| names.map(|name| cfg.section(name)).into_iter().flatten().flatten();
    for (extra, lines) in sections(["options.extras_require", "extras"]) {
        add(&mut package.extras, extra, cfg_entries(lines));
    }
    add(&mut package.groups, "test", cfg_entries(cfg.lines("options", "tests_require")));
    package.build_requirements.extend(cfg_entries(cfg.lines("options", "setup_requires")));
    for (group, lines) in sections(["options.entry_points", "entry_points"]) {
        package.must_be_built |= !group.ends_with("_scripts");
        package.scripts.extend(lines.iter().filter_map(|line| Some(line.split_once('=')?.0.trim().to_owned())));
    }

    let code = with_constants(&project.text("setup.py")?.unwrap_or_default());
    let listed = |keyword| {
        argument(&code, keyword).map(|value| Entry::all(literals(value).iter().flat_map(|(text, _)| text.lines())))
    };
    package.dependencies = package.dependencies.take().or(dependencies).or_else(|| listed("install_requires"));
    add(&mut package.groups, "test", listed("tests_require").unwrap_or_default());
    package.build_requirements.extend(listed("setup_requires").unwrap_or_default());
    let mut extra = "";
    for (text, rest) in argument(&code, "extras_require").map(literals).unwrap_or_default() {
        match rest.trim_start().strip_prefix(':') {
            Some(value) => {
                extra = text;
                let Some(list) = identifier(value.trim_start()) else { continue };
                let shared = package.shared(list, || {
                    Entry::all(variable(&code, list).map(literals).unwrap_or_default().iter().map(|(text, _)| text))
                });
                add(&mut package.extras, extra, Vec::from_iter(shared));
            }
            None => add(&mut package.extras, extra, Entry::all([text])),
        }
    }
    let points = argument(&code, "entry_points").map(literals).unwrap_or_default();
    package.scripts.extend(points.iter().filter_map(|(text, _)| Some(text.split_once('=')?.0.trim().to_owned())));
    package.must_be_built |= BUILT_BY_SETUP.iter().any(|word| code.contains(word));

    let call = code.rfind("setup(").map_or("", |start| &code[start..]);
    let in_code = assigned(call, "name").next().and_then(|value| literal(value).or_else(|| variable(&code, value)));
    let in_code = in_code.and_then(|value| Some(literals(value).first()?.0));
    let named = cfg.lines("metadata", "name").first().map(String::as_str).or(in_code);
    package.name = package.name.take().or(named.map(name));
    Ok(())
}

fn cfg_entries(lines: &[String]) -> Vec<Entry> {
    match lines.first().and_then(|line| line.strip_prefix("file:")) {
        Some(paths) => paths.split(',').map(|path| Entry::File(path.trim().to_owned())).collect(),
        None => Entry::all(lines),
    }
}

/// After `SIX = "six"`, `[SIX]` becomes `["six"]`.
fn with_constants(code: &str) -> String {
    let constant = |line| {
        let (name, value) = str::split_once(line, '=')?;
        let is_a_string = value.len() <= MAX_CONSTANT_BYTES && string(value.trim()).is_some_and(|it| it.1.is_empty());
        is_a_string.then(|| (name.trim_end(), value.trim()))
    };
    let constants: BTreeMap<&str, &str> = code.lines().filter_map(constant).collect();
    let (mut text, mut replaced) = (String::new(), 0);
    for piece in code.split_inclusive(['[', ',', ']']) {
        let (item, end) = piece.split_at(piece.trim_end_matches([',', ']']).len());
        match constants.get(item.trim()).filter(|_| !end.is_empty() && replaced < MAX_CONSTANTS) {
            Some(value) => {
                replaced += 1;
                text.extend([value, end]);
            }
            None => text += piece,
        }
    }
    text
}

/// The literal that a keyword is given, directly or through one variable.
fn argument<'a>(code: &'a str, keyword: &str) -> Option<&'a str> {
    assigned(code, keyword).filter_map(|value| literal(value).or_else(|| variable(code, value))).last()
}

fn variable<'a>(code: &'a str, expression: &str) -> Option<&'a str> {
    assigned(code, identifier(expression)?).find_map(literal)
}

fn identifier(expression: &str) -> Option<&str> {
    expression.split(|c| !is_in_identifier(c)).next().filter(|name| !name.is_empty())
}

/// What follows each of the first few `name =`.
fn assigned<'a>(code: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let whole = code.match_indices(name).filter(|(start, _)| !code[..*start].ends_with(is_in_identifier));
    whole
        .filter_map(|(start, name)| Some(code[start + name.len()..].trim_start().strip_prefix('=')?.trim_start()))
        .take(8)
}

/// The string, list, tuple or dictionary that `code` starts with, unless it is a comprehension or reads a file.
fn literal(code: &str) -> Option<&str> {
    let (mut depth, mut rest) = (0_usize, code);
    while let Some(c) = rest.chars().next() {
        rest = match c {
            '"' | '\'' => string(rest)?.1,
            '#' => rest.split_once('\n')?.1,
            _ if rest.starts_with(" for ") || rest.starts_with("open(") => return None,
            _ => &rest[c.len_utf8()..],
        };
        depth = match c {
            '[' | '(' | '{' => depth + 1,
            ']' | ')' | '}' => depth.checked_sub(1)?,
            _ => depth,
        };
        if depth == 0 {
            return "])}\"'".contains(c).then(|| &code[..code.len() - rest.len()]);
        }
    }
    None
}

/// Each string in `code`, with what follows it.
pub fn literals(mut code: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    while let Some(start) = code.find(['"', '\'', '#']) {
        if code[start..].starts_with('#') {
            code = code[start..].split_once('\n').map_or("", |(_, rest)| rest);
            continue;
        }
        let Some((text, rest)) = string(&code[start..]) else { break };
        found.push((text, rest));
        code = rest;
    }
    found
}

fn string(code: &str) -> Option<(&str, &str)> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| code.starts_with(quote))?;
    code[quote.len()..].split_once(quote)
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
