//! The patch format that OpenAI's models are trained on, and what a patch does to a file's text.

use dsh_actors::{seams::Secrets, tool::ToolError};
use dsh_projections::glimpse;

use super::{nearest::explain_miss, replace::shared};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

pub struct FilePatch {
    pub path: String,
    pub action: Action,
}

pub enum Action {
    Add(String),
    Delete,
    Update { hunks: Vec<Hunk>, move_to: Option<String> },
}

#[derive(Default)]
pub struct Hunk {
    /// Lines that come before it, outermost first.
    anchors: Vec<String>,
    /// Each line comes with its mark, which is a space, `-` or `+`.
    lines: Vec<(char, String)>,
    ends_file: bool,
}

pub fn parse_patch(input: &str) -> Result<Vec<FilePatch>, ToolError> {
    let refusal =
        |why: &str| ToolError::invalid_arguments(format!("{why}, so nothing was changed"));
    let lines: Vec<_> = input.trim().lines().collect();
    let first = lines.iter().position(|line| line.trim() == BEGIN);
    let last = lines.iter().rposition(|line| line.trim() == END);
    // One line on either side may be a code fence or a here-document's mark.
    let is_whole = |&(first, last): &(usize, usize)| first < last.min(2) && last + 2 >= lines.len();
    let Some((first, last)) = first.zip(last).filter(is_whole) else {
        return Err(refusal(&format!("a patch starts with the line {BEGIN} and ends with {END}")));
    };
    let (mut files, mut blanks) = (Vec::new(), 0);
    for (number, line) in (1..).zip(&lines[..last]).skip(first + 1) {
        // A line with no mark at all is an empty one, unless it only sets sections apart.
        if line.is_empty() {
            blanks += 1;
            continue;
        }
        let blanks = std::mem::take(&mut blanks);
        take_line(&mut files, line, blanks).map_err(|why| {
            refusal(&format!("line {number} of the patch, {:?}, {why}", glimpse(line, 80)))
        })?;
    }
    if files.is_empty() {
        return Err(refusal("the patch names no file"));
    }
    Ok(files)
}

fn take_line(files: &mut Vec<FilePatch>, line: &str, blanks: usize) -> Result<(), &'static str> {
    let named = |verb: &str| Some(line.strip_prefix("*** ")?.strip_prefix(verb)?.trim().to_owned());
    let update = Action::Update { hunks: Vec::new(), move_to: None };
    let sections = [
        ("Add File:", Action::Add(String::new())),
        ("Delete File:", Action::Delete),
        ("Update File:", update),
    ];
    let opened = |(verb, action)| Some(FilePatch { path: named(verb)?, action });
    if let Some(file) = sections.into_iter().find_map(opened) {
        files.push(file);
        return Ok(());
    }
    match files.last_mut().map(|file| &mut file.action) {
        _ if [BEGIN, END].contains(&line.trim_end()) => {}
        Some(Action::Add(content)) => {
            let text = line.strip_prefix('+').ok_or("is in a new file, and must start with +")?;
            content.extend([&"\n".repeat(blanks), text, "\n"]);
        }
        Some(Action::Update { move_to, .. }) if let Some(path) = named("Move to:") => {
            *move_to = Some(path);
        }
        Some(Action::Update { hunks, .. }) => {
            let anchor = line.strip_prefix("@@");
            let goes_on = |it: &mut Hunk| anchor.is_none() || it.lines.is_empty();
            let mut hunk = hunks.pop_if(goes_on).unwrap_or_default();
            match (anchor, line.chars().next()) {
                // A unified diff's line numbers are not needed.
                (Some(anchor), _) if anchor.trim().is_empty() || anchor.starts_with(" -") => {}
                (Some(anchor), _) => hunk.anchors.push(anchor.trim_end_matches('@').trim().into()),
                _ if line.trim_end() == "*** End of File" => hunk.ends_file = true,
                (_, Some(mark @ (' ' | '-' | '+'))) => {
                    hunk.lines.extend(vec![(' ', String::new()); blanks]);
                    hunk.lines.push((mark, line[1..].into()));
                }
                _ => return Err("must start with a space, -, + or @@"),
            }
            hunks.push(hunk);
        }
        _ => {
            return Err(
                "must be *** Add File: PATH, *** Update File: PATH or *** Delete File: PATH",
            );
        }
    }
    Ok(())
}

impl Hunk {
    fn without(&self, mark: char) -> Vec<&str> {
        self.lines.iter().filter(|line| line.0 != mark).map(|line| line.1.as_str()).collect()
    }

    /// The lines at which all that it keeps and removes begins.
    fn fits(&self, lines: &[&str]) -> Vec<usize> {
        let old = self.without('+');
        let fits = |(at, run): &(usize, &[&str])| {
            (!self.ends_file || at + run.len() == lines.len())
                && run.len() == old.len()
                && run.iter().zip(&old).all(|(a, b)| a.trim_end() == b.trim_end())
        };
        lines.windows(old.len().max(1)).enumerate().filter(fits).map(|it| it.0).collect()
    }

    /// The first line that it covers. A hunk goes to the first place that fits after the one before
    /// it. Where neither that one nor an anchor guides it, only one place may fit before the `next`.
    fn place(
        &self,
        lines: &[&str],
        after: Option<usize>,
        next: Option<&Self>,
    ) -> Result<Option<usize>, String> {
        let (old, mut from) = (self.without('+'), after.unwrap_or(0));
        for anchor in &self.anchors {
            let is_it = |at: &usize| lines[*at].trim() == anchor;
            let has_it = |at: &usize| {
                let is_in_word =
                    |text: &str| text.starts_with(|c: char| c.is_alphanumeric() || c == '_');
                let last = anchor.char_indices().next_back().map_or("", |(at, _)| &anchor[at..]);
                lines[*at].split(anchor).skip(1).any(|rest| !is_in_word(last) || !is_in_word(rest))
            };
            let order = || (from..lines.len()).chain((0..from).rev());
            let found = order().find(is_it).or_else(|| order().find(has_it));
            from = found.ok_or_else(|| format!("it has no line {anchor:?}, which follows @@"))?;
        }
        if old.is_empty() {
            let is_anchored = !self.anchors.is_empty() && !self.ends_file;
            return Ok(Some(if is_anchored { from + 1 } else { lines.len() }));
        }
        let mut places = self.fits(lines);
        let is_guided = after.is_some() || !self.anchors.is_empty();
        if let Some(last) = next.filter(|_| !is_guided).and_then(|next| next.fits(lines).pop())
            && places.first().is_some_and(|at| *at < last)
        {
            places.retain(|at| *at < last);
        }
        // Its context may begin above the anchor.
        let reach = if self.anchors.is_empty() { 0 } else { old.len() - 1 };
        let find = |reach| places.iter().find(move |at| is_guided && **at + reach >= from);
        match (find(0).or(find(reach)), &places[..]) {
            (None, [_, ..]) if !self.anchors.is_empty() => {
                Err("a hunk's lines are in the file, but not after its @@ line".into())
            }
            (Some(at), _) | (_, [at]) => Ok(Some(*at)),
            (_, []) => Ok(None),
            (_, [first, second, ..]) => Err(format!(
                "a hunk fits at line {} and at line {}. Give more context, or name the enclosing line after @@",
                first + 1,
                second + 1
            )),
        }
    }
}

/// The text after each hunk. Lines of context stay as the file has them.
pub fn patched(text: &str, hunks: &[Hunk], secrets: &Secrets) -> Result<Vec<String>, String> {
    let mut lines: Vec<_> = text.split_terminator('\n').collect();
    let (mut stages, mut after) = (Vec::new(), None);
    for (number, hunk) in hunks.iter().enumerate() {
        let miss = || explain_miss(text, &hunk.without('+').join("\n"), secrets);
        let start = hunk.place(&lines, after, hunks.get(number + 1))?.ok_or_else(miss)?;
        let (mut end, mut new) = (start, Vec::new());
        for (mark, line) in &hunk.lines {
            match mark {
                '+' => new.push(line.as_str()),
                ' ' => new.push(lines[end]),
                _ => {}
            }
            end += usize::from(*mark != '+');
        }
        after = Some(start + new.len());
        lines.splice(start..end, new);
        let has_last_ending = !lines.is_empty() && (text.is_empty() || text.ends_with('\n'));
        stages.push(lines.join("\n") + if has_last_ending { "\n" } else { "" });
    }
    Ok(stages)
}

/// The lines in which two texts differ, with enough around them that the old ones occur only once.
pub fn differing<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    let head = shared(old.chars(), new.chars());
    let tail = shared(old[head..].chars().rev(), new[head..].chars().rev());
    let mut margin = 0;
    loop {
        let start = old[..head].rmatch_indices('\n').nth(margin).map_or(0, |(at, _)| at + 1);
        let rest = &old[old.len() - tail..];
        let kept = rest.match_indices('\n').nth(margin).map_or(0, |(at, _)| tail - at - 1);
        let part = &old[start..old.len() - kept];
        if old.find(part) == old.rfind(part) {
            return (part, &new[start..new.len() - kept]);
        }
        margin = 2 * margin + 1;
    }
}
