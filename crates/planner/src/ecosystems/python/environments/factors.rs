//! tox's factors: the parts of an environment's name, such as `django52` in `py312-django52`, on which a setting may depend.

use std::collections::{BTreeMap, BTreeSet};

const MAX_NAMES: usize = 512;
const FOR_TESTS: [&str; 5] = ["test", "tests", "unit", "unittest", "pytest"];
/// Backports for older versions must not make a project that needs no layer ask for one.
const OLDEST_MINOR: u8 = 10;

/// Of the environments in tox's default list, the factors that choose a package's version or the tests: those that go
/// with the most Pythons, and then the newest. With none, the newest packages would be tested, which may not work yet.
pub fn chosen(list: &str) -> Vec<String> {
    let mut pythons_of: BTreeMap<Vec<String>, BTreeSet<u8>> = BTreeMap::new();
    for name in expanded(list) {
        let (pythons, others): (Vec<&str>, Vec<&str>) = name.split('-').partition(|factor| is_a_python(factor));
        let is_everyday = |factor: &&str| names_a_version(factor) || FOR_TESTS.contains(factor);
        if !pythons.is_empty() && others.iter().all(is_everyday) {
            let minors = pythons.into_iter().filter_map(minor).filter(|minor| *minor >= OLDEST_MINOR);
            pythons_of.entry(others.into_iter().map(str::to_owned).collect()).or_default().extend(minors);
        }
    }
    let best = pythons_of.into_iter().max_by_key(|(factors, pythons)| (pythons.len(), factors.is_empty()));
    best.map(|(factors, _)| factors).unwrap_or_default()
}

/// Each listed environment's factors, without those that name a version.
pub fn variants(list: &str) -> BTreeSet<String> {
    let is_a_choice = |factor: &&str| !is_a_python(factor) && !names_a_version(factor) && !factor.starts_with("pypy");
    let variant = |name: &String| Vec::from_iter(name.split('-').filter(is_a_choice)).join("-");
    expanded(list).iter().map(variant).filter(|variant| !variant.is_empty()).collect()
}

/// What a line says in an environment with these factors, whichever Python it has. `py38: mock` says nothing there.
pub fn held<'a>(line: &'a str, factors: &[String]) -> Option<&'a str> {
    let Some((condition, rest)) = split(line) else { return Some(line) };
    let has = |factor: &str| factors.iter().any(|known| known == factor);
    let holds = |factor: &str| factor.strip_prefix('!').map_or_else(|| has(factor), |unwanted| !has(unwanted));
    expanded(condition).iter().any(|choice| choice.split('-').all(holds)).then_some(rest)
}

/// Of `ipython>=9,<10`, `ipython<10`. Lists often pair a version with Pythons that are too old for it, and CI leaves
/// those out.
pub fn at_most(requirement: &str) -> String {
    match requirement.split_once('>').and_then(|(package, bounds)| Some((package, bounds.split_once(',')?.1.trim()))) {
        Some((package, upper)) if upper.starts_with('<') && !package.contains(';') => format!("{package}{upper}"),
        _ => requirement.to_owned(),
    }
}

/// What a line such as `py{310,311}: pytest` says. Only tox can tell whether it holds.
pub fn after_python_versions(line: &str) -> Option<&str> {
    split(line).filter(|(condition, _)| expanded(condition).iter().all(|it| is_a_python(it))).map(|(_, rest)| rest)
}

/// `py{310,311}: ipython` as a requirement with a marker, since which Python will run is not known here.
pub fn for_some_pythons(line: &str) -> Option<String> {
    let (condition, requirement) = split(line)?;
    if requirement.starts_with('-') || requirement.contains([';', '#', '/']) {
        return None;
    }
    let choices = expanded(condition);
    let minors = choices.iter().filter_map(|choice| minor(choice)).filter(|minor| *minor >= OLDEST_MINOR);
    let markers: Vec<String> = minors.map(|minor| format!("python_version == '3.{minor}'")).collect();
    (!markers.is_empty()).then(|| format!("{requirement}; {}", markers.join(" or ")))
}

/// Into its condition and the rest.
fn split(line: &str) -> Option<(&str, &str)> {
    let (condition, rest) = line.split_once(": ")?;
    let is_plain = condition.chars().all(|c| c.is_ascii_alphanumeric() || "!-_.,{} ".contains(c));
    let is_one_word = !condition.replace(", ", ",").contains(' ');
    // The colon of `{posargs: tests}` is inside a substitution.
    let is_closed = condition.matches('{').count() == condition.matches('}').count();
    (is_plain && is_one_word && is_closed).then(|| (condition, rest.trim()))
}

/// Of `py{310-311}-a, b`: `py310-a`, `py311-a` and `b`.
fn expanded(list: &str) -> Vec<String> {
    let (mut done, mut names) = (Vec::new(), vec![String::new()]);
    let mut rest = list;
    while !rest.is_empty() && done.len() < MAX_NAMES {
        let choices = if let Some((group, after)) = rest.strip_prefix('{').and_then(|it| it.split_once('}')) {
            rest = after;
            group.split(',').flat_map(|choice| in_range(choice.trim())).take(MAX_NAMES).collect()
        } else if let Some(after) = rest.strip_prefix(',') {
            rest = after;
            done.append(&mut names);
            names.push(String::new());
            continue;
        } else {
            let end = rest.char_indices().skip(1).find(|(_, c)| "{,".contains(*c)).map_or(rest.len(), |(at, _)| at);
            let (word, after) = rest.split_at(end);
            rest = after;
            vec![word.trim().to_owned()]
        };
        let joined =
            names.iter().flat_map(|name| choices.iter().map(move |choice| format!("{name:.100}{choice:.100}")));
        names = joined.take(MAX_NAMES).collect();
    }
    done.append(&mut names);
    done.retain(|name| !name.is_empty());
    done
}

fn in_range(choice: &str) -> Vec<String> {
    let ends = choice.split_once('-').and_then(|(first, last)| first.parse::<u16>().ok().zip(last.parse::<u16>().ok()));
    match ends {
        Some((first, last)) => (first..=last).take(MAX_NAMES).map(|number| number.to_string()).collect(),
        None => vec![choice.to_owned()],
    }
}

fn is_a_python(factor: &str) -> bool {
    let version = factor.strip_prefix("python").or_else(|| factor.strip_prefix("py"));
    (version.is_some() || factor.starts_with("3.")) && version.unwrap_or(factor).chars().all(is_in_a_version)
}

fn minor(python: &str) -> Option<u8> {
    let version = python.trim_start_matches(char::is_alphabetic);
    version.strip_prefix('3').filter(|_| is_a_python(python))?.trim_start_matches('.').parse().ok()
}

/// As `django52` and `sqlalchemy2.0` do.
fn names_a_version(factor: &str) -> bool {
    let package = factor.trim_end_matches(|c| is_in_a_version(c) || c == '_');
    let is_no_package = ["pypy", "flake", "pep", "i", "x"].contains(&package);
    package != factor && !package.is_empty() && !is_no_package && package.chars().all(|c| c.is_ascii_alphabetic())
}

fn is_in_a_version(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

#[cfg(test)]
mod tests {
    use super::{chosen, held};

    #[test]
    fn the_newest_version_that_most_pythons_are_tested_with_is_chosen() {
        for (list, factors) in [
            ("lint,py{39,310,311}-marshmallow3,py312-marshmallowdev", "marshmallow3"),
            ("py3{12-13}-dj{60, 52},py{310,311}-dj{52,42}-{a,b},py{310,311}-dj{52,42}", "dj52"),
            ("py{310,311}-django{4.2,5.2,main}-drf3", "django5.2-drf3"),
            ("3.{10,11}-{tests,mypy}", "tests"),
            ("py{310,311}-dj52-{unittest,migrations}", "dj52-unittest"),
            ("py{310,311},py{310,311}-click7", ""),
            ("py311-flake8,pypy3,docs,py{,}{{", ""),
        ] {
            assert_eq!(chosen(list).join("-"), factors, "{list}");
        }
    }

    #[test]
    fn a_line_holds_if_one_of_its_choices_has_only_factors_that_do() {
        let factors = ["dj52".to_owned()];
        for line in ["a", "dj52: a", "dj{42,52}: a", "dj42, dj52: a", "!pypy: a", "dj52-!lint: a"] {
            assert_eq!(held(line, &factors), Some("a"), "{line}");
        }
        for line in ["dj42: a", "!dj52: a", "py311-dj52: a"] {
            assert_eq!(held(line, &factors), None, "{line}");
        }
        assert_eq!(held("pytest {posargs: tests}", &factors), Some("pytest {posargs: tests}"));
    }
}
