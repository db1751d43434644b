//! The `approval-terminal` row: asks on stderr and reads stdin, when both are a terminal.

mod keyboard;
mod wording;

use std::io::{IsTerminal, stderr, stdin};

use dsh_actors::{
    BoxFuture, Context, NoConfig, Plugin, Session,
    seams::{Answerer, Person, Verdict},
};
use dsh_events::{ApprovalAsked, QuestionAnswer, QuestionAsked};
use tokio::sync::Mutex;

use keyboard::Keyboard;

pub fn plugin() -> Plugin {
    Plugin::new("approval-terminal", |_: NoConfig, context: &Context| {
        if stdin().is_terminal() && stderr().is_terminal() {
            context.register(Answerer(Box::new(Terminal::default())));
        }
        Ok(())
    })
}

#[derive(Default)]
struct Terminal {
    /// This is held from a request's first line to its answer, so that no two are on the screen at
    /// once.
    floor: Mutex<()>,
}

/// Shows `request`, then `prompt` until `understand` accepts a line.
async fn converse<T>(
    request: &str,
    prompt: &str,
    understand: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    let keyboard = Keyboard::open()?;
    dsh_actors::stdio::STDERR.flush().await.ok()?;
    keyboard.show(request).ok()?;
    loop {
        if let Some(answer) = understand(keyboard.line_after(prompt).await.ok()?.trim()) {
            return Some(answer);
        }
    }
}

impl Person for Terminal {
    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        Box::pin(async move {
            let _floor = self.floor.lock().await;
            let request = wording::asker(session) + &wording::approval(asked);
            converse(&request, "Allow? ", |line| wording::verdict(asked, line)).await
        })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async move {
            let _floor = self.floor.lock().await;
            let mut answers = Vec::new();
            for question in &asked.questions {
                let understand = |line: &str| wording::answer(question, line);
                let request = wording::asker(session) + &wording::question(question);
                answers.push(converse(&request, "Answer: ", understand).await?);
            }
            Some(answers)
        })
    }
}
