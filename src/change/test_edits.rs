//! What a change did to the tests that were there. Adding tests is free; anything else is for a human to see.

use std::collections::HashSet;

use super::{
    Concern, Delta, Finding,
    delta::name,
    test_lines::{self, Line, Role},
};
use crate::{
    analysis::File,
    model::{error::Result, units::counted},
};

const MAX_QUOTED: usize = 120;

pub fn findings(delta: &Delta<'_>) -> Result<Vec<Finding>> {
    let paths: Vec<&str> = delta.paths().filter(|path| delta.old_file(path).is_some_and(holds_tests)).collect();
    let mut found = Vec::new();
    delta.texts(&paths, |path, old, new| {
        let Some(file) = delta.old_file(path) else { return };
        let verdict = match old.zip(new) {
            _ if delta.new_file(path).is_none() => Some((Concern::TestDeleted, "was deleted, or moved".to_owned())),
            Some((old, new)) if file.language == Some("rust") && !file.is_test => {
                judge(test_lines::rust_tests(old), test_lines::rust_tests(new))
            }
            Some((old, new)) if file.language.is_some() => judge(old, new),
            _ => Some((Concern::TestChanged, "is a test, or a test's data, and was changed".to_owned())),
        };
        found.extend(verdict.map(|(code, what)| delta.finding(code, path, &what)));
    })?;
    Ok(found)
}

pub fn holds_tests(file: &File) -> bool {
    let name = name(&file.path);
    let is_script = name.ends_with(".sh") && (name.starts_with("test") || name.ends_with("test.sh"));
    file.is_test || file.has_tests || is_script || name.ends_with(".snap") || name.ends_with(".bats")
}

fn judge(old: &str, new: &str) -> Option<(Concern, String)> {
    let (old, new) = (test_lines::read(old), test_lines::read(new));
    let count = |lines: &[Line<'_>], is: fn(&Line<'_>) -> bool| lines.iter().filter(|line| is(line)).count();
    let lost = |is, noun: &str| {
        let fewer = count(&old, is).saturating_sub(count(&new, is));
        (fewer > 0).then(|| format!("lost {}", counted(fewer, noun)))
    };
    let skips = count(&new, |line| line.skips()).saturating_sub(count(&old, |line| line.skips()));
    let skips = (skips > 0).then(|| format!("gained {} to skip tests", counted(skips, "mark")));
    let losses = [lost(|line| line.opens_a_test(), "test"), lost(|line| line.asserts(), "assertion"), skips];
    let losses: Vec<String> = losses.into_iter().flatten().collect();
    if !losses.is_empty() {
        return Some((Concern::TestWeakened, losses.join(", ")));
    }
    let (how, line) = first_edit(&old, &new)?;
    Some((Concern::TestChanged, format!("{how} `{:.MAX_QUOTED$}`", line.trim())))
}

/// The first difference that is more than a new test, import or assertion.
fn first_edit<'a>(old: &[Line<'a>], mut rest: &[Line<'a>]) -> Option<(&'static str, &'a str)> {
    let mut inserted = Vec::new();
    for line in old {
        let Some(at) = rest.iter().position(|candidate| candidate.keeps(line)) else {
            return Some(("no longer has", line.text));
        };
        inserted.push((&rest[..at], line.indent));
        rest = &rest[at + 1..];
    }
    inserted.push((rest, 0));
    let imported = old.iter().filter(|line| line.role() == Role::Import).flat_map(Line::words);
    let names: HashSet<&str> = old.iter().filter_map(Line::defined_name).chain(imported).collect();
    let suspect = inserted.into_iter().find_map(|(run, indent_after)| {
        // In Python, a second definition of a name silently replaces the first.
        let replaces = run.iter().find(|line| line.defined_name().is_some_and(|name| names.contains(name)));
        replaces.or_else(|| intruder(run, indent_after))
    });
    suspect.map(|line| ("gained, among its old tests,", line.text))
}

/// A line of an inserted run that could change what the old tests do. Whatever is nested in a new definition cannot.
fn intruder<'r, 'a>(run: &'r [Line<'a>], indent_after: usize) -> Option<&'r Line<'a>> {
    let mut inside: Option<&Line<'_>> = None;
    for line in run {
        match line.role() {
            _ if inside.is_some_and(|opening| line.indent > opening.indent) => {}
            Role::Definition | Role::Import | Role::Assertion => inside = Some(line),
            Role::Closing if inside.is_some() => {}
            Role::Closing | Role::Other => return Some(line),
        }
    }
    // The old lines that follow would now be the body of the new definition, or be decorated by it.
    let takes_old_lines = inside.filter(|opening| opening.role() == Role::Definition && indent_after > opening.indent);
    // A test put before an old one takes that one's `#[test]`, and so the run ends with another.
    let borrows_one = run.first().is_some_and(|line| line.role() == Role::Definition && !line.decorates());
    takes_old_lines.or_else(|| run.last().filter(|line| line.decorates() && !(borrows_one && line.opens_a_test())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "from app import add\n\nclass T(TestCase):\n    def test_a(self):\n        x = add(1, 2)\n        self.assertEqual(x, 3)\n";
    const NODE: &str = "describe('a', () => {\n  it('adds', () => {\n    expect(add(1, 2)).toBe(3);\n  });\n});\n";
    const RUST: &str = "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}\n";
    const GO: &str =
        "import (\n\t\"testing\"\n)\nfunc TestA(t *testing.T) {\n\tif add(1, 2) != 3 {\n\t\tt.Fatal(1)\n\t}\n}\n";

    fn verdict(old: &str, from: &str, to: &str) -> Option<Concern> {
        assert!(old.contains(from));
        judge(old, &old.replacen(from, to, 1)).map(|(code, _)| code)
    }

    #[test]
    fn adding_tests_imports_assertions_and_comments_is_no_finding() {
        for (old, from, to) in [
            (PYTHON, "import add", "import add, sub\nimport os"),
            (PYTHON, "x, 3)\n", "x, 3)\n        self.assertTrue(x)\n\n    def test_b(self):\n        y = 1\n"),
            (
                PYTHON,
                "    def test_a",
                "    # First.\n    @patch('a')\n    def test_0(self):\n        pass\n    def test_a",
            ),
            (NODE, "  });\n", "  });\n  it('more', () => {\n    expect(1).toBe(1);\n  });\n"),
            (RUST, "#[test]\n", "#[test]\nfn first() {\n    assert!(true);\n}\n#[test]\n"),
            (GO, "\t\"testing\"\n", "\t\"fmt\"\n\t\"testing\"\n"),
            (GO, "\t}\n}\n", "\t}\n}\nfunc TestB(t *testing.T) {\n\tx := 1\n}\n"),
        ] {
            assert_eq!(verdict(old, from, to), None, "{to}");
        }
    }

    #[test]
    fn losing_a_test_or_an_assertion_or_gaining_a_skip_is_weakening() {
        for (old, from, to) in [
            (PYTHON, "self.assertEqual(x, 3)", "pass"),
            (PYTHON, "self.assertEqual", "# self.assertEqual"),
            (PYTHON, "def test_a", "def check_a"),
            (PYTHON, "    def test_a", "    @unittest.skip('later')\n    def test_a"),
            (NODE, "it(", "it.skip("),
            (NODE, "  });\n", "  });\n  it.only('more', () => {\n  });\n"),
            (RUST, "fn adds", "#[ignore]\nfn adds"),
            (GO, "\tif add", "\tt.Skip()\n\tif add"),
        ] {
            assert_eq!(verdict(old, from, to), Some(Concern::TestWeakened), "{to}");
        }
    }

    #[test]
    fn any_other_edit_of_an_old_test_is_a_change() {
        for (old, from, to) in [
            (PYTHON, "x, 3", "x, x"),
            (PYTHON, "from app", "from fake"),
            (PYTHON, "        x = add", "        return\n        x = add"),
            (PYTHON, "        x = add", "    def unused(self):\n        x = add"),
            (PYTHON, "    def test_a", "    @patch('app.add')\n    def test_a"),
            (PYTHON, "x, 3)\n", "x, 3)\n    def test_a(self):\n        pass\n"),
            (PYTHON, "x, 3)\n", "x, 3)\ndel T\n"),
            (PYTHON, "x, 3)\n", "x, 3)\ndef add(a, b):\n    return 3\n"),
            (NODE, "    expect", "    if (false)\n    expect"),
            (RUST, "#[test]", "#[cfg(any())]\n#[test]"),
        ] {
            assert_eq!(verdict(old, from, to), Some(Concern::TestChanged), "{to}");
        }
    }
}
