//! Go's module cache, and a build cache that holds the standard library and the modules compiled.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use countersign_fetch::{
    gateway::{Index, registry_url},
    registries::Registries,
};
use countersign_format::{
    error::{AtPath, Result},
    outcome::Package,
    plan::{
        Blocked, Toolchain,
        dependencies::{Dependencies, EcosystemName, Stage},
    },
};

use super::{Go, registries};
use crate::ecosystems::{
    Detected, Need, Packages, Project,
    layer::{Programs, Recipe, joined, package, variables},
    shell::words,
    unknown_packages,
};

const MAX_MODULES: usize = 2000;
/// `go test` vets what it builds, and that needs facts about every import, which only a test run caches.
const WARM_UP: &str = r#"package warm

import (
	_ "database/sql"
	_ "encoding/json"
	_ "encoding/xml"
	_ "go/format"
	_ "html/template"
	_ "net/http/httptest"
	_ "os/exec"
	_ "regexp"
	_ "testing/quick"
)
"#;
/// 2100-01-01. Go touches a cache file that looks an hour old, which in an overlay copies it whole.
const NEVER_STALE: Duration = Duration::from_secs(4_102_444_800);

impl Packages for Go {
    fn name(&self) -> EcosystemName {
        EcosystemName::Go
    }

    fn programs(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn declared(&self, project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
        super::declared(project, detected)
    }

    fn recipe(&self, need: &Need, root: &Project, _: &Programs) -> Result<Recipe> {
        let Need::Go { folder } = need else { return Err(unknown_packages(self.name())) };
        recipe(folder, root)
    }

    fn registries(&self, toolchains: &[Toolchain]) -> Result<Registries, String> {
        registries::find(toolchains)
    }

    fn adapt(&self, recipe: &mut Recipe, registries: &Registries) -> Result<(), Blocked> {
        let proxies: Vec<String> = (0..registries.list.len()).map(registry_url).collect();
        let settings = variables([("GOPROXY", &proxies.join(",")), ("GONOPROXY", &registries.private.join(","))]);
        recipe.download.iter_mut().for_each(|download| download.env.extend(settings.clone()));
        registries::add_private_modules(recipe, registries)
    }

    fn index(&self) -> Index {
        Index::NONE
    }

    fn finish(&self, layer: &Project, _: &Dependencies) -> Result<Vec<Package>> {
        finish(layer)
    }
}

fn recipe(folder: &str, root: &Project) -> Result<Recipe> {
    let layer = EcosystemName::Go.folder();
    let mut recipe = Recipe::default();
    let requires = root
        .text(&joined(folder, "go.mod"))?
        .is_some_and(|text| text.lines().any(|line| line.trim_start().starts_with("require")));
    recipe.manifests.insert("warm/go.mod".to_owned(), "module warm\n".to_owned());
    recipe.manifests.insert("warm/warm_test.go".to_owned(), WARM_UP.to_owned());
    recipe.build = vec![words(&["go", "build", "std"]), words(&["env", "-C", "../warm", "go", "test", "."])];
    if requires && !root.has(&joined(folder, "vendor/modules.txt")) {
        // A `replace` may name any other module of the repository.
        for path in root.files(|name| ["go.mod", "go.sum"].contains(&name)).into_iter().take(MAX_MODULES) {
            recipe.manifests.extend(root.text(&path)?.map(|text| (format!("tree/{path}"), text)));
        }
        recipe.lockfile = Some(joined(folder, "go.sum")).filter(|sums| root.has(sums));
        // go.sum vouches for each module; the checksum database is another host.
        let env = variables([("GOPROXY", &registry_url(0)), ("GOSUMDB", "off")]);
        let folder = format!("./{folder}");
        recipe.download = Some(Stage { commands: vec![words(&["env", "-C", &folder, "go", "mod", "download"])], env });
        let direct = "'{{if not (or .Main .Indirect)}}{{.Path}}/...{{end}}'";
        let compile = format!(
            r#"cd "$0"; for each in $(go list -e -m -f {direct} all); do go build "$each" 2>/dev/null || true; done"#
        );
        recipe.build.push(words(&["sh", "-c", &compile, &folder]));
    }
    recipe.environment = variables([
        ("GOMODCACHE", &format!("{layer}/modules")),
        ("GOCACHE", &format!("{layer}/cache")),
        // No test's result is ever cached, or replayed.
        ("GOFLAGS", "-count=1"),
        ("GOPROXY", "off"),
        ("GOTOOLCHAIN", "local"),
    ]);
    Ok(recipe)
}

fn finish(layer: &Project) -> Result<Vec<Package>> {
    let folders = layer
        .real_folder("cache")
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(|entry| !entry.path().is_symlink());
    for entry in folders
        .flat_map(|folder| fs::read_dir(folder.path()))
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
    {
        File::open(entry.path())
            .and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + NEVER_STALE))
            .at(&entry.path())?;
    }
    let archives = layer
        .enter("modules/cache/download")
        .map(|cache| cache.files(|name| name.ends_with(".zip")))
        .unwrap_or_default();
    // The cache writes a capital letter as `!` and its lower case.
    let unescaped = |path: &str| {
        path.split('!')
            .enumerate()
            .map(|(position, part)| match part.split_at_checked(1).filter(|_| position > 0) {
                Some((first, rest)) => first.to_uppercase() + rest,
                None => part.to_owned(),
            })
            .collect::<String>()
    };
    Ok(archives
        .iter()
        .filter_map(|path| path.strip_suffix(".zip")?.split_once("/@v/"))
        .map(|(module, version)| package(&unescaped(module), version))
        .collect())
}
