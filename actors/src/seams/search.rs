//! Search engines, for `web_search`.

use crate::{BoxFuture, tool::ToolError};

/// An extension point. Unless one is named, the first that is ready is used.
pub struct SearchProvider {
    pub name: String,
    pub engine: Box<dyn SearchEngine>,
}

/// The code of the error from an engine that lacks a key or an address, and so has sent nothing.
pub const SEARCH_NOT_SET_UP: &str = "SEARCH_NOT_SET_UP";

pub trait SearchEngine: Send + Sync {
    /// About `count` hits, best first.
    fn search<'a>(
        &'a self,
        query: &'a str,
        count: usize,
    ) -> BoxFuture<'a, Result<Vec<SearchHit>, ToolError>>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub excerpt: String,
    pub date: Option<String>,
}
