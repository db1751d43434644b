//! What the terminal shows for a request, and what a typed line means.

use dsh_actors::{Session, seams::Verdict};
use dsh_events::{ApprovalAsked, Question, QuestionAnswer, Subject};
use dsh_projections::printable;

/// Names the subagent that asks. The text is empty for the user's own session.
pub fn asker(session: &Session) -> String {
    match session.id().split().1 {
        dsh_events::ROOT => String::new(),
        member => {
            let label = session.read(|state| one_line(&state.family.descriptor.label));
            format!("\nFrom subagent {member} ({label}):")
        }
    }
}

pub fn approval(asked: &ApprovalAsked) -> String {
    let mut text = format!("\n{} asks for {}\n", one_line(&asked.tool_name), asked.wanted);
    if let Some(reason) = &asked.reason {
        text += &format!("  The model's reason: {}\n", one_line(reason));
    }
    match &asked.subject {
        Subject::Path(path) => text += &format!("  File: {}\n", exact(&path.to_string_lossy())),
        Subject::Host(host) => text += &format!("  To: {}\n", exact(host)),
        Subject::Command(command) => {
            text += &format!("  In {}:\n", exact(&asked.cwd.to_string_lossy()));
            let lines: Vec<_> = command.trim_end_matches('\n').split('\n').collect();
            text.extend(lines.iter().map(|line| format!("  │ {}\n", exact(line))));
            // Padding could push a command's start off the screen.
            if lines.len() > 5 || command.len() > 400 {
                let (lines, characters) = (lines.len(), command.chars().count());
                text += &format!("  That is {lines} lines and {characters} characters.\n");
            }
        }
    }
    text += "  y  yes, once\n";
    if let Some(rule) = &asked.rule {
        let rule = exact(&rule.to_string());
        text += &format!("  s  for this session: {rule}\n  a  always, in this workspace: {rule}\n");
    }
    text + "  n  no (or type what to do instead)\n"
}

/// Returns `None` for what is more likely a slip than an answer.
pub fn verdict(asked: &ApprovalAsked, line: &str) -> Option<Verdict> {
    match line.to_lowercase().as_str() {
        "y" | "yes" => Some(Verdict::Once),
        "s" | "session" => asked.rule.as_ref().map(|_| Verdict::ForSession),
        "a" | "always" => asked.rule.as_ref().map(|_| Verdict::Always),
        "n" | "no" => Some(Verdict::No(None)),
        slip if slip.len() < 3 => None,
        _ => Some(Verdict::No(Some(line.into()))),
    }
}

pub fn question(question: &Question) -> String {
    let mut text = String::from("\n");
    let parts = [question.header.as_ref(), question.detail.as_ref(), Some(&question.question)];
    for line in parts.into_iter().flatten().flat_map(|part| part.lines()) {
        text += &format!("? {}\n", printable(line));
    }
    for (number, option) in (1..).zip(&question.options) {
        let description = option.description.as_deref().map(|text| format!(": {}", one_line(text)));
        text += &format!(
            "  {number}  {}{}\n",
            one_line(&option.label),
            description.unwrap_or_default()
        );
    }
    text + match (question.options.is_empty(), question.multi_select) {
        (true, _) => "",
        (false, false) => "  Type a number, or your own answer.\n",
        (false, true) => "  Type numbers, such as 1,2, or your own answer.\n",
    }
}

/// Returns `None` for an empty line, and for numbers that are no valid choice.
pub fn answer(question: &Question, line: &str) -> Option<QuestionAnswer> {
    let mut answer = QuestionAnswer { id: question.id.clone(), ..Default::default() };
    let words = line.split([',', ' ']).filter(|word| !word.is_empty());
    match words.map(str::parse).collect::<Result<Vec<usize>, _>>() {
        Ok(numbers) if numbers.is_empty() => return None,
        Ok(mut numbers) if !question.options.is_empty() => {
            numbers.sort_unstable();
            numbers.dedup();
            if numbers.len() > 1 && !question.multi_select {
                return None;
            }
            for number in numbers {
                answer.selected.push(question.options.get(number.checked_sub(1)?)?.label.clone());
            }
        }
        _ => match question.options.iter().find(|option| option.label.eq_ignore_ascii_case(line)) {
            Some(option) => answer.selected.push(option.label.clone()),
            None => answer.custom = Some(line.into()),
        },
    }
    Some(answer)
}

fn one_line(text: &str) -> String {
    printable(&dsh_projections::one_line(text)).to_string()
}

/// Spells out each character that a terminal would hide or act on. None may be dropped: what looks
/// like an escape sequence can hold part of a command.
fn exact(text: &str) -> String {
    let shown = |c: char| match c {
        '\t' | '\\' | '\'' | '"' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(shown).collect()
}
