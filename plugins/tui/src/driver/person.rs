//! Puts the agent's approvals and questions to the user.
//!
//! What is asked about is printed whole in the scrollback, however long; only the choices are live.

use dsh_actors::{
    BoxFuture, Session,
    seams::{Person, Verdict},
};
use dsh_events::{ApprovalAsked, Question, QuestionAnswer, QuestionAsked, ROOT, Subject};
use dsh_projections::{ToolCard, glimpse, spelled_out};

use super::Driver;
use crate::{
    dialog::{Answer, Choice, Dialog},
    text::{Lines, count, diff, line, marked, span, theme::*, wrap},
};

impl Person for Driver {
    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        Box::pin(async move {
            let _floor = self.floor.lock().await;
            let call = session.read(|state| state.position.call(&asked.call_id).cloned());
            let card = call.map(|open| ToolCard::new(&open.call));
            let (request, asker, folder) =
                (asked.clone(), asker(session), self.shown_folder(&asked.cwd));
            let mut preamble = Some(move |width| approval(&request, &asker, &folder, card, width));
            loop {
                // The standing answers have digits, as no message begins with those by chance.
                let mut options = vec![(Choice::keyed('y', "Yes, once"), Some(Verdict::Once))];
                if let Some(rule) =
                    asked.rule.as_ref().map(|rule| format!("({})", spelled_out(&rule.to_string())))
                {
                    options.push((
                        Choice::new("Yes, for this session", &rule),
                        Some(Verdict::ForSession),
                    ));
                    options.push((
                        Choice::new("Yes, always in this workspace", rule),
                        Some(Verdict::Always),
                    ));
                }
                options.push((Choice::keyed('n', "No"), Some(Verdict::No(None))));
                options.push((Choice::keyed('e', "No, and explain what to do instead"), None));
                let (choices, mut verdicts): (Vec<_>, Vec<_>) = options.into_iter().unzip();
                let mut dialog = Dialog::menu(format!("Allow {}?", asked.wanted), choices);
                if let Some(preamble) = preamble.take() {
                    dialog = dialog.after(|pen| preamble(pen.width));
                }
                let place = *self.put(dialog).await.chosen.first()?;
                if let Some(verdict) = verdicts.swap_remove(place) {
                    return Some(verdict);
                }
                if let Some(instead) =
                    self.ui.read(Dialog::field("What should it do instead?", false)).await
                {
                    return Some(Verdict::No(Some(instead)));
                }
            }
        })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async move {
            let (_floor, mut answers) = (self.floor.lock().await, Vec::new());
            for question in &asked.questions {
                let answer = self.question(question, asker(session)).await;
                let said: Vec<_> = answer.selected.iter().chain(&answer.custom).cloned().collect();
                let (question, said) = (question.question.clone(), said.join(", "));
                self.ui.with(move |app| {
                    app.transcript.print_lines(|pen| {
                        let asked = marked(span("? ", CAUTION), &question, PLAIN, pen.width);
                        [asked, marked(span("  └ ", DIM), &said, ACCENT, pen.width)].concat()
                    })
                });
                answers.push(answer);
            }
            Some(answers)
        })
    }
}

impl Driver {
    /// Backing out interrupts the turn, and that drops this future.
    async fn put(&self, dialog: Dialog) -> Answer {
        match self.ui.ask(dialog.unasked()).await {
            Some(answer) => answer,
            None => {
                self.spawn(Self::interrupt);
                std::future::pending().await
            }
        }
    }

    async fn question(&self, question: &Question, asker: String) -> QuestionAnswer {
        let Question { id, header, detail, options, .. } = question;
        // A title has little room, so a long question is printed as well.
        let is_long = question.question.len() > 160 || question.question.contains('\n');
        let text = detail.iter().chain(is_long.then_some(&question.question)).cloned();
        let mut text = Some(text.collect::<Vec<_>>().join("\n\n"));
        let header = header.as_ref().map(|header| format!("{header}: ")).unwrap_or_default();
        let title = format!("{asker}{header}{}", glimpse(&question.question, 200));
        loop {
            let mut choices: Vec<_> = (options.iter())
                .map(|it| Choice::new(&it.label, it.description.clone().unwrap_or_default()))
                .collect();
            choices.push(Choice::new("Something else", "type it"));
            let mut dialog = match question.multi_select {
                _ if options.is_empty() => Dialog::field(&title, false),
                true => Dialog::checklist(&title, choices),
                false => Dialog::menu(&title, choices),
            };
            if let Some(text) = text.take() {
                dialog = dialog.after(move |pen| pen.markdown(&text).into_iter().skip(1).collect());
            }
            let Answer { chosen, typed } = self.put(dialog).await;
            let selected =
                chosen.iter().filter_map(|at| Some(options.get(*at)?.label.clone())).collect();
            let custom = match chosen.contains(&options.len()) {
                false => Some(typed).filter(|typed| !typed.is_empty()),
                true => match self.ui.read(Dialog::field(&title, false)).await {
                    None => continue,
                    typed => typed,
                },
            };
            return QuestionAnswer { id: id.clone(), selected, custom };
        }
    }
}

/// Names the subagent that asks. It is empty for the user's own session.
fn asker(session: &Session) -> String {
    let (member, label) =
        (session.id().split().1, session.read(|it| glimpse(&it.family.descriptor.label, 40)));
    if member == ROOT { String::new() } else { format!("Subagent {member} ({label}): ") }
}

fn approval(
    asked: &ApprovalAsked,
    asker: &str,
    folder: &str,
    card: Option<ToolCard>,
    width: usize,
) -> Lines {
    let heading = format!("{asker}{} asks for {}", asked.tool_name, asked.wanted);
    let mut lines = marked(span("? ", CAUTION), &heading, BOLD, width);
    let note = |text: String| marked(span("  ", DIM), &text, DIM, width);
    lines.extend(
        asked.reason.iter().flat_map(|it| note(format!("Its reason: {}", glimpse(it, 400)))),
    );
    let (subject, bar) = (spelled_out(&asked.subject.to_string()), [span("  │ ", DIM)]);
    if let Subject::Command(_) = asked.subject {
        lines.extend(note(format!("In {}", spelled_out(folder))));
    }
    let start = lines.len();
    lines.extend(subject.lines().flat_map(|text| wrap(&line(text, PLAIN), &bar, &bar, width)));
    if let Some(card) = card
        && let Some(hunks) = card.proposed_diff()
    {
        lines.extend(diff(&spelled_out(&hunks), width));
        // The diff alone would understate what a replace-all or a write does.
        if card.arguments["replace_all"] == true {
            lines.extend(note("Wherever that text is in the file".into()));
        } else if card.name == "write" {
            lines.extend(note("This is the whole file; anything in it now is replaced".into()));
        }
    }
    // A subject that is padded with blank lines could push its own start off the screen.
    if let rows @ 8.. = lines.len() - start {
        let warning = format!("That is {}; scroll up to read all of it.", count(rows, "row"));
        lines.extend(marked(span("  ! ", CAUTION), &warning, PLAIN, width));
    }
    lines
}
