//! The row `command-changes`: `/review`, `/revert` and `/reapply`.

use anyhow::{Context as _, Result, bail, ensure};
use dsh_actors::{
    NoConfig, Plugin, Scope, Session, new_id,
    seams::{Assignment, CommandCall, CommandOutput, SlashCommand, Storage, Subagents},
};
use dsh_events::{Message, Phase, Queue, SubagentStatus};
use dsh_projections::{USER_DEEDS, fenced, start_and_end};

use crate::library::{Provider, Selection, SessionWork};

/// How much of a diff the reviewer is handed. It reads the other files itself.
const REVIEWED_BYTES: usize = 60_000;
const TOLD_HUNK_BYTES: usize = 4000;
const SELECTION: &str = "[turn:N] [hunk:ID] PATH";

const BRIEF: &str = "You are reviewing a change to the code in this workspace, and cannot alter any \
    file. Read the code around the change and its callers before you judge it. Look for what would \
    go wrong: wrong results, cases that are not handled, lost data, security holes, and tests that \
    are missing or prove nothing. Leave matters of taste alone.\n\
    Answer with a numbered list, the gravest first. Give each finding its file and line, what \
    happens and when, and how to mend it. If you find nothing, say so in one sentence.";
const UNCOMMITTED: &str = "The change is what is not committed yet, which git status and git diff \
    HEAD show. If there is nothing, it is this branch against the one that it came from.";

pub fn plugin() -> Plugin {
    Plugin::new("command-changes", |_: NoConfig, cx| {
        let own = Commands { library: Provider::new(cx)?, scope: cx.scope.clone() };
        cx.fallback_commands(move || {
            let (reviewing, summary) =
                (own.clone(), "Have a read-only subagent go over the changes");
            let review = move |call| reviewing.clone().review(call);
            let revert = |name, summary, puts_back| {
                let own = own.clone();
                SlashCommand::new(name, SELECTION, summary, move |call| {
                    own.clone().revert(call, puts_back)
                })
            };
            vec![
                SlashCommand::new("review", "[turn:N] [FOCUS]", summary, review),
                revert("revert", "Take the agent's change out of one file", false),
                revert("reapply", "Put a reverted change back", true),
            ]
        });
        Ok(())
    })
    .uses::<Storage>()
}

#[derive(Clone)]
struct Commands {
    library: Provider,
    scope: Scope,
}

impl Commands {
    async fn on_work<T: Send + 'static>(
        &self,
        session: &Session,
        turn: Option<u32>,
        act: impl FnOnce(SessionWork) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = move |home: crate::Home, tree| act(home.work(&tree, &tree.read()?, turn)?);
        self.library.on_tree(session.id().clone(), work).await
    }

    async fn revert(
        self,
        CommandCall { session, args }: CommandCall,
        puts_back: bool,
    ) -> Result<CommandOutput> {
        let selection = Selection::parse(&args)?;
        ensure!(!selection.rest.is_empty(), "name a file, or choose one in /diff");
        // A change made during a call would be taken for the agent's, and could race with it.
        let is_at_rest =
            session.read(|it| it.position.phase() == Phase::Idle && it.family.running.is_empty());
        ensure!(is_at_rest, "the agent's turn is not over; wait for it, or interrupt it first");
        let turn = selection.turn.map(|turn| format!(" in turn {turn}")).unwrap_or_default();
        let (path, hunk) = self
            .on_work(&session, selection.turn, move |it| it.revert(&selection, puts_back))
            .await?;
        let (did, text) =
            if puts_back { ("put back", "Put back") } else { ("reverted", "Reverted") };
        let what = if hunk.is_some() { "one hunk of the change" } else { "the change" };
        let mut note = format!("The user has {did} {what} that you made{turn} to {path}.");
        note.extend(hunk.map(|it| {
            format!("\n{}", fenced("diff", &start_and_end(&it, TOLD_HUNK_BYTES, "\n…\n")))
        }));
        session.enqueue(Queue::NextStep, Message::plugin(USER_DEEDS, note))?;
        Ok(CommandOutput::text(format!("{text} {what} to {path}.")))
    }

    async fn review(self, CommandCall { session, args }: CommandCall) -> Result<CommandOutput> {
        let subagents =
            self.scope.lookup::<Subagents>().context("this profile has no subagents")?;
        let Selection { turn, rest: focus, .. } = Selection::parse(&args)?;
        let mut prompt = format!("{BRIEF}\n\n");
        if !focus.is_empty() {
            prompt += &format!("The user asks of this review: {focus}\n\n");
        }
        prompt += &match (self.on_work(&session, turn, under_review).await?, turn) {
            (diff, _) if !diff.is_empty() => format!("The change:\n{diff}"),
            (_, Some(turn)) => bail!("turn {turn} changed no file"),
            (_, None) => UNCOMMITTED.into(),
        };
        let (key, label) = (format!("review-{}", new_id()), "review".into());
        let task = Assignment { key, label, prompt, read_only: true, ..Assignment::default() };
        let child = subagents.start(session.clone(), task).await?;
        let (_, end) = subagents.wait(session.clone(), child).await?;
        match end.status {
            SubagentStatus::Completed => {}
            SubagentStatus::Failed => bail!("the review failed: {}", end.text),
            _ => bail!("the review was interrupted"),
        }
        let note =
            format!("The user had a reviewer go over the changes, who reported:\n{}", end.text);
        session.enqueue(Queue::NextStep, Message::plugin(USER_DEEDS, note))?;
        Ok(CommandOutput::text(end.text))
    }
}

/// Every file is named, and those that fit come with their hunks.
fn under_review(work: SessionWork) -> Result<String> {
    let mut text = String::new();
    for file in work.readable() {
        let (name, hunks) = file?;
        if text.len() > 2 * REVIEWED_BYTES {
            return Ok(text + "\nMore files were changed than can be named here.");
        }
        text += &match text.len() + hunks.len() <= REVIEWED_BYTES {
            true => format!("\n{name}\n{}\n", fenced("diff", &hunks)),
            false => format!("\n{name}: its diff does not fit here, so read the file.\n"),
        };
    }
    Ok(text)
}
