//! The tree of the subagents that are at work, with what each is doing.

use std::collections::BTreeMap;

use dsh_events::{Event, Member, ToolCall};
use dsh_projections::{ToolCard, WorkingSubagent, glimpse};
use ratatui::text::Line;

use crate::text::{Lines, count, line, span, theme::*};

#[derive(Default)]
pub struct Subagents(BTreeMap<Member, Node>);

#[derive(Default)]
struct Node {
    doing: String,
    calls: usize,
    /// Its children's labels, and whether each is at work.
    children: BTreeMap<Member, (String, bool)>,
}

impl Subagents {
    /// Takes in an event of a subagent's own session.
    pub fn hear(&mut self, member: Member, event: &Event) {
        let node = self.0.entry(member).or_default();
        match event {
            Event::LlmRequest(_) => node.doing = "thinking".into(),
            Event::ApprovalAsked(_) | Event::QuestionAsked(_) => {
                node.doing = "waiting for you".into()
            }
            Event::ToolStart(start) => {
                let (name, arguments) = (start.name.clone(), start.arguments.clone());
                let card = ToolCard::new(&ToolCall { name, arguments, ..ToolCall::default() });
                node.doing = glimpse(&format!("{} {}", card.name, card.title), 200);
                node.calls += 1;
            }
            Event::SubagentStarted(it) => {
                drop(node.children.insert(it.member, (it.label.clone(), true)))
            }
            Event::SubagentResumed(it) => node.children.entry(it.member).or_default().1 = true,
            Event::SubagentSettled(it) => node.children.entry(it.member).or_default().1 = false,
            _ => {}
        }
    }

    pub fn lines(&self, top: &[WorkingSubagent], most: usize) -> Lines {
        let top: Vec<_> = top.iter().map(|it| (it.member, it.label.as_str())).collect();
        let mut lines = Vec::new();
        self.branch(&top, "  ", &mut lines);
        if lines.len() > most {
            let hidden = lines.split_off(most.saturating_sub(1)).len();
            lines.push(line(format!("  … {hidden} more"), DIM));
        }
        lines
    }

    fn branch(&self, members: &[(Member, &str)], indent: &str, lines: &mut Lines) {
        for (place, (member, label)) in members.iter().enumerate() {
            let (twig, below) =
                if place + 1 == members.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let node = self.0.get(member);
            let doing = match node {
                Some(node) if node.calls > 0 => {
                    format!(" · {} · {}", count(node.calls, "call"), node.doing)
                }
                Some(node) if !node.doing.is_empty() => format!(" · {}", node.doing),
                _ => " · starting".into(),
            };
            let twig = span(format!("{indent}{twig}"), DIM);
            lines.push(Line::from(vec![
                twig,
                span(format!("{member} "), MODE),
                span(*label, PLAIN),
                span(doing, DIM),
            ]));
            let children = node.iter().flat_map(|node| &node.children).filter(|(_, it)| it.1);
            let children: Vec<_> = children.map(|(member, it)| (*member, it.0.as_str())).collect();
            self.branch(&children, &format!("{indent}{below}"), lines);
        }
    }
}
