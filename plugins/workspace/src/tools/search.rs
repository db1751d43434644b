//! The `glob` and `grep` tools.

use std::{fmt::Write, path::Path, time::Duration};

use dsh_actors::{
    seams::{FileMatches, Fs, MatchedLine, Search, Secrets},
    tool::{Invocation, Outcome, Tool, ToolError},
};
use dsh_events::Effects;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Files,
    access::{Access, shown},
    listing::{List, Listing},
};
use crate::text::{CUT_MARGIN, LINE_LIMIT, cut};

const PATHS_SHOWN: usize = 100;
const MATCHES_SHOWN: usize = 250;
/// This is longer than the provider's own limit, and is for a provider that is stuck.
const TIMEOUT: Duration = Duration::from_secs(40);

pub struct Glob(pub Files);

/// Find files by glob, newest first. A pattern with no / matches at any depth.
#[derive(Deserialize, JsonSchema)]
pub struct GlobArgs {
    /// Such as src/**/*.{js,ts}
    pattern: String,
    /// Folder to search
    path: Option<String>,
    /// Also git-ignored files
    ignored: Option<bool>,
}

impl Tool for Glob {
    type Args = GlobArgs;
    const NAME: &str = "glob";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: GlobArgs, call: &Invocation) -> Outcome {
        let access = self.0.access(call, &args.path.unwrap_or_default()).await?;
        let (mut search, _running) = access.search(args.pattern, args.ignored);
        let mut found = access.fs.glob(access.policy.clone(), search.clone()).await?;
        let mut listing = Listing::new("files", PATHS_SHOWN);
        // Whoever asks for what only ignored files match, such as a build's output, means those.
        if found.items.is_empty() && search.skip_ignored {
            search.skip_ignored = false;
            found = access.fs.glob(access.policy.clone(), search).await?;
            listing.text += "(Only git-ignored files match.)\n";
        }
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

/// Find lines by ripgrep regex. Skips binary files.
#[derive(Deserialize, JsonSchema)]
pub struct GrepArgs {
    pattern: String,
    /// File or folder to search
    path: Option<String>,
    /// One glob, such as *.{js,ts}
    include: Option<String>,
    /// Or a language, such as py
    r#type: Option<String>,
    output_mode: Option<OutputMode>,
    /// Lines around each match
    context: Option<usize>,
    before: Option<usize>,
    after: Option<usize>,
    ignore_case: Option<bool>,
    /// A match may span lines
    multiline: Option<bool>,
    /// Also git-ignored files
    ignored: Option<bool>,
    /// Most results
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}

impl Tool for Grep {
    type Args = GrepArgs;
    const NAME: &str = "grep";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: GrepArgs, call: &Invocation) -> Outcome {
        if args.include.as_deref().is_some_and(is_negated_or_list) {
            return Err(ToolError::invalid_arguments(
                "include takes one glob, and no '!'. For several kinds of file use braces: *.{js,ts}",
            ));
        }
        let include = match (args.include, args.r#type) {
            (Some(_), Some(_)) => {
                return Err(ToolError::invalid_arguments("give include or type, and not both"));
            }
            (None, Some(language)) => Some(glob_of(&language)?),
            (include, None) => include,
        };
        let access = self.0.access(call, &args.path.unwrap_or_default()).await?;
        let case = if args.ignore_case == Some(true) { "(?i)" } else { "" };
        let (search, _running) = access.search(format!("{case}{}", args.pattern), args.ignored);
        let mode = args.output_mode.unwrap_or(OutputMode::Content);
        let lines = |own: Option<usize>| match mode {
            OutputMode::Content => own.filter(|lines| *lines > 0).or(args.context).unwrap_or(0),
            _ => 0,
        };
        let search = Search {
            context: (lines(args.before), lines(args.after)),
            multiline: args.multiline == Some(true),
            first_only: mode == OutputMode::FilesWithMatches,
            include,
            ..search
        };
        let found = access.fs.grep(access.policy.clone(), search).await?;
        let (noun, list): (_, List<FileMatches>) = match mode {
            OutputMode::Content => ("matches", list_matches),
            OutputMode::FilesWithMatches => ("files", |listing, file, cwd, _| {
                listing.add(format_args!("{}", shown(&file.path, cwd)));
            }),
            OutputMode::Count => ("files", |listing, file, cwd, _| {
                listing.add(format_args!("{}: {}", shown(&file.path, cwd), file.lines.len()));
            }),
        };
        let most =
            args.limit.filter(|most| (1..MATCHES_SHOWN).contains(most)).unwrap_or(MATCHES_SHOWN);
        access.report(found, Listing::new(noun, most), list, "No matches.").await
    }

    fn timeout(&self) -> Option<Duration> {
        Some(TIMEOUT)
    }
}

/// The files of one of ripgrep's types.
fn glob_of(language: &str) -> Result<String, ToolError> {
    let types = ignore::types::TypesBuilder::new().add_defaults().definitions();
    let known = types.iter().find(|it| it.name().eq_ignore_ascii_case(language));
    known.map(|it| format!("{{{}}}", it.globs().join(","))).ok_or_else(|| {
        ToolError::invalid_arguments(format!(
            "ripgrep has no type {language:?}. Give a glob as include"
        ))
    })
}

/// Either of these would quietly match nothing if it were taken as a glob.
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
    for MatchedLine { number, text, lead, is_context } in &file.lines {
        let (mark, start) = match *lead {
            0 => ("", 0),
            // A secret is replaced only if it is whole.
            lead => ("[line cut] …", lead - secrets.unfinished(&text[..lead])),
        };
        let text = cut(&text[start..], LINE_LIMIT, secrets);
        match is_context {
            true => listing.add_context(format_args!("  {number}- {mark}{text}")),
            false => listing.add(format_args!("  {number}: {mark}{text}")),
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
    fn search(&self, pattern: String, ignored: Option<bool>) -> (Search, Running<'_>) {
        let (id, root, line_bytes) =
            (fastrand::u64(..), self.path.clone(), LINE_LIMIT + CUT_MARGIN);
        let skip_ignored = ignored != Some(true);
        (
            Search { id, root, pattern, line_bytes, skip_ignored, ..Search::default() },
            Running(self.fs, id),
        )
    }
}
