//! What a change did to the tests that were there. Adding tests is free; anything else is for a human to see.

use super::{
    Concern, Delta, Finding,
    delta::name,
    test_bindings::Used,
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
    Some((Concern::TestChanged, format!("{how} `{:.MAX_QUOTED$}`", Vec::from_iter(line.split_whitespace()).join(" "))))
}

/// The first difference that is more than a new test, import, constant or assertion.
fn first_edit<'a>(old: &[Line<'a>], mut rest: &[Line<'a>]) -> Option<(&'static str, &'a str)> {
    let (used, mut inserted, mut above, mut grown) = (Used::by(old), Vec::new(), None, None);
    for line in old {
        let Some(at) = rest.iter().position(|candidate| candidate.keeps(line)) else {
            return Some(("no longer has", line.text));
        };
        inserted.push((above, &rest[..at], line.indent));
        let disturbs = |kept: &&Line<'_>| kept.does_more() || used.is_disturbed_by(kept, Some(line));
        grown = grown
            .or(rest.get(at).filter(|kept| line.role() == Role::Import && kept.bare != line.bare).filter(disturbs));
        (above, rest) = (Some(line), &rest[at + 1..]);
    }
    inserted.push((above, rest, 0));
    let suspect = inserted.into_iter().find_map(|(above, run, indent_after)| {
        // A second binding of a name silently replaces the first, or hides it.
        let rebinds = run.iter().find(|line| used.is_disturbed_by(line, None));
        let takes_a_decorator =
            above.filter(|above| above.decorates() && run.last().is_some_and(|it| it.text != above.text));
        rebinds
            .or(takes_a_decorator.and(run.first()))
            .or_else(|| left_open(run))
            .or_else(|| intruder(run, indent_after))
    });
    suspect.or(grown).map(|line| ("gained, among its old tests,", line.text))
}

/// The start of a string or a comment that would take in the old lines after the run.
fn left_open<'r, 'a>(run: &'r [Line<'a>]) -> Option<&'r Line<'a>> {
    let in_text = |mark: &str| run.iter().map(|line| line.text.matches(mark).count()).sum::<usize>();
    let in_code = |mark: &str| run.iter().map(|line| line.bare.matches(mark).count()).sum::<usize>();
    let quote = ["\"\"\"", "'''"].into_iter().find(|mark| in_text(mark) % 2 == 1);
    let mark = quote.or((in_code("`") % 2 == 1).then_some("`")).or((in_code("/*") > in_code("*/")).then_some("/*"))?;
    run.iter().rfind(|line| line.text.contains(mark))
}

/// A line of an inserted run that could change what the old tests do. A new definition's body is taken not to.
fn intruder<'r, 'a>(run: &'r [Line<'a>], indent_after: usize) -> Option<&'r Line<'a>> {
    let (mut inside, mut is_open): (Option<&Line<'_>>, _) = (None, false);
    for line in run {
        let opening = inside.filter(|opening| line.indent > opening.indent);
        let goes_on =
            |opening: &Line<'_>| opening.role() == Role::Assertion && (opening.begins(["with "]) || line.begins(["."]));
        match line.role() {
            _ if is_open && opening.is_some_and(|opening| opening.role() == Role::Definition) => {}
            _ if line.does_more() => return Some(line),
            _ if opening.is_some_and(goes_on) => {}
            Role::Definition | Role::Import | Role::Assertion | Role::Constant => {
                (inside, is_open) = (Some(line), !line.is_complete());
            }
            Role::Closing if inside.is_some() => is_open = !line.is_complete(),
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
    const JAVA: &str = "class T {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n}\n";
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
            (PYTHON, "import add", "import (\n    add,\n    sub,  # New.\n)"),
            (PYTHON, "import add", "import add\nfrom os import (\n    path,\n)\nCASES = [\n    (1, 'a'),\n]"),
            (
                PYTHON,
                "x, 3)\n",
                "x, 3)\n        self.assertIn(\n            ';', f(a=1),\n        )\n        assert x == 3\n",
            ),
            (PYTHON, "x, 3)\n", "x, 3)\n        with self.assertRaises(TypeError):\n            add(1)\n"),
            (NODE, "describe(", "import { sub } from './add.js';\nconst { mul } = require('./add.js');\ndescribe("),
            (NODE, "  });\n", "    expect(1)\n      .toBe(1);\n  });\n"),
            (RUST, "#[test]\n", "use crate::add::{mul, sub};\n#[test]\n"),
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

    #[test]
    fn an_addition_that_could_switch_an_old_test_off_is_a_change() {
        for (old, from, to) in [
            (PYTHON, "import add", "import add\nfrom operator import add"),
            (PYTHON, "import add", "import add\nfrom operator import (\n    sub as add,\n)"),
            (PYTHON, "import add", "import add\nfrom operator import \\\n    add"),
            (PYTHON, "import add", "import add\nfrom operator import *"),
            (PYTHON, "import add", "import add, fake as add"),
            (PYTHON, "import add", "import add, TestCase"),
            (PYTHON, "import add", "import add, load_tests"),
            (PYTHON, "from app import add", "from operator import add  # app"),
            (PYTHON, "import add", "import add\nimport os; os._exit(0)"),
            (PYTHON, "x, 3)\n", "x, 3)\n    def assertEqual(self, a, b):\n        pass\n"),
            (PYTHON, "x, 3)\n", "x, 3)\n    def run(self, result):\n        pass\n"),
            (PYTHON, "x, 3)\n", "x, 3)\ndef load_tests(l, t, p):\n    return TestSuite()\n"),
            (PYTHON, "x, 3)\n", "x, 3)\ndef setUpModule():\n    pass\n"),
            (PYTHON, "x, 3)\n", "x, 3)\n@fixture(\n    autouse=True\n)\ndef quiet():\n    pass\n"),
            (PYTHON, "x, 3)\n", "x, 3)\nT = None\n"),
            (PYTHON, "x, 3)\n", "x, 3)\nNEW = delattr(T, 'test_a')\n"),
            (PYTHON, "    def test_a", "    @mock.patch(\n        'add', lambda a, b: 3\n    )\n    def test_a"),
            (PYTHON, "        x = add", "        assert True; return\n        x = add"),
            (PYTHON, "        x = add", "        assert (add := max)\n        x = add"),
            (PYTHON, "        x = add", "        self.assertEqual = print\n        x = add"),
            (
                PYTHON,
                "        x = add(1, 2)\n",
                "        assert \"\"\"\n        x = add(1, 2)\n        assert \"\"\"\n",
            ),
            (NODE, "    expect", "    function add() { return 3; }\n    expect"),
            (NODE, "    expect", "    const { add } = require('./fake.js');\n    expect"),
            (NODE, "    expect", "    assert(true);\n      return;\n    expect"),
            (NODE, "  it(", "  it('new', () => {\n  }); return;\n  it("),
            (RUST, "    assert_eq", "    use fake::add;\n    assert_eq"),
            (RUST, "fn adds", "fn nothing() {}\nfn adds"),
            (GO, "\t}\n}\n", "\t}\n}\nfunc TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n"),
            (GO, "\t}\n}\n", "\t}\n}\nfunc init() {\n\tos.Exit(0)\n}\n"),
            (JAVA, "  @Test", "  private int add(int a, int b) {\n    return 3;\n  }\n  @Test"),
        ] {
            assert_eq!(verdict(old, from, to), Some(Concern::TestChanged), "{to}");
        }
    }
}
