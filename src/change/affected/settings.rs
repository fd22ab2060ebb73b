//! Runners' settings that would make a named file differ from a collected one. Each error is a reason to stay whole.

use crate::ecosystems::Project;

const PYTEST_FILES: [&str; 6] = ["pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
const PYTEST_DOUBTS: [&str; 6] = ["python_files", "norecursedirs", "--doctest", "--ignore", "--pyargs", "--cov"];
/// Not the hook `pytest_ignore_collect`: passing it by can only run one file too many.
const CONFTEST_DOUBTS: [&str; 2] = ["collect_ignore", "pytest_collect_file"];
const JAVASCRIPT_FILES: [&str; 5] = ["jest.config.", "vitest.config.", "vite.config.", ".mocharc", "package.json"];
const JAVASCRIPT_DOUBTS: [&str; 11] = [
    "testMatch",
    "testRegex",
    "moduleNameMapper",
    "modulePaths",
    "moduleDirectories",
    "setupFiles",
    "globalSetup",
    "coverageThreshold",
    "thresholds",
    "alias",
    "include",
];

/// Where pytest looks: the paths that it is given, or else its `testpaths`.
pub fn pytest_roots(folder: &Project, given: &[&str]) -> Result<Vec<String>, String> {
    let mut roots: Vec<String> = given.iter().map(|&path| path.to_owned()).collect();
    for above in folder.and_above() {
        for file in PYTEST_FILES {
            let text = pytest_part(&above.glance(file));
            refuse(file, &text, &PYTEST_DOUBTS)?;
            if let Some((_, rest)) = text.split_once("testpaths").filter(|_| roots.is_empty() && above == *folder) {
                let value = rest.lines().enumerate().take_while(|(at, line)| *at == 0 || line.starts_with([' ', '\t']));
                let words =
                    value.flat_map(|(_, line)| line.split(|c: char| c.is_whitespace() || "=[],\"'".contains(c)));
                roots = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
                if roots.is_empty() || !roots.iter().all(|root| folder.has(root)) {
                    return Err(format!("the testpaths in {file} are not plain paths"));
                }
            }
        }
    }
    for file in folder.files(|name| name == "conftest.py") {
        refuse(&file, &folder.glance(&file), &CONFTEST_DOUBTS)?;
    }
    Ok(if roots.is_empty() { vec![".".to_owned()] } else { roots })
}

/// Discovery also runs what a package's own file holds or loads.
pub fn plain_unittest(folder: &Project) -> Result<(), String> {
    let packages = folder.files(|name| name == "__init__.py");
    packages.iter().try_for_each(|file| refuse(file, &folder.glance(file), &["def load_tests", "def test_"]))
}

/// Mocha adds the files that it is given to those of its settings, so with `tool` named it may have none.
pub fn plain_javascript(folder: &Project, tool: &str) -> Result<(), String> {
    for file in folder.files(|name| JAVASCRIPT_FILES.iter().any(|start| name.starts_with(start))) {
        let mut text = folder.glance(&file);
        if file.ends_with("package.json") {
            let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
            text =
                manifest.get(if tool.is_empty() { "jest" } else { tool }).map(|it| it.to_string()).unwrap_or_default();
        }
        if !tool.is_empty() && !text.is_empty() {
            return Err(format!("{file:.200} has settings for it"));
        }
        refuse(&file, &text, &JAVASCRIPT_DOUBTS)?;
    }
    Ok(())
}

/// The sections whose headings name pytest.
fn pytest_part(text: &str) -> String {
    let mut inside = false;
    let lines = text.split_inclusive('\n').filter(|line| {
        inside = if line.starts_with('[') { line.contains("pytest") } else { inside };
        inside && !line.trim_start().starts_with('#')
    });
    lines.collect()
}

fn refuse(file: &str, text: &str, doubts: &[&str]) -> Result<(), String> {
    let found = doubts.iter().find(|word| text.contains(*word));
    found.map_or(Ok(()), |word| Err(format!("{file:.200} has `{word}`, which may choose or load other files")))
}
