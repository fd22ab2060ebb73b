//! Registries' indexes, with each download link replaced by a path of the gateway that leads there and nowhere else.
//! The real address stays outside the sandbox, as it may hold a token.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::Deserialize;
use url::{Position, Url};

use super::upstream::Reply;
use crate::model::{
    dependencies::{Ecosystem, GATEWAY},
    ids::Sha256,
};

/// The links that indexes have named, by the id that stands for each.
#[derive(Default)]
pub struct Named(Mutex<HashMap<String, Link>>);

enum Link {
    File(Url),
    /// Anything below it. Cargo's index names a pattern, not files.
    Folder(Url),
}

pub fn accepted_types(ecosystem: Ecosystem) -> &'static str {
    match ecosystem {
        Ecosystem::Python => "text/html, */*;q=0.1",
        Ecosystem::Node => "application/vnd.npm.install-v1+json, application/json;q=0.8, */*;q=0.1",
        Ecosystem::Cargo | Ecosystem::Go => "*/*",
    }
}

pub fn is_index(ecosystem: Ecosystem, reply: &Reply) -> bool {
    match ecosystem {
        Ecosystem::Python => reply.content_type.contains("html"),
        Ecosystem::Node => reply.content_type.contains("json"),
        Ecosystem::Cargo => reply.url.as_ref().is_some_and(|url| url.path().ends_with("/config.json")),
        Ecosystem::Go => false,
    }
}

/// `path` under `folder`, unless it would climb out, here or on a server that decodes it first.
pub fn below(folder: &Url, path: &str) -> Option<Url> {
    let climbs =
        percent_encoding::percent_decode_str(path).decode_utf8_lossy().split(['/', '\\', ';']).any(|part| part == "..");
    Url::parse(&format!("{folder}{path}")).ok().filter(|url| !climbs && url.as_str().starts_with(folder.as_str()))
}

impl Named {
    pub fn resolve(&self, id: &str, name: &str) -> Option<Url> {
        match self.links().get(id)? {
            Link::Folder(folder) => below(folder, name),
            // PEP 658: a wheel's metadata lies beside it.
            Link::File(file) if name.ends_with(".metadata") => {
                Url::parse(&format!("{}.metadata{}", &file[..Position::AfterPath], &file[Position::AfterPath..])).ok()
            }
            Link::File(file) => Some(file.clone()),
        }
    }

    pub fn reroute(&self, ecosystem: Ecosystem, page: &Url, text: &str) -> Option<String> {
        match ecosystem {
            Ecosystem::Python => Some(self.simple_page(page, text)),
            Ecosystem::Node => self.packument(text),
            Ecosystem::Cargo => self.cargo_config(text),
            Ecosystem::Go => None,
        }
    }

    /// PEP 503: a page of links.
    fn simple_page(&self, page: &Url, html: &str) -> String {
        replace_after(html, "href=", |rest| {
            let quote = rest.chars().next().filter(|quote| "\"'".contains(*quote))?;
            let (link, rest) = rest[1..].split_once(quote)?;
            Some(format!("\"{}\"{rest}", self.file(&page.join(&link.replace("&amp;", "&")).ok()?)?))
        })
    }

    /// A package's author writes most of this, so links are taken only from `dist`, which the registry writes.
    fn packument(&self, json: &str) -> Option<String> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            versions: BTreeMap<String, Version>,
            dist: Option<Dist>,
        }
        #[derive(Deserialize)]
        struct Version {
            dist: Option<Dist>,
        }
        #[derive(Deserialize)]
        struct Dist {
            tarball: String,
        }
        let Document { versions, dist } = serde_json::from_str(json).ok()?;
        let links: HashSet<String> = versions
            .into_values()
            .map(|version| version.dist)
            .chain([dist])
            .flatten()
            .map(|dist| dist.tarball)
            .collect();
        Some(replace_after(json, "\"tarball\"", |rest| {
            let (link, rest) = rest.trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?.split_once('"')?;
            Some(format!(":\"{}\"{rest}", self.file(&Url::parse(links.get(&link.replace("\\/", "/"))?).ok()?)?))
        }))
    }

    /// Cargo is not told of `auth-required`, as the login is added here.
    fn cargo_config(&self, json: &str) -> Option<String> {
        let config: serde_json::Value = serde_json::from_str(json).ok()?;
        let template = config["dl"].as_str()?;
        let (folder, pattern) = match template.find('{') {
            Some(marker) => template.split_at(template[..marker].rfind('/')?),
            None => (template.trim_end_matches('/'), ""),
        };
        let address = self.learn(Url::parse(&format!("{folder}/")).ok()?, Link::Folder)?;
        serde_json::to_string(&BTreeMap::from([("dl", address + pattern)])).ok()
    }

    /// Installers read a file's name, and pip its hash in the fragment.
    fn file(&self, url: &Url) -> Option<String> {
        let (name, fragment) = (url.path_segments()?.next_back()?, &url[Position::AfterQuery..]);
        Some(format!("{}/{name}{fragment}", self.learn(Url::parse(&url[..Position::AfterQuery]).ok()?, Link::File)?))
    }

    fn learn(&self, url: Url, kind: fn(Url) -> Link) -> Option<String> {
        ["https", "http"].contains(&url.scheme()).then_some(())?;
        let id = format!("{:.32}", Sha256::of(url.as_str().as_bytes()));
        self.links().insert(id.clone(), kind(url));
        Some(format!("http://{GATEWAY}/files/{id}"))
    }

    fn links(&self) -> MutexGuard<'_, HashMap<String, Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives `rewrite` the text between each `marker` and the next.
fn replace_after(text: &str, marker: &str, rewrite: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split(marker);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |done, part| done + marker + rewrite(part).as_deref().unwrap_or(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(named: &Named, address: &str) -> Option<String> {
        let (id, name) = address.split_once("/files/")?.1.split_once('/')?;
        named.resolve(id, name).map(String::from)
    }

    #[test]
    fn a_link_leads_to_its_own_file_and_hides_its_address() {
        let (named, page) = (Named::default(), Url::parse("https://registry.example/TOKEN/simple/a/").unwrap());
        let html =
            named.reroute(Ecosystem::Python, &page, "<a href='../../f/a-1.whl?k=1&amp;l=2#sha256=0'>a</a>").unwrap();
        let link = html.split('"').nth(1).unwrap().strip_suffix("#sha256=0").unwrap();
        assert!(!html.contains("TOKEN") && link.ends_with("/a-1.whl"), "{html}");
        assert_eq!(
            target(&named, &format!("{link}.metadata")).unwrap(),
            "https://registry.example/TOKEN/f/a-1.whl.metadata?k=1&l=2"
        );
        assert_eq!(
            target(&named, &format!("{link}/../../secret")).unwrap(),
            "https://registry.example/TOKEN/f/a-1.whl?k=1&l=2"
        );
    }

    #[test]
    fn a_tarball_that_only_an_author_names_gets_no_route() {
        let (named, page) = (Named::default(), Url::parse("https://registry.example/a").unwrap());
        let json = r#"{"versions": {"1": {"extra": {"tarball": "https://other.example/x"}, "dist": {"tarball" : "https:\/\/files.example/a.tgz"}}}}"#;
        let rerouted: serde_json::Value =
            serde_json::from_str(&named.reroute(Ecosystem::Node, &page, json).unwrap()).unwrap();
        assert_eq!(
            target(&named, rerouted["versions"]["1"]["dist"]["tarball"].as_str().unwrap()).unwrap(),
            "https://files.example/a.tgz"
        );
        assert_eq!(named.links().len(), 1);
    }

    #[test]
    fn no_spelling_of_a_path_climbs_out_of_a_registry() {
        let registry = Url::parse("https://registry.example/npm/").unwrap();
        for path in ["../x", "a/%2e%2e/%2E%2E/x", "..%2fx", "..\\x", "..;/x"] {
            assert_eq!(below(&registry, path), None, "{path}");
        }
        assert_eq!(below(&registry, "@a%2fb").unwrap().as_str(), "https://registry.example/npm/@a%2fb");
    }
}
