//! What a check sees of the host: the allow-list in `filesystem.toml`, and its toolchains.

pub mod family;
mod libraries;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use countersign_format::{
    error::Result,
    plan::{FILESYSTEM_RULES, HOME_FOLDER, Mounts, NAMED_CLONES, Toolchain, WORK_FOLDER, dependencies::LAYERS_FOLDER},
};
use countersign_host::{files::utf8, home::Home};
use countersign_store::config::{self, Config};
use serde::Deserialize;

use self::family::{Family, matching};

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

pub fn for_toolchains(toolchains: &[Toolchain], home: &Home, config: &Config) -> Result<Mounts> {
    let mut views = system_views();
    for path in &config.extra_mounts {
        let real = extra(path, home).map_err(|cause| {
            config::broken(&home.config_file(), &format!("extra_mounts has {}, {cause}", path.display()))
        })?;
        views.insert(real, View::ReadOnly);
    }
    let mut installations = Vec::new();
    for toolchain in toolchains {
        let executable = Path::new(&toolchain.path);
        let installation =
            Family::layout_of(&toolchain.name).and_then(|family| Some((family, family.prefix_of(executable)?)));
        if let Some((family, prefix)) = installation
            && !installations.contains(&(family.name, prefix))
        {
            installations.push((family.name, prefix));
            // Searching the system's folders would take milliseconds, and show nothing more.
            let in_sight = view_of(prefix, &views) == View::ReadOnly;
            if in_sight {
                add(&mut views, family.own_files_among_hidden(prefix), View::ReadOnly);
            } else {
                add(&mut views, family.own_files(prefix), View::ReadOnly);
            }
            add(&mut views, family.hidden.iter().flat_map(|pattern| matching(prefix, pattern)), View::Hidden);
        }
        add(&mut views, [executable.to_owned()], View::ReadOnly);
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

/// The real path: under a link's name, what is hidden inside it would be seen.
fn extra(path: &Path, home: &Home) -> Result<PathBuf, String> {
    let real = path.canonicalize().map_err(|cause| format!("which cannot be read: {cause}"))?;
    let user_home = std::env::home_dir().and_then(|folder| folder.canonicalize().ok());
    let is_ours = |folder: &&Path| folder.canonicalize().is_ok_and(|folder| real.starts_with(folder));
    let made_inside = [WORK_FOLDER, NAMED_CLONES, HOME_FOLDER, LAYERS_FOLDER, "/dev", "/proc", "/sys"];
    if real.parent().is_none() || user_home.is_some_and(|folder| folder.starts_with(&real)) {
        Err("which holds your home folder and the credentials in it; name only what checks need".to_owned())
    } else if home.folders().iter().any(is_ours) {
        Err("which holds countersign's own keys, settings or records".to_owned())
    } else if real == Path::new("/tmp")
        || made_inside.iter().any(|own| real.starts_with(own) || Path::new(own).starts_with(&real))
    {
        Err("where the sandbox has a folder of its own".to_owned())
    } else {
        Ok(real)
    }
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
