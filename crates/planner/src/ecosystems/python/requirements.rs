//! Requirements as people write them, and the files that list them.

use countersign_format::error::Result;

use crate::ecosystems::{Pin, Project};

const MAX_INCLUDED_FILES: usize = 64;
/// Those that uv and Python both know.
const ALGORITHMS: [&str; 4] = ["sha256", "sha384", "sha512", "md5"];

/// One entry of a list of dependencies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// PEP 508, by name.
    Named(String),
    /// A package in a folder, with its extras.
    Folder(String, Vec<String>),
    /// Likewise, with the groups that its tests need: a member of the workspace.
    Member(String),
    /// A requirements file.
    File(String),
    Constraints(String),
    Pinned(Pin),
    Group(String),
    /// What no registry can supply.
    Foreign(String),
    /// A registry to search, and whether it is the only one.
    Index(String, bool),
}

impl Entry {
    /// Paths in the line are taken from `base`, which is empty or ends in a slash.
    pub fn parse(line: &str, base: &str) -> Option<Self> {
        let line = line.split(" #").next()?.split("\t#").next()?.trim();
        let option = |names: [&str; 2]| {
            names.iter().find_map(|name| line.strip_prefix(name)).map(|value| value.trim_start_matches([' ', '=']))
        };
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        if let Some(address) = option(["--index-url", "-i"]) {
            return Some(Self::Index(address.to_owned(), true));
        }
        if let Some(address) = option(["--extra-index-url", "--find-links"]).or(option(["-f ", "-f="])) {
            return Some(Self::Index(address.to_owned(), false));
        }
        if line.contains("://") && !line.contains("file://") {
            return Some(Self::Foreign(line.to_owned()));
        }
        if let Some(path) = option(["--requirement", "-r"]) {
            return Some(Self::File(format!("{base}{path}")));
        }
        if let Some(path) = option(["--constraint", "-c"]) {
            return Some(Self::Constraints(format!("{base}{path}")));
        }
        let editable = option(["--editable", "-e"]);
        if editable.is_none() && line.starts_with('-') {
            return None;
        }
        let (text, options) = editable.unwrap_or(line).split_once(" --").unwrap_or((editable.unwrap_or(line), ""));
        let head = text.split(';').next()?.trim();
        if editable.is_some() || head.starts_with('.') || head.contains(['/', '@']) {
            let path = head.rsplit('@').next()?.trim().trim_start_matches("file:");
            // As Hatch names the project's folder.
            let path = path.strip_prefix("{root:uri}/").unwrap_or(path);
            return Some(Self::Folder(path.split(['[', '#']).next()?.to_owned(), extras(head)));
        }
        let rest = head.trim_start_matches(is_in_name).trim_start();
        if !head.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !(rest.is_empty() || rest.starts_with(['[', '(', '<', '>', '=', '!', '~']))
            || head.ends_with(".whl")
            || head.ends_with(".tar.gz")
            || head.ends_with(".zip")
            || text.contains(['{', '$'])
            || text.contains(char::is_control)
        {
            return Some(Self::Foreign(line.to_owned()));
        }
        let hashes: Vec<String> = options.split_whitespace().filter_map(hash).collect();
        let requirement = text.trim().to_owned();
        // Installers check a hash only for one version.
        if !hashes.is_empty() && (!head.contains("==") || head.contains('*')) {
            return Some(Self::Foreign(line.to_owned()));
        }
        Some(if hashes.is_empty() { Self::Named(requirement) } else { Self::Pinned(Pin { requirement, hashes }) })
    }

    pub fn named(&self) -> Option<&str> {
        if let Self::Named(requirement) = self { Some(requirement) } else { None }
    }

    pub fn all<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Vec<Self> {
        lines.into_iter().filter_map(|line| Self::parse(line.as_ref(), "")).collect()
    }
}

/// The entries of a file and of all that it includes.
pub fn read(project: &Project, path: &str) -> Result<Vec<Entry>> {
    let (mut entries, mut unread, mut seen) = (Vec::new(), vec![path.to_owned()], Vec::new());
    while let Some(path) = unread.pop() {
        let Some(real) = project.real_path(&path) else {
            entries.push(Entry::Foreign(format!("-r {path}")));
            continue;
        };
        if seen.contains(&real) {
            continue;
        }
        seen.push(real);
        if seen.len() > MAX_INCLUDED_FILES {
            return Err(project.broken(&path, &format!("more than {MAX_INCLUDED_FILES} files include each other")));
        }
        let base = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        for line in project.text(&path)?.unwrap_or_default().replace("\\\n", " ").lines() {
            match Entry::parse(line, base) {
                Some(Entry::File(included)) => unread.push(included),
                entry => entries.extend(entry),
            }
        }
    }
    Ok(entries)
}

/// The name that a requirement starts with, normalised as in PEP 503.
pub fn name(requirement: &str) -> String {
    let name = requirement.trim_start().split(|c| !is_in_name(c)).next().unwrap_or_default();
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

pub fn extras(requirement: &str) -> Vec<String> {
    let listed = requirement.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    listed.into_iter().flat_map(|(listed, _)| listed.split(',')).map(name).collect()
}

/// Of `--hash=sha256:00`, `sha256:00`.
pub fn hash(text: &str) -> Option<String> {
    let (algorithm, hex) = text.rsplit('=').next()?.split_once(':')?;
    let is_one = ALGORITHMS.contains(&algorithm) && hex.len() >= 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_one.then(|| format!("{algorithm}:{}", hex.to_ascii_lowercase()))
}

/// Whether a marker confines it to Windows, macOS or a Python that is past its end of life.
pub fn is_for_elsewhere(requirement: &str) -> bool {
    let Some((_, marker)) = requirement.split_once(';').filter(|(_, marker)| !marker.contains(" or ")) else {
        return false;
    };
    let marker = marker.replace([' ', '"', '\''], "").to_ascii_lowercase();
    let below = marker.split_once("version<").map(|(_, version)| {
        let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
        (numbers.next().flatten().unwrap_or(u32::MAX), numbers.next().flatten().unwrap_or(0))
    });
    below.is_some_and(|version| version <= (3, 10))
        || ["==win", "==nt", "==darwin", "version==2"].iter().any(|test| marker.contains(test))
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}
