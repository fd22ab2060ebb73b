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

/// From the repository's files, so that a plan is the same from any clone.
pub fn folder_name(project: &Project) -> Option<String> {
    let root = project.and_above().last()?;
    let in_a_manifest = |(file, fields): (&str, &[&str])| {
        let manifest: Value = if file.ends_with(".json") { root.json(file) } else { root.toml(file) }.ok()??;
        fields.iter().find_map(|field| name_in(manifest.pointer(field)?.as_str()?))
    };
    declared::folder_name(project).or_else(|| ADDRESSES.into_iter().find_map(in_a_manifest))
}

fn name_in(address: &str) -> Option<String> {
    let repository = address.split(['#', '?']).next()?.split("/tree/").next()?.trim_end_matches('/');
    let name = repository.rsplit_once('/')?.1.trim_end_matches(".git");
    is_a_folder_name(name).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn an_address_gives_a_plain_name_or_none() {
        for address in ["a/demo", "git@example.org:a/demo.git#main", "https://example.org/a/demo/tree/main/lib/"] {
            assert_eq!(name_in(address).unwrap(), "demo");
        }
        assert_eq!(["a/..", "a/.hidden", "a/b c", "demo", ""].map(name_in), [const { None }; 5]);
    }
}
