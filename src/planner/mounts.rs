//! What a check sees of the host: the allow-list in `filesystem.toml`, and its toolchains.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde::Deserialize;

use crate::{
    home::Home,
    model::{
        error::Result,
        plan::{Mounts, Toolchain},
    },
    profiles::FILESYSTEM_RULES,
    source::utf8,
    toolchains::{Family, matching},
};

#[derive(Default, Deserialize)]
struct Rules {
    read_only: Vec<Rule>,
    hidden: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum View {
    ReadOnly,
    Hidden,
}

/// Were the built-in file broken, nothing would be visible and nothing could start.
static RULES: LazyLock<Rules> = LazyLock::new(|| toml::from_str(FILESYSTEM_RULES).unwrap_or_default());

pub fn for_toolchains(toolchains: &[Toolchain], home: &Home) -> Result<Mounts> {
    let mut views = system_views();
    for toolchain in toolchains {
        let executable = Path::new(&toolchain.path);
        let installation = Family::of(&toolchain.name).and_then(|family| Some((family, family.prefix_of(executable)?)));
        match installation {
            Some((family, prefix)) => {
                let under = |patterns: &[&str]| {
                    patterns.iter().flat_map(|pattern| matching(prefix, pattern)).collect::<Vec<_>>()
                };
                add(&mut views, under(family.read_only), View::ReadOnly);
                add(&mut views, under(family.hidden), View::Hidden);
            }
            None => add(&mut views, [executable.to_owned()], View::ReadOnly),
        }
    }
    add(&mut views, home.folders().map(Path::to_owned), View::Hidden);

    let mut mounts = Mounts::default();
    for (path, &view) in &views {
        if path.parent().map(|above| view_of(above, &views)) != Some(view) {
            if view == View::Hidden { &mut mounts.hidden } else { &mut mounts.read_only }.push(utf8(path)?);
        }
    }
    Ok(mounts)
}

pub fn is_system(path: &Path) -> bool {
    view_of(path, &system_views()) == View::ReadOnly
}

fn system_views() -> BTreeMap<PathBuf, View> {
    let mut views = BTreeMap::new();
    for (rules, view) in [(&RULES.read_only, View::ReadOnly), (&RULES.hidden, View::Hidden)] {
        let patterns = rules.iter().flat_map(|rule| &rule.paths);
        add(&mut views, patterns.flat_map(|pattern| matching(Path::new("/"), pattern.trim_start_matches('/'))), view);
    }
    views
}

/// What is hidden must be hidden under its real name; what is shown keeps the name that programs use.
fn add(views: &mut BTreeMap<PathBuf, View>, paths: impl IntoIterator<Item = PathBuf>, view: View) {
    let named = paths.into_iter().filter_map(|path| match view {
        View::Hidden => path.canonicalize().ok().filter(|real| real.is_dir()),
        View::ReadOnly => path.exists().then_some(path),
    });
    views.extend(named.map(|path| (path, view)));
}

/// The deepest rule wins, and what no rule names is not there.
fn view_of(path: &Path, views: &BTreeMap<PathBuf, View>) -> View {
    path.ancestors().find_map(|above| views.get(above)).copied().unwrap_or(View::Hidden)
}
