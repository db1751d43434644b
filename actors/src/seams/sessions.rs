//! The owners of sessions, and the orders that they take from any front end or process.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use dsh_events::*;
use dsh_projections::TurnOutcome;
use serde::{Deserialize, Serialize};

use super::{Delivery, Verdict};
use crate::{BoxFuture, Session, SessionOptions, Stopped, seam};

seam! {
    /// Keeps an owner for each root that a front end has open. An owner takes orders, from this
    /// process or another, and keeps its session's turn going through restarts and reloads.
    pub Sessions: SessionsProvider = "sessions" {
        /// Orders take effect in the order in which they are given, and are durable when they return.
        fn order(root: Session, order: Order) -> Result<Receipt, anyhow::Error>;
        /// Lets other processes see and answer a request, for as long as the result lives.
        fn post(root: Session, request: OpenConsultation) -> Result<Posted, anyhow::Error>;
        /// The roots that have an owner.
        fn owned() -> Result<Vec<Session>, Stopped>;
    }
}

/// An order can be given twice with the same ids, so a front end may repeat what it was unsure of.
#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// Makes sure that the session has an owner, and does nothing else.
    Own,
    /// What a person typed: a slash command, or else as [`Self::Send`].
    Submit(Message, Delivery),
    /// Sends a message. In a turn that nothing is working on, it is read before anything that the
    /// turn was owed.
    Send(Message, Delivery),
    /// Sets the agent to whatever the session is owed.
    Resume,
    /// Ends the open turn, whether or not anything is working on it.
    Stop,
    Change(Change),
    Answer {
        request: String,
        response: Response,
    },
    /// Waits for the work to end. If `since` is where the session was when that work began, no
    /// earlier turn's outcome is given.
    Wait {
        until: Until,
        since: Option<(Step, Phase)>,
    },
    /// This process is ending, so a front end that is attached is to go on with the work.
    HandOver,
}

/// What holds from the next step on. It wakes no agent.
#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    Options(Box<SessionOptions>),
    Planning(bool),
    Title(String),
    Name(dsh_events::SessionName),
    Directory(PathBuf),
    /// The model is given this note along with the next message.
    Note(Message),
    /// Takes a message out of the inbox, if it is still there.
    Withdraw(MessageId),
    /// Moves a queued message into the open turn, if there is one that it can join.
    Promote(MessageId),
    /// Gives a session that has had none a workflow to run.
    Workflow(WorkflowStart),
    Omit(Omission),
    Score(Scored),
    Curve(Curve),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Until {
    /// The agent has nothing to do.
    Idle,
    /// Neither the agent nor any subagent has anything to do.
    Rested,
    /// Nobody has anything to do, and no schedule or other work may yet wake the agent.
    Quiet,
}

#[derive(Serialize, Deserialize)]
pub enum Receipt {
    Done,
    Command(CommandDone),
    Ended(Option<TurnOutcome>),
    /// Whether there was any work to stop.
    Stopped(bool),
    /// Whether any front end is attached.
    HandedOver(bool),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenConsultation {
    /// The id is new at each asking, so that an answer never reaches another request than it was meant for.
    pub id: String,
    /// The root or one of its subagents.
    pub session: SessionId,
    pub request: Consultation,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Consultation {
    Approval(Box<ApprovalAsked>),
    Questions(QuestionAsked),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Response {
    Verdict(Verdict),
    Answers(Vec<QuestionAnswer>),
}

pub struct Posted {
    /// `None` if the owner stopped first.
    pub response: BoxFuture<'static, Option<Response>>,
    /// Resolves once no front end of another process is attached.
    pub unattended: BoxFuture<'static, ()>,
}

impl Consultation {
    pub fn call_id(&self) -> &CallId {
        match self {
            Self::Approval(asked) => &asked.call_id,
            Self::Questions(asked) => &asked.call_id,
        }
    }

    /// Fails unless the response fits.
    pub fn check(&self, response: &Response) -> Result<()> {
        let (questions, answers) = match (self, response) {
            (Self::Approval(_), Response::Verdict(_)) => return Ok(()),
            (Self::Questions(asked), Response::Answers(answers)) => (&asked.questions, answers),
            _ => bail!("an approval takes a verdict, and a question an answer"),
        };
        ensure!(
            questions.iter().map(|it| &it.id).eq(answers.iter().map(|it| &it.id)),
            "give one answer to each question, in their order"
        );
        for (question, QuestionAnswer { id, selected, .. }) in questions.iter().zip(answers) {
            ensure!(question.multi_select || selected.len() <= 1, "question {id} takes one choice");
            for label in selected {
                let is_offered = question.options.iter().any(|option| option.label == *label);
                ensure!(is_offered, "question {id} has no option {label:?}");
            }
        }
        Ok(())
    }
}
