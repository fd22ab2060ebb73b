//! How a remote caller asks for a part of each list.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Window;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paged<T> {
    #[serde(flatten)]
    pub request: T,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// The entries to skip in each list.
    offset: Option<usize>,
    /// The most entries in each list; `totals` counts them all. Default 50, at most 500.
    limit: Option<usize>,
}

impl Paging {
    pub fn window(&self) -> Window {
        Window::bounded(self.offset, self.limit)
    }
}
