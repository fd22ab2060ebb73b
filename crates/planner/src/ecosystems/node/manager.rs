//! The package manager that a workspace is for.

use crate::ecosystems::{NodeManager, Project, test_jobs};

const SIGNS: [(&str, NodeManager); 7] = [
    ("pnpm-lock.yaml", NodeManager::Pnpm),
    ("pnpm-workspace.yaml", NodeManager::Pnpm),
    ("package-lock.json", NodeManager::Npm),
    ("npm-shrinkwrap.json", NodeManager::Npm),
    ("yarn.lock", NodeManager::Yarn),
    ("bun.lock", NodeManager::Bun),
    ("bun.lockb", NodeManager::Bun),
];

/// The one that this manager reads, if the workspace has it.
pub fn lockfile(root: &Project, manager: NodeManager) -> Option<&'static str> {
    let names: &[&str] = match manager {
        NodeManager::Npm => &["npm-shrinkwrap.json", "package-lock.json"],
        NodeManager::Pnpm => &["pnpm-lock.yaml"],
        NodeManager::Yarn => &["yarn.lock"],
        NodeManager::Bun => &["bun.lock", "bun.lockb"],
    };
    names.iter().copied().find(|file| root.has(file))
}

/// From the `packageManager` field if there is one, or else from the lockfile. With its version, where that is known.
pub fn of(root: &Project, field: Option<&str>) -> (NodeManager, Option<String>) {
    let (name, version) = field
        .and_then(|field| field.split_once('@'))
        .map_or(("", ""), |(name, version)| (name, version.split('+').next().unwrap_or_default()));
    // Where two managers have left a lockfile, the scripts show which is in use.
    let by_scripts = (root.has("bun.lock") && root.mentions("package.json", "\"bun ")).then_some(NodeManager::Bun);
    let locked = SIGNS.into_iter().find(|(file, _)| root.has(file)).map(|(_, manager)| manager);
    let named = NodeManager::named(name);
    let manager = named.or(by_scripts).or(locked).unwrap_or(NodeManager::Npm);
    if is_a_release(version) && named.is_some() {
        return (manager, Some(version.to_owned()));
    }
    let by_format = match manager {
        NodeManager::Npm => None,
        // Its lockfile does not say, and a later bun may refuse that.
        NodeManager::Bun => return (manager, bun_of_ci(root)),
        NodeManager::Yarn => Some(if root.mentions("yarn.lock", "\n__metadata:") { "4" } else { "1" }),
        NodeManager::Pnpm => {
            let lock = root.glance("pnpm-lock.yaml");
            let format = lock.lines().find_map(|line| line.strip_prefix("lockfileVersion:")).unwrap_or_default();
            let known = [("5.3", "6"), ("5.4", "7"), ("6", "8"), ("9", "10")];
            known
                .into_iter()
                .find(|(known, _)| format.trim_matches([' ', '\'', '"']).starts_with(known))
                .map(|(_, major)| major)
        }
    };
    (manager, by_format.map(str::to_owned))
}

fn bun_of_ci(root: &Project) -> Option<String> {
    let jobs = test_jobs::of(root);
    jobs.iter().flat_map(|job| job.versions_of("bun")).find(|version| is_a_release(version)).map(str::to_owned)
}

/// As in `9.1.0` or `4.0.0-rc.2`. npm would take a version that ends like an archive for a file, and run its scripts.
fn is_a_release(version: &str) -> bool {
    let are_numbers =
        |text: &str| text.split('.').all(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()));
    let Some((numbers, preview)) = version.split_once('-') else { return are_numbers(version) };
    let (stage, count) = preview.split_once('.').unwrap_or((preview, "0"));
    are_numbers(numbers) && stage.bytes().all(|byte| byte.is_ascii_alphanumeric()) && are_numbers(count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_version_of_a_manager_can_name_a_file() {
        assert!(["9", "9.1.0", "4.0.0-rc.2"].into_iter().all(super::is_a_release));
        assert!(!["", "9.tgz", "9.0.0-a.tgz", "9.0.0-a.TAR", "9/a", "latest"].into_iter().any(super::is_a_release));
    }
}
