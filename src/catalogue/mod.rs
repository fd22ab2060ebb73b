//! The Vercy model catalogue, read only. What it sends back is untrusted text.

mod origin;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::origin::Origin;
use crate::model::{
    error::{Code, Error, Result},
    ids::Sha256,
};

const UNPUBLISHED: &str = "todo";
const MAX_ARGUMENT_BYTES: usize = 500;

pub struct Catalogue(Origin);

#[derive(Serialize, Deserialize)]
pub struct Matches {
    matches: Vec<Map<String, Value>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all(deserialize = "camelCase"))]
pub struct Model {
    id: String,
    model_id: Option<String>,
    slug: Option<String>,
    name: Option<String>,
    #[serde(default)]
    version: Value,
    status: Option<String>,
    aliases: Option<Vec<String>>,
    purpose: Option<String>,
    spec_url: Option<String>,
    page_url: Option<String>,
    digest: Option<String>,
}

#[derive(Serialize)]
pub struct Resolved {
    #[serde(flatten)]
    model: Model,
    citation: String,
    #[serde(flatten)]
    specification: Option<Specification>,
}

#[derive(Serialize)]
struct Specification {
    spec: String,
    spec_digest: String,
    /// None if the catalogue gives no digest.
    digest_verified: Option<bool>,
}

#[derive(Serialize)]
pub struct Citation {
    text: String,
    name: Option<String>,
    id: String,
    version: Value,
    page_url: Option<String>,
    digest: Option<String>,
}

impl Catalogue {
    pub fn from_environment() -> Result<Self> {
        Origin::from_environment().map(Self)
    }

    pub fn search(&self, query: &str, limit: u8) -> Result<Matches> {
        if !(1..=25).contains(&limit) {
            return Err(Error::invalid(format!("the limit is {limit}"), "Give one from 1 to 25."));
        }
        let parameters = [("q", argument(query)?), ("limit", &limit.to_string())];
        let Matches { matches } = self.0.json("/api/v1/models/search/", &parameters)?;
        let published =
            matches.into_iter().filter(|model| model.get("status").is_none_or(|status| status != UNPUBLISHED));
        Ok(Matches { matches: published.take(limit.into()).collect() })
    }

    pub fn resolve(&self, id: &str, with_specification: bool) -> Result<Resolved> {
        let model = self.find(id)?;
        let specification = with_specification.then(|| self.specification(&model)).transpose()?;
        Ok(Resolved { citation: model.cited(), model, specification })
    }

    pub fn cite(&self, id: &str) -> Result<Citation> {
        let model = self.find(id)?;
        let (text, Model { name, id, version, page_url, digest, .. }) = (model.cited(), model);
        Ok(Citation { text, name, id, version, page_url, digest })
    }

    fn find(&self, id: &str) -> Result<Model> {
        #[derive(Deserialize)]
        struct Index {
            models: Vec<Model>,
        }
        let plain = |name: &str| name.trim_end_matches('/').to_lowercase();
        let (wanted, Index { models }) = (plain(argument(id)?), self.0.json("/models/runtime-index.json", &[])?);
        let is_it = |name: &String| !wanted.is_empty() && plain(name) == wanted;
        let exact = models
            .iter()
            .find(|one| is_it(&one.id) || [&one.model_id, &one.slug, &one.page_url].into_iter().flatten().any(is_it));
        let aliased = || models.iter().filter(|model| model.aliases.iter().flatten().any(is_it)).collect();
        let refuse = |code, message: String| {
            Err(Error::new(code, message, "Search the catalogue, and give an id that it lists."))
        };
        match exact.map_or_else(aliased, |model| vec![model])[..] {
            [] => refuse(Code::UnknownModel, format!("no model is known as \"{id}\"")),
            [model] if model.status.as_deref() == Some(UNPUBLISHED) => {
                refuse(Code::NotPublished, format!("{:.200} is planned, and not yet published", model.id))
            }
            [model] => Ok(model.clone()),
            ref several => {
                let ids: Vec<&str> = several.iter().take(10).map(|model| model.id.as_str()).collect();
                refuse(Code::AmbiguousId, format!("\"{id}\" is an alias of several models: {:.1000}", ids.join(", ")))
            }
        }
    }

    fn specification(&self, model: &Model) -> Result<Specification> {
        let url = model.spec_url.as_deref().filter(|url| !url.is_empty()).ok_or_else(|| {
            Error::new(
                Code::NoSpecification,
                format!("{:.200} has no specification", model.id),
                "Resolve it without one.",
            )
        })?;
        let bytes = self.0.get(url, Code::SpecTooLarge)?;
        let spec_digest = format!("sha256:{}", Sha256::of(&bytes));
        let expected = model.digest.as_ref().filter(|digest| !digest.is_empty());
        Ok(Specification {
            digest_verified: expected.map(|expected| expected.eq_ignore_ascii_case(&spec_digest)),
            spec: String::from_utf8_lossy(&bytes).into_owned(),
            spec_digest,
        })
    }
}

impl Model {
    fn cited(&self) -> String {
        let version = self.version.as_str().map_or_else(|| self.version.to_string(), str::to_owned);
        let version = (!self.version.is_null()).then(|| format!("version {version}"));
        let parts = [self.name.clone(), Some(self.id.clone()), version, self.page_url.clone(), self.digest.clone()];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn argument(text: &str) -> Result<&str> {
    let fits = Some(text.trim()).filter(|text| (1..=MAX_ARGUMENT_BYTES).contains(&text.len()));
    fits.ok_or_else(|| {
        Error::invalid("the query or id is empty, or too long", format!("Give 1 to {MAX_ARGUMENT_BYTES} bytes."))
    })
}
