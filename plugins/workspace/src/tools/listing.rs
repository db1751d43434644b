//! Words the results of a search. The model is shown the first of them, and a file gets them all.

use std::{fmt::Write, path::Path};

use dsh_actors::{
    seams::{Found, Secrets},
    tool::{Outcome, Output},
};

use super::access::{Access, compute};

const BYTES_SHOWN: usize = 51_200;

/// Adds one result to a listing, given the folder that its path is shown relative to.
pub type List<T> = fn(&mut Listing, &T, &Path, &Secrets);

/// All the results of a search, and how many of them the model is shown.
pub struct Listing {
    noun: &'static str,
    most_shown: usize,
    pub text: String,
    count: usize,
    shown: usize,
    shown_bytes: usize,
}

impl Listing {
    pub fn new(noun: &'static str, most_shown: usize) -> Self {
        Self { noun, most_shown, text: String::new(), count: 0, shown: 0, shown_bytes: 0 }
    }

    pub fn add(&mut self, result: std::fmt::Arguments) {
        self.count += 1;
        self.add_context(result);
    }

    /// A line that goes with the results, and is not counted among them.
    pub fn add_context(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").ok();
        if self.count <= self.most_shown && self.text.len() <= BYTES_SHOWN {
            (self.shown, self.shown_bytes) = (self.count, self.text.len());
        }
    }
}

impl Access<'_> {
    pub async fn report<T: Send + 'static>(
        &self,
        Found { items, overflowed, unreadable }: Found<T>,
        mut listing: Listing,
        list: List<T>,
        nothing: &str,
    ) -> Outcome {
        let (cwd, secrets) = (self.cwd.clone(), self.call.session.secrets().clone());
        let listed = compute(move || {
            items.iter().for_each(|item| list(&mut listing, item, &cwd, &secrets));
            let start = listing.text[..listing.shown_bytes].trim_end_matches('\n').to_owned();
            let whole = std::mem::take(&mut listing.text);
            // Events are redacted as they are appended, but the spill is no event.
            let to_spill = (listing.shown_bytes < whole.len()).then(|| secrets.redact(whole));
            (start, to_spill, listing)
        });
        let (mut text, to_spill, Listing { noun, count, shown, .. }) = listed.await;
        if count == 0 {
            text += nothing;
        } else if let Some(whole) = to_spill {
            let rest = match self.fs.spill(self.policy.clone(), whole).await {
                Ok(path) => format!("All are in {}", path.display()),
                Err(error) => format!("The rest could not be kept: {error}"),
            };
            text += &format!("\n({shown} of {count} {noun}. {rest})");
        }
        if overflowed {
            text += "\n(The search stopped early, as it found too much. Narrow it.)";
        }
        if unreadable > 0 {
            text += &format!("\n(Files or folders that could not be searched: {unreadable}.)");
        }
        Ok(Output::text(text))
    }
}
