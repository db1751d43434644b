//! The lines of each kind of item.

use dsh_events::{
    Decision, FailureCode, GOAL_ROUND, SCHEDULE_FIRING, SubagentStatus, Todo, TodoStatus,
    TurnEndReason,
};
use dsh_projections::*;
use ratatui::text::Line;

use super::card;
use crate::text::{Lines, Pen, count, fit, line, marked, span, theme::*};

/// An item that is folded away has no lines.
pub fn lines(body: &ItemBody, pen: &mut Pen) -> Lines {
    let (width, unfolded) = (pen.width, pen.unfolded);
    let note = |mark: &str, mark_style, text: &str, style| {
        marked(span(mark, mark_style), text, style, width)
    };
    match body {
        ItemBody::User { text, images, .. } => {
            let mut lines = note("› ", CHOSEN, text.trim_end(), BOLD);
            if lines.len() > 20 && !unfolded {
                elide(&mut lines, 12, 4);
            }
            let image =
                |it: &dsh_events::Attachment| format!("  [image, {}×{}]", it.width, it.height);
            lines.extend(images.iter().map(|it| line(image(it), DIM)));
            lines
        }
        ItemBody::Text(speech) => pen.markdown(&speech.text).into_iter().skip(1).collect(),
        ItemBody::Reasoning(speech) if unfolded => note("∴ ", DIM, speech.text.trim(), THOUGHT),
        ItemBody::Reasoning(speech) if speech.text.trim().is_empty() => Vec::new(),
        ItemBody::Reasoning(speech) => {
            let shown = pen.thinking_label.as_ref().unwrap_or(&speech.text);
            let whole = line(format!("∴ {}", glimpse(shown, width)), THOUGHT);
            let mut folded = fit(&whole, width.saturating_sub(9));
            let hides = folded != whole || pen.thinking_label.is_some();
            folded.spans.extend(hides.then(|| span(" (ctrl+o)", DIM)));
            vec![folded]
        }
        ItemBody::Tool(card) => match (card.kind, card.status) {
            (ToolKind::Think | ToolKind::Delegate, ToolStatus::Completed) if !unfolded => {
                Vec::new()
            }
            _ => [card::heading(card, pen), card::outcome(card, pen)].concat(),
        },
        ItemBody::Approval { decision: Some(decision), asked, .. } => {
            let is_standing =
                matches!(decision, Decision::AllowedForSession | Decision::AllowedAlways);
            let text = match asked.rule.as_ref().filter(|_| is_standing) {
                Some(rule) => format!("{decision}: {}, for {rule}", asked.wanted),
                None => format!("{decision}: {}", asked.wanted),
            };
            match decision {
                Decision::Cancelled => Vec::new(),
                _ if decision.allows() => note("✓ ", GOOD, &text, DIM),
                _ => note("✗ ", BAD, &text, DIM),
            }
        }
        ItemBody::Approval { .. } | ItemBody::Question { .. } => Vec::new(),
        // The status line shows plan mode already.
        ItemBody::Notice { label, .. } if label == "plan mode" => Vec::new(),
        ItemBody::Notice { level, label, text } => {
            let parts =
                [label.as_str(), text].into_iter().filter(|it| !["", "notice"].contains(it));
            let text = parts.collect::<Vec<_>>().join(": ");
            match level {
                NoticeLevel::Info => note("· ", DIM, &text, DIM),
                NoticeLevel::Warning => note("! ", CAUTION, &text, PLAIN),
                NoticeLevel::Error => note("✗ ", BAD, &text, BAD),
            }
        }
        ItemBody::Command { name, args } => {
            note("› ", CHOSEN, format!("/{name} {args}").trim(), BOLD)
        }
        ItemBody::CommandResult { text, failed } => {
            let mut lines = note("  ", DIM, text, if *failed { BAD } else { PLAIN });
            // A longer result would push the conversation out of a terminal's scrollback.
            if lines.len() > 220 && !unfolded {
                elide(&mut lines, 100, 100);
            }
            lines
        }
        ItemBody::Compaction {
            summary,
            tokens_before: Some(before),
            tokens_after: Some(after),
        } if before != after => {
            let text = format!("Compacted from about {before} tokens to {after}");
            note("· ", DIM, &if unfolded { format!("{text}\n{summary}") } else { text }, DIM)
        }
        ItemBody::Compaction { .. } => Vec::new(),
        ItemBody::Retry { number, delay_ms, reason } => {
            let wait = duration((*delay_ms).try_into().unwrap_or(i64::MAX));
            note("! ", CAUTION, &format!("{reason} (retry {number} in {wait})"), PLAIN)
        }
        ItemBody::Context { source, text } if unfolded => {
            note("· ", DIM, &format!("{source}\n{text}"), DIM)
        }
        ItemBody::Context { source, text }
            if [GOAL_ROUND, SCHEDULE_FIRING].contains(&source.as_str()) =>
        {
            vec![line(format!("› {source}: {}", glimpse(text, width)), DIM)]
        }
        ItemBody::Context { .. } => Vec::new(),
        ItemBody::Todos { todos } => checklist(todos, width),
        ItemBody::Subagent { member, label, status, text, .. } => {
            let (mark, verb) = match status {
                SubagentStatus::Running => (span("◇ ", MODE), "started".into()),
                SubagentStatus::Failed => (span("✗ ", BAD), status.to_string()),
                _ => (span("◆ ", MODE), status.to_string()),
            };
            let name = span(format!("subagent {member} "), BOLD);
            let mut lines = vec![Line::from(vec![
                mark,
                name,
                span(label, PLAIN),
                span(format!(" {verb}"), DIM),
            ])];
            let text =
                if unfolded { text.clone() } else { glimpse(text, 2 * width.saturating_sub(12)) };
            lines.extend(note("  └ ", DIM, &text, DIM));
            lines
        }
        ItemBody::Changes { turn, files, more } => {
            let least = if *more { "at least " } else { "" };
            let heading = span(format!("Changed {least}{}", count(files.len(), "file")), BOLD);
            let advice = span(format!(" · /diff {turn} · /undo"), DIM);
            let heading = Line::from(vec![span("± ", ACCENT), heading, advice]);
            [vec![heading], card::files(files, "  ", 8, pen)].concat()
        }
        ItemBody::TurnEnd { reason, duration_ms, spend, .. } => match reason {
            TurnEndReason::Completed => {
                let spend = spend.as_ref().filter(|it| it.usage.prompt_tokens() > 0);
                let figures =
                    duration_ms.map(duration).into_iter().chain(spend.map(tokens_and_cost));
                note("─ ", DIM, &figures.collect::<Vec<_>>().join(" · "), DIM)
            }
            TurnEndReason::Aborted => note("■ ", CAUTION, "Interrupted", PLAIN),
            TurnEndReason::MaxTokens => {
                note("! ", CAUTION, "The answer reached the output limit", PLAIN)
            }
            TurnEndReason::Blocked { reason } => note("✗ ", BAD, reason, BAD),
            TurnEndReason::Error { error } if error.code == FailureCode::Auth => {
                note("✗ ", BAD, &format!("{}\n/login takes another key.", error.message), BAD)
            }
            TurnEndReason::Error { error } => note("✗ ", BAD, &error.message, BAD),
        },
    }
}

fn elide(lines: &mut Lines, first: usize, last: usize) {
    let hidden = first..lines.len() - last;
    let note = line(format!("  {}", card::more_lines(hidden.len())), DIM);
    lines.splice(hidden, [note]);
}

fn checklist(todos: &[Todo], width: usize) -> Lines {
    let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
    let counts = span(format!("{done} of {} done", todos.len()), DIM);
    let mut lines = vec![Line::from(vec![span("● ", GOOD), span("todos ", BOLD), counts])];
    for todo in todos {
        let (mark, style) = match todo.status {
            TodoStatus::Pending => ("  [ ] ", PLAIN),
            TodoStatus::InProgress => ("  [>] ", CHOSEN),
            TodoStatus::Completed => ("  [x] ", DIM),
        };
        lines.extend(marked(span(mark, style), &todo.content, style, width));
    }
    lines
}
