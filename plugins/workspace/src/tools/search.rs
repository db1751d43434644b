//! The `glob` and `grep` tools.

use std::{fmt::Write, path::Path, time::Duration};

use dsh_actors::{
    seams::{FileMatches, Found, Fs, MatchedLine, Search, Secrets},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{Access, compute, shown},
};
use crate::text::{CUT_MARGIN, LINE_LIMIT, cut};

const PATHS_SHOWN: usize = 100;
const MATCHES_SHOWN: usize = 250;
const BYTES_SHOWN: usize = 51_200;
/// Past the provider's own limit, for a provider that is stuck.
const TIMEOUT: Duration = Duration::from_secs(40);

pub struct Glob(pub Files);

/// Find files by glob, newest first, ignored ones too. A pattern with no / matches at any depth.
#[derive(Deserialize, JsonSchema)]
pub struct GlobArgs {
    /// Such as src/**/*.{js,ts}
    pattern: String,
    /// Folder to search
    path: Option<String>,
}

impl Tool for Glob {
    type Args = GlobArgs;
    const NAME: &str = "glob";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: GlobArgs, call: &Invocation) -> Outcome {
        let access = self.0.access(call, &args.path.unwrap_or_default()).await?;
        let (search, _running) = access.search(args.pattern, None);
        let found = access.fs.glob(access.policy.clone(), search).await?;
        let listing = Listing::new("files", PATHS_SHOWN);
        let list = |listing: &mut Listing, path: &std::path::PathBuf, cwd: &Path, _: &Secrets| {
            listing.add(format_args!("{}", shown(path, cwd)));
        };
        access.report(found, listing, list, "No files match.").await
    }

    fn timeout(&self) -> Option<Duration> {
        Some(TIMEOUT)
    }
}

pub struct Grep(pub Files);

/// Find lines by ripgrep regex; (?i) ignores case. Skips binary and git-ignored files.
#[derive(Deserialize, JsonSchema)]
pub struct GrepArgs {
    pattern: String,
    /// File or folder to search
    path: Option<String>,
    /// One glob, such as *.{js,ts}
    include: Option<String>,
}

impl Tool for Grep {
    type Args = GrepArgs;
    const NAME: &str = "grep";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: GrepArgs, call: &Invocation) -> Outcome {
        let include = args.include.filter(|glob| !glob.is_empty());
        if include.as_deref().is_some_and(is_negated_or_list) {
            return Err(ToolError::invalid_arguments(
                "include takes one glob, and no '!'. For several kinds of file use braces: *.{js,ts}",
            ));
        }
        let access = self.0.access(call, &args.path.unwrap_or_default()).await?;
        let (search, _running) = access.search(args.pattern, include);
        let found = access.fs.grep(access.policy.clone(), search).await?;
        let listing = Listing::new("matches", MATCHES_SHOWN);
        access.report(found, listing, list_matches, "No matches.").await
    }

    fn timeout(&self) -> Option<Duration> {
        Some(TIMEOUT)
    }
}

/// As a glob either would quietly match nothing.
fn is_negated_or_list(glob: &str) -> bool {
    let mut braces = 0;
    glob.starts_with('!')
        || glob.chars().any(|c| {
            braces += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && braces == 0
        })
}

fn list_matches(listing: &mut Listing, file: &FileMatches, cwd: &Path, secrets: &Secrets) {
    writeln!(listing.text, "{}", shown(&file.path, cwd)).ok();
    for MatchedLine { number, text, lead } in &file.lines {
        let (mark, start) = match *lead {
            0 => ("", 0),
            // A secret is replaced only if it is whole.
            lead => ("[line cut] …", lead - secrets.unfinished(&text[..lead])),
        };
        listing.add(format_args!("  {number}: {mark}{}", cut(&text[start..], LINE_LIMIT, secrets)));
    }
}

/// All the results of a search, and how many of them the model is shown.
struct Listing {
    noun: &'static str,
    most_shown: usize,
    text: String,
    count: usize,
    shown: usize,
    shown_bytes: usize,
}

impl Listing {
    fn new(noun: &'static str, most_shown: usize) -> Self {
        Self { noun, most_shown, text: String::new(), count: 0, shown: 0, shown_bytes: 0 }
    }

    fn add(&mut self, result: std::fmt::Arguments) {
        writeln!(self.text, "{result}").ok();
        self.count += 1;
        if self.count <= self.most_shown && self.text.len() <= BYTES_SHOWN {
            (self.shown, self.shown_bytes) = (self.count, self.text.len());
        }
    }
}

/// Ends a search when its call is dropped.
struct Running<'a>(&'a Fs, u64);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        drop(self.0.cancel_search(self.1));
    }
}

impl Access<'_> {
    fn search(&self, pattern: String, include: Option<String>) -> (Search, Running<'_>) {
        let (id, root, line_bytes) =
            (fastrand::u64(..), self.path.clone(), LINE_LIMIT + CUT_MARGIN);
        (
            Search { id, root, pattern, include, line_bytes, skip_ignored: false },
            Running(self.fs, id),
        )
    }

    async fn report<T: Send + 'static>(
        &self,
        Found { items, overflowed, unreadable }: Found<T>,
        mut listing: Listing,
        list: fn(&mut Listing, &T, &Path, &Secrets),
        nothing: &str,
    ) -> Outcome {
        let (cwd, secrets) = (self.cwd.clone(), self.call.session.secrets().clone());
        let (mut text, Listing { noun, text: whole, count, shown, .. }) = compute(move || {
            items.iter().for_each(|item| list(&mut listing, item, &cwd, &secrets));
            let start = listing.text[..listing.shown_bytes].trim_end_matches('\n').to_owned();
            // Events are redacted as they are appended, but the spill is no event.
            (start, Listing { text: secrets.redact(listing.text), ..listing })
        })
        .await;
        if count == 0 {
            text += nothing;
        } else if shown < count {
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
