//! What a clone of the repository is called. Tests hold that name in paths and in snapshots.

use countersign_format::plan::is_a_folder_name;
use serde_json::Value;

use super::{Project, declared};

/// Where a manifest gives its repository's address.
const ADDRESSES: [(&str, &[&str]); 3] = [
    ("package.json", &["/repository/url", "/repository"]),
    ("pyproject.toml", &["/project/urls/Repository", "/project/urls/Source", "/tool/poetry/repository"]),
    ("Cargo.toml", &["/package/repository", "/workspace/package/repository"]),
];
/// Python's have no one key for it, and a home page may be anywhere.
const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];
const OWN_ADDRESSES: [&str; 6] = ["url", "homepage", "home", "repository", "source", "source code"];
const FORGES: [&str; 3] = ["://github.com/", "://gitlab.com/", "://codeberg.org/"];

/// From the repository's files, so that a plan is the same from any clone.
pub fn folder_name(project: &Project) -> Option<String> {
    let root = project.and_above().last()?;
    let in_a_manifest = |(file, fields): (&str, &[&str])| {
        let manifest: Value = if file.ends_with(".json") { root.json(file) } else { root.toml(file) }.ok()??;
        fields.iter().find_map(|field| name_in(manifest.pointer(field)?.as_str()?))
    };
    let in_python = || PYTHON_MANIFESTS.iter().find_map(|file| root.glance(file).lines().find_map(on_a_forge));
    declared::folder_name(project).or_else(|| ADDRESSES.into_iter().find_map(in_a_manifest)).or_else(in_python)
}

/// Of a line such as `url="https://github.com/OWNER/NAME",`.
fn on_a_forge(line: &str) -> Option<String> {
    let (key, address) = line.split_once('=')?;
    let is_its_own = OWN_ADDRESSES.contains(&key.trim_matches([' ', '\t', '"']).to_ascii_lowercase().as_str());
    let path = FORGES.iter().find_map(|forge| Some(address.split_once(forge)?.1)).filter(|_| is_its_own)?;
    name_in(&format!("/{}", path.split(['/', '"', '\'']).nth(1)?.trim()))
}

fn name_in(address: &str) -> Option<String> {
    let repository = address.split(['#', '?']).next()?.split("/tree/").next()?.trim_end_matches('/');
    let name = repository.rsplit_once('/')?.1.trim_end_matches(".git");
    is_a_folder_name(name).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::{name_in, on_a_forge};

    #[test]
    fn a_home_page_counts_only_on_a_forge() {
        for line in ["    url='https://github.com/a/demo',", "Homepage = \"https://gitlab.com/a/demo.git/\""] {
            assert_eq!(on_a_forge(line).unwrap(), "demo");
        }
        let others =
            ["url = https://example.org/a/demo", "tool = 'https://github.com/a/b'", "url=https://github.com/a"];
        assert_eq!(others.map(on_a_forge), [const { None }; 3]);
    }

    #[test]
    fn an_address_gives_a_plain_name_or_none() {
        for address in ["a/demo", "git@example.org:a/demo.git#main", "https://example.org/a/demo/tree/main/lib/"] {
            assert_eq!(name_in(address).unwrap(), "demo");
        }
        assert_eq!(["a/..", "a/.hidden", "a/b c", "demo", ""].map(name_in), [const { None }; 5]);
    }
}
