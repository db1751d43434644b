//! Asking the user, in whichever front end they are.

use dsh_events::{
    ApprovalAsked, Grant, Question, QuestionAnswer, QuestionAsked, QuestionOption, Subject,
    ToolCode,
};
use dsh_projections::{fenced, start_and_end};

use super::Host;
use crate::{
    BoxFuture, Scope, Session, Stopped, seam,
    tool::{Escalation, Invocation, ToolError},
};

const MOST_SHOWN_BYTES: usize = 100_000;

/// Nothing is asked before it is polled, and dropping it takes the question back.
pub type Asking<T> = BoxFuture<'static, Result<T, ToolError>>;

seam! {
    /// Puts a call's requests to the user, and journals them.
    pub Approval: ApprovalProvider = "approval" {
        /// What the call may have beyond its session's permission: `None` if it needs nothing more.
        /// A refusal is an error.
        fn permit(call: Invocation, escalation: Escalation) -> Result<Asking<Option<Grant>>, Stopped>;
        /// An answer to each question, in order. A tool that asks is `Effects::Recoverable`, so
        /// that it asks again after a crash.
        fn ask(call: Invocation, questions: Vec<Question>) -> Result<Asking<Vec<QuestionAnswer>>, Stopped>;
    }
}

/// A question with two answers.
pub struct Proposal {
    pub id: &'static str,
    pub header: &'static str,
    pub question: String,
    /// Markdown to read before answering.
    pub detail: String,
    /// The labels of yes and of no.
    pub choices: [&'static str; 2],
}

impl Approval {
    /// Fails unless `call` may connect to `host`.
    pub async fn reach(
        &self,
        call: &Invocation,
        host: &Host,
        why: Option<String>,
    ) -> Result<(), ToolError> {
        let subject = Subject::Host(host.to_string());
        let escalation =
            Escalation { wanted: Grant::Network, justification: why, subject, folder: None };
        self.permit(call.clone(), escalation).await?.await.map(drop)
    }

    /// Whether the user agrees, and what else they typed. A typed "yes" counts as the first choice.
    pub async fn propose(
        &self,
        call: &Invocation,
        Proposal { id, header, question, detail, choices }: Proposal,
    ) -> Result<(bool, Option<String>), ToolError> {
        let options =
            choices.map(|label| QuestionOption { label: label.into(), description: None });
        let question = Question {
            id: id.into(),
            question,
            header: Some(header.into()),
            detail: Some(detail),
            options: options.into(),
            multi_select: false,
        };
        let answers = self.ask(call.clone(), vec![question]).await?.await?;
        let QuestionAnswer { selected, custom, .. } =
            answers.into_iter().next().unwrap_or_default();
        let mut remark = custom.filter(|text| !text.trim().is_empty());
        let is_yes = |text: &mut String| ["y", "yes"].contains(&&*text.trim().to_lowercase());
        let typed_yes = selected.is_empty() && remark.take_if(is_yes).is_some();
        Ok((typed_yes || selected == [choices[0]], remark))
    }
}

/// Why a guard leaves a call to the user.
pub struct Referral {
    pub id: &'static str,
    pub header: &'static str,
    pub reason: String,
    /// Markdown that is shown above the call's arguments.
    pub detail: String,
}

impl Scope {
    /// Fails unless the user lets the call run. With nobody to ask, the code is `NOBODY_TO_ASK`.
    pub async fn refer(&self, call: &Invocation, referral: Referral) -> Result<(), ToolError> {
        let Referral { id, header, reason, detail } = referral;
        let arguments = format!("{:#}", call.arguments);
        let arguments = fenced("json", &start_and_end(&arguments, MOST_SHOWN_BYTES, " […] "));
        let question = format!("Run this {} call? {reason}", call.name);
        let (detail, choices) = (detail + &arguments, ["Allow", "Deny"]);
        let nobody = || ToolError::new(ToolCode::NOBODY_TO_ASK, "no row provides approvals");
        let approval: Approval = self.lookup().ok_or_else(nobody)?;
        match approval.propose(call, Proposal { id, header, question, detail, choices }).await? {
            (true, _) => Ok(()),
            (false, remark) => {
                let typed = remark.unwrap_or_default();
                let message = format!("The user refused this call. Nothing was run. {typed}");
                Err(ToolError::new(ToolCode::APPROVAL_REJECTED, message.trim_end()))
            }
        }
    }
}

/// An extension point: a front end with a person behind it. The first that serves a session is asked.
pub struct Answerer(pub Box<dyn Person>);

/// Several requests may be open at once. A future is dropped when its call is cancelled, and gives
/// `None` if the person has gone. All text in a request is the model's, so never trust it.
pub trait Person: Send + Sync {
    fn serves(&self, _session: &Session) -> bool {
        true
    }

    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>>;

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>>;
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    Once,
    /// This and `Always` count as `Once` for a request that has no rule.
    ForSession,
    Always,
    /// The user refuses, and may say what the model should do instead.
    No(Option<String>),
}
