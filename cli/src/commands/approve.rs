//! `dsh approve`: shows what a tree waits for, and answers it.

use std::{
    io::{IsTerminal, Write, stdin, stdout},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Line, block_on,
    seams::{Consultation, OpenConsultation, Order, Response, Verdict},
};
use dsh_events::{Question, QuestionAnswer, ROOT, SessionId, Subject};
use dsh_projections::{SessionStatus, ToolCard, count, printable, spelled_out};

use super::{
    ask::confirm,
    detach::{self, DETACHED},
    live::{AT_WORK, choose_session, names_a_session},
};
use crate::{
    args::Misuse,
    shell::{PATCH, Shell},
    warn,
};

/// How long a run that was just started may take to ask again.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Approve {
    /// The session [default: this folder's newest that is waiting]
    session: Option<String>,
    /// Allow the oldest request once; for a question, take its first choice
    #[arg(long, short, group = "verdict")]
    yes: bool,
    /// Refuse it, and say what the agent should do instead
    #[arg(long, value_name = "ADVICE", num_args = 0..=1, default_missing_value = "", group = "verdict")]
    no: Option<String>,
    /// Answer a question, by a choice's label or number, or in your own words; repeat it for each question
    #[arg(long, value_name = "TEXT", group = "verdict")]
    answer: Vec<String>,
}

impl Approve {
    pub fn run(mut self, shell: &Shell) -> Result<u8> {
        if let (None, Some(advice)) = (&self.session, &self.no) {
            let usage =
                format!("{advice} is a session; name it first, as in: dsh approve {advice} --no");
            ensure!(!names_a_session(shell, advice), Misuse(usage));
        }
        let named =
            choose_session(shell, self.session.as_deref(), &[&[SessionStatus::Waiting], AT_WORK])?;
        let (id, reader) = (named.id(), named.read()?.relative(ROOT)?);
        let tree = shell.store().tree(reader.id())?;
        let root = dsh_journal::load(&tree, &reader)?;
        let mut open = dsh_journal::waiting(&tree, &reader, &root);
        open.retain(|(asker, _)| id.is_root() || asker == id);
        let has_verdict = self.yes || self.no.is_some() || !self.answer.is_empty();
        let Some((session, request)) = open.first() else {
            ensure!(!has_verdict, "session {id} waits for nothing");
            warn(&format!("session {id} waits for nothing"));
            return Ok(0);
        };
        let asker = match session.split().1 {
            ROOT => root,
            member => dsh_journal::load(&tree, &reader.relative(member)?)?,
        };
        let card = asker.position.call(request.call_id()).map(|open| ToolCard::new(&open.call));
        write!(stdout(), "{}", printable(&describe(session, request, card)))?;
        if open.len() > 1 {
            warn(&format!("after this one it waits for {}", count(open.len() - 1, "more request")));
        }
        if !has_verdict {
            self.yes =
                stdin().is_terminal() && matches!(request, Consultation::Approval(_)) && confirm()?;
            if !self.yes {
                warn(&format!(
                    "it goes on waiting; answer with \"dsh approve {id} --yes\" or \"--no ADVICE\""
                ));
                return Ok(0);
            }
        }
        let response = self.response_to(request)?;
        request.check(&response)?;
        block_on(deliver(shell, session, request, response))??;
        Ok(0)
    }

    fn response_to(self, request: &Consultation) -> Result<Response> {
        let advice = self.no.clone().filter(|text| !text.trim().is_empty());
        let Consultation::Questions(asked) = request else {
            ensure!(self.answer.is_empty(), Misuse("an approval takes --yes or --no".into()));
            return Ok(Response::Verdict(if self.yes {
                Verdict::Once
            } else {
                Verdict::No(advice)
            }));
        };
        let given = self.answer.len();
        let usage = format!(
            "give --answer once for each of the {}",
            count(asked.questions.len(), "question")
        );
        ensure!(given == 0 || given == asked.questions.len(), Misuse(usage));
        let answer = |(place, Question { id, options, .. }): (usize, &Question)| {
            let text = match self.answer.get(place) {
                Some(text) => text.clone(),
                None if self.yes => options.first().map_or("yes".into(), |it| it.label.clone()),
                None => advice.clone().unwrap_or("no".into()),
            };
            // A refusal is never taken for a choice that it happens to spell.
            let numbered = || options.get(text.parse::<usize>().ok()?.checked_sub(1)?);
            let chosen = options.iter().find(|it| it.label == text).or_else(numbered);
            let chosen = chosen.filter(|_| self.no.is_none());
            let selected = Vec::from_iter(chosen.map(|it| it.label.clone()));
            QuestionAnswer { id: id.clone(), custom: chosen.is_none().then_some(text), selected }
        };
        Ok(Response::Answers(asked.questions.iter().enumerate().map(answer).collect()))
    }
}

fn describe(session: &SessionId, request: &Consultation, card: Option<ToolCard>) -> String {
    let indented = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let mut text = String::new();
    match request {
        Consultation::Approval(asked) => {
            text += &format!("Session {session}: {} asks for {}\n", asked.tool_name, asked.wanted);
            text.extend(asked.reason.iter().map(|why| indented(&format!("Its reason: {why}"))));
            if let Subject::Command(_) = asked.subject {
                text += &indented(&format!("In {}", asked.cwd.display()));
            }
            text += &indented(&spelled_out(&asked.subject.to_string()));
            text.extend(
                card.and_then(|it| it.proposed_diff()).map(|it| indented(&spelled_out(&it))),
            );
        }
        Consultation::Questions(asked) => {
            for Question { question, detail, options, .. } in &asked.questions {
                text += &format!("Session {session} asks: {question}\n");
                text.extend(detail.iter().map(|it| indented(it)));
                text.extend(
                    options.iter().zip(1..).map(|(it, n)| indented(&format!("{n}. {}", it.label))),
                );
            }
        }
    }
    text
}

/// Only the very request that was shown gets the response. A run that was cut off is started, and asks it again.
async fn deliver(
    shell: &Shell,
    session: &SessionId,
    shown: &Consultation,
    response: Response,
) -> Result<()> {
    let (root, began) = (session.split().0, Instant::now());
    let line = match Line::to(&shell.launch.home, &root).await {
        // Its holder may have opened it after a crash, and not gone on with it.
        Some(line) => match line.requests().await?.is_empty() {
            true => line.order(Order::Resume).await.map(|_| line)?,
            false => line,
        },
        None => {
            let store = shell.store();
            ensure!(
                store.bucket().is_none() || store.tree(&root)?.holder() != dsh_store::Holder::Live,
                "session {root} has a holder in another home; answer it there, or stop that and try again"
            );
            let mut resume = shell.again("resume")?;
            if let Some(kept) = shell.flags_left_out(&root)? {
                // A patch can start programs outside the sandbox, and the agent may have written to it.
                for patch in kept.flags.iter().filter_map(|it| it.strip_prefix(PATCH)) {
                    ensure!(
                        kept.is_unchanged(patch.as_ref()),
                        "the patch {patch} of session {root} has changed or gone, so the run still waits; read it, and answer again with {}",
                        kept.flags.join(" ")
                    );
                }
                resume.args(kept.flags);
            }
            resume.args([DETACHED, "--", root.as_str()]).stdin(Stdio::null());
            ensure!(
                detach::start(&mut resume)?.is_ok(),
                "session {root} could not go on, so it still waits"
            );
            warn(&format!("session {root} had been cut off, and goes on in the background"));
            Line::to(&shell.launch.home, &root)
                .await
                .context("it has ended without asking again")?
        }
    };
    let is_shown = |open: &&OpenConsultation| match (&open.request, shown) {
        _ if open.session != *session => false,
        (Consultation::Approval(a), Consultation::Approval(b)) => {
            (&a.call_id, &a.subject, a.wanted, &a.cwd) == (&b.call_id, &b.subject, b.wanted, &b.cwd)
        }
        (now, shown) => now == shown,
    };
    while began.elapsed() < PATIENCE {
        let open = line.requests().await?;
        if let Some(open) = open.iter().find(is_shown) {
            let answered = line.order(Order::Answer { request: open.id.clone(), response }).await;
            return answered.map(drop);
        } else if open
            .iter()
            .any(|it| it.session == *session && it.request.call_id() != shown.call_id())
        {
            break;
        } else if open.iter().any(|it| it.session == *session) {
            bail!(
                "it now asks for something else, as when its folder has moved, so nothing was answered; run \"dsh approve {root}\" again"
            );
        }
        tokio::time::sleep(POLL).await;
    }
    bail!("that request is no longer open: it was answered elsewhere, or taken back")
}
