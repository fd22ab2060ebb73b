//! The lines of a test file, told apart by how they begin. It is a reading of text, in any of the languages.

const COMMENTS: [&str; 2] = ["#", "//"];
/// These begin like comments, and are not.
const DIRECTIVES: [&str; 4] = ["#[", "#![", "//go:", "// +build"];
const IMPORTS: [&str; 4] = ["import ", "from ", "use ", "pub use "];
const TEST_OPENINGS: &str = "def test|async def test|func Test|func Fuzz|func Example|#[test|#[tokio::test|#[rstest|\
    @Test|@ParameterizedTest|it(|it.|test(|test.|specify(|t.Run(|t.test(|await t.test(";
const DEFINITIONS: &str = "def |async def |class |fn |async fn |pub fn |mod |func |fun |function |async function |\
    describe(|describe.|suite(|void |public |private |@|#[";
const ASSERTIONS: &str = "assert|self.assert|self.fail|with self.assert|with pytest.raises|expect(|await expect(|\
    await assert|prop_assert|t.Error|t.Fatal|t.Fail|t.is(|t.equal|t.deepEqual|t.true(|t.ok(|t.throws|t.assert|require.|\
    Assert.|Assertions.|verify(";
const SKIPS: &str = "@skip|@unittest.skip|mark.skip|pytest.skip|importorskip|xfail|skipTest|SkipTest|expectedFailure|\
    __test__|it.skip|test.skip|describe.skip|t.skip(|this.skip|it.only|test.only|describe.only|it.todo|test.todo|\
    skip: true|only: true|todo: true|t.Skip|//go:build|#[ignore|@Disabled|@Ignore|assumeTrue|assumeFalse";

pub struct Line<'a> {
    pub text: &'a str,
    pub indent: usize,
    code: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Import,
    Definition,
    Assertion,
    Closing,
    Other,
}

/// Without blank lines and comments.
pub fn read(text: &str) -> Vec<Line<'_>> {
    let lines = text.lines().map(str::trim_end).map(|text| {
        let code = text.trim_start();
        Line { text, indent: text.len() - code.len(), code }
    });
    lines.filter(|line| !line.code.is_empty() && (!line.begins(COMMENTS) || line.begins(DIRECTIVES))).collect()
}

/// The part of a Rust source file that holds its tests, which by custom is its end.
pub fn rust_tests(text: &str) -> &str {
    let first = ["#[test", "#[tokio::test", "#[rstest"].iter().filter_map(|mark| text.find(mark)).min();
    let Some(first) = first else { return "" };
    let start = text[..first].rfind("#[cfg(test)]").unwrap_or(first);
    let above = text[..start].split_inclusive('\n').rev();
    let attributes = above.take_while(|line| line.trim().is_empty() || line.trim_start().starts_with("#["));
    &text[start - attributes.map(str::len).sum::<usize>()..]
}

impl<'a> Line<'a> {
    pub fn role(&self) -> Role {
        // Go lists what it imports as bare strings.
        let is_listed = self.code.starts_with('"') && self.code.ends_with('"') && self.code.matches('"').count() == 2;
        let is_required = self.begins(["const "]) && self.code.contains("= require(");
        if self.begins(IMPORTS) || is_listed || is_required {
            Role::Import
        } else if self.opens_a_test() || self.begins(DEFINITIONS.split('|')) {
            Role::Definition
        } else if self.asserts() {
            Role::Assertion
        } else if self.begins(["}", ")", "]"]) {
            Role::Closing
        } else {
            Role::Other
        }
    }

    /// An import may gain names.
    pub fn keeps(&self, old: &Self) -> bool {
        self.text == old.text
            || (old.begins(IMPORTS) || old.code.contains("= require("))
                && self.role() == Role::Import
                && old.words().all(|word| self.words().any(|kept| kept == word))
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.code.split(|c: char| !c.is_alphanumeric() && !"_./".contains(c)).filter(|word| !word.is_empty())
    }

    /// Of a Python function or class, other than those that every class has.
    pub fn defined_name(&self) -> Option<&'a str> {
        let is_python = self.begins(["def ", "async def ", "class "]);
        let name = self.words().find(|word| !["async", "def", "class"].contains(word)).filter(|_| is_python)?;
        (self.indent == 0 || name.starts_with("test")).then_some(name)
    }

    pub fn opens_a_test(&self) -> bool {
        self.begins(TEST_OPENINGS.split('|'))
    }

    pub fn asserts(&self) -> bool {
        self.begins(ASSERTIONS.split('|'))
    }

    pub fn skips(&self) -> bool {
        self.begins(["xit(", "xtest(", "xdescribe(", "fit(", "fdescribe("])
            || SKIPS.split('|').any(|mark| self.code.contains(mark))
    }

    pub fn decorates(&self) -> bool {
        self.begins(["@", "#["])
    }

    fn begins<'s>(&self, starts: impl IntoIterator<Item = &'s str>) -> bool {
        starts.into_iter().any(|start| self.code.starts_with(start))
    }
}
