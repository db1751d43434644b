//! Search engines, for `web_search`.

use crate::{BoxFuture, tool::ToolError};

/// An extension point. Unless one is named, the first that is ready is used.
pub struct SearchProvider {
    pub name: String,
    pub engine: Box<dyn SearchEngine>,
}

pub trait SearchEngine: Send + Sync {
    /// Gives the hits, the best first.
    fn search<'a>(&'a self, query: Query<'a>) -> BoxFuture<'a, Result<Vec<SearchHit>, ToolError>>;

    /// Whether the user added it, so that it comes before those that ship.
    fn is_added(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub text: &'a str,
    /// About how many hits are wanted.
    pub count: usize,
    /// The provider of the session's model, which sees the conversation anyway.
    pub provider: &'a str,
    /// Whether the user named this engine. A key that happens to be set is no such choice.
    pub is_named: bool,
    /// Takes what the search cost, in US dollars, for the session's budget.
    pub charge: &'a (dyn Fn(f64) + Sync),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub excerpt: String,
    pub date: Option<String>,
}
