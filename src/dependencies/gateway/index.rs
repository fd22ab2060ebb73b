//! Registries' indexes, with each download link turned into a path of the gateway.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::{Mutex, PoisonError},
};

use serde::Deserialize;
use url::{Origin, Position, Url};

use super::upstream::Reply;
use crate::model::dependencies::{Ecosystem, GATEWAY};

/// The hosts that an index has named.
#[derive(Default)]
pub struct Named(Mutex<HashSet<Origin>>);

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

impl Named {
    pub fn contains(&self, url: &Url) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&url.origin())
    }

    pub fn reroute(&self, ecosystem: Ecosystem, page: Option<&Url>, text: &str) -> Option<String> {
        match ecosystem {
            Ecosystem::Python => Some(self.simple_page(page?, text)),
            Ecosystem::Node => self.packument(text),
            Ecosystem::Cargo => self.cargo_config(text),
            Ecosystem::Go => None,
        }
    }

    /// PEP 503: a page of links.
    fn simple_page(&self, page: &Url, html: &str) -> String {
        let mut parts = html.split("href=");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            let rerouted = part.chars().next().filter(|quote| "\"'".contains(*quote)).and_then(|quote| {
                let (link, rest) = part[1..].split_once(quote)?;
                let url = page.join(&link.replace("&amp;", "&")).ok()?;
                Some(format!("\"{}{}\"{rest}", self.learn(&url)?, url[Position::BeforePath..].replace('&', "&amp;")))
            });
            done + "href=" + rerouted.as_deref().unwrap_or(part)
        })
    }

    /// A package's author writes most of this, so hosts are learned only from `dist`, which the registry writes.
    fn packument(&self, json: &str) -> Option<String> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(default)]
            versions: BTreeMap<String, Document>,
            dist: Option<Dist>,
        }
        #[derive(Deserialize)]
        struct Dist {
            tarball: String,
        }
        let document: Document = serde_json::from_str(json).ok()?;
        let links = document
            .versions
            .values()
            .chain([&document])
            .filter_map(|version| Some(version.dist.as_ref()?.tarball.as_str()));
        let starts: BTreeSet<&str> = links.filter_map(before_path).collect();
        starts.into_iter().try_fold(json.to_owned(), |json, start| {
            Some(json.replace(&format!("\"{start}/"), &format!("\"{}/", self.learn(&Url::parse(start).ok()?)?)))
        })
    }

    /// Cargo is not told of `auth-required`, as the login is added here.
    fn cargo_config(&self, json: &str) -> Option<String> {
        let config: serde_json::Value = serde_json::from_str(json).ok()?;
        let template = config["dl"].as_str()?;
        let start = before_path(template).unwrap_or(template);
        serde_json::to_string(&BTreeMap::from([(
            "dl",
            self.learn(&Url::parse(start).ok()?)? + &template[start.len()..],
        )]))
        .ok()
    }

    /// Gives the gateway's address for the host of `url`.
    fn learn(&self, url: &Url) -> Option<String> {
        let scheme = Some(url.scheme()).filter(|scheme| ["https", "http"].contains(scheme))?;
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(url.origin());
        Some(format!("http://{GATEWAY}/files/{scheme}/{}", &url[Position::BeforeHost..Position::AfterPort]))
    }
}

fn before_path(link: &str) -> Option<&str> {
    link.match_indices('/').nth(2).map(|(end, _)| &link[..end])
}
