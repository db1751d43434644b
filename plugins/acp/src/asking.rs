//! Approvals, questions and the trust of a folder, put to the person at the editor.

use std::sync::{Arc, atomic::Ordering};

use agent_client_protocol::{
    JsonRpcRequest, is_connection_terminated, is_incoming_transport_closed,
    v1::schema::{self as acp, PermissionOptionKind as Kind},
};
use anyhow::Result;
use dsh_actors::{
    BoxFuture, Session, new_id,
    seams::{Configuration, Person, Verdict},
};
use dsh_events::{ApprovalAsked, Question, QuestionAnswer, QuestionAsked};
use dsh_projections::{fenced, printable};
use serde_json::Value;

use crate::{host::Host, thread::Thread};

/// `ALLOW` and `REJECT` are the ids that the original uses.
const ALLOW: &str = "allow-once";
const REJECT: &str = "reject-once";
const FOR_SESSION: &str = "allow-session";
const ALWAYS: &str = "allow-always";
const NEVER: &str = "reject-always";

pub struct AtTheEditor(pub Arc<Host>);

impl Person for AtTheEditor {
    fn serves(&self, session: &Session) -> bool {
        self.0.thread_of(session).is_some()
    }

    fn approve<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a ApprovalAsked,
    ) -> BoxFuture<'a, Option<Verdict>> {
        Box::pin(async move { self.0.thread_of(session)?.approve(session, asked).await })
    }

    fn answer<'a>(
        &'a self,
        session: &'a Session,
        asked: &'a QuestionAsked,
    ) -> BoxFuture<'a, Option<Vec<QuestionAnswer>>> {
        Box::pin(async move {
            let (thread, mut answers) = (self.0.thread_of(session)?, Vec::new());
            let card = thread.card(session, &asked.call_id).await;
            for question in &asked.questions {
                let (selected, custom) = thread.question(card.clone(), question).await?;
                answers.push(QuestionAnswer { id: question.id.clone(), selected, custom });
            }
            Some(answers)
        })
    }
}

fn option(id: impl Into<String>, name: impl Into<String>, kind: Kind) -> acp::PermissionOption {
    acp::PermissionOption::new(id.into(), name, kind)
}

impl Thread {
    /// An editor that has quit has not said no, so the request stays open, to be asked on a resume.
    async fn request<R: JsonRpcRequest>(&self, request: R) -> Option<R::Response> {
        match self.editor.link.send_request(request).block_task().await {
            Err(error)
                if is_incoming_transport_closed(&error) || is_connection_terminated(&error) =>
            {
                std::future::pending().await
            }
            answer => answer.ok(),
        }
    }

    /// The id of the option that was chosen. Dropping the future takes the request back.
    async fn offer(
        &self,
        card: acp::ToolCallUpdate,
        options: Vec<acp::PermissionOption>,
    ) -> Option<String> {
        let request = acp::RequestPermissionRequest::new(self.id.clone(), card, options);
        match self.request(request).await?.outcome {
            acp::RequestPermissionOutcome::Selected(chosen) => Some(chosen.option_id.to_string()),
            // The editor has cancelled the turn, and the call must end as cancelled, not as refused.
            _ => {
                self.cancel();
                std::future::pending().await
            }
        }
    }

    async fn approve(&self, session: &Session, asked: &ApprovalAsked) -> Option<Verdict> {
        let mut card = self.card(session, &asked.call_id).await;
        let ApprovalAsked { tool_name, wanted, subject, cwd, reason, .. } = asked;
        // A title is cut short, and what is allowed must be seen whole.
        let mut facts =
            format!("{tool_name} asks for {wanted}.\n\nIn {}:\n{subject}", cwd.display());
        facts.extend(reason.iter().map(|reason| format!("\n\nIts reason: {reason}")));
        card.fields
            .content
            .get_or_insert_default()
            .insert(0, fenced("", &printable(&facts)).into());

        let mut options = vec![option(ALLOW, format!("Allow {wanted} once"), Kind::AllowOnce)];
        if let Some(rule) = &asked.rule {
            let rule = printable(&rule.to_string()).into_owned();
            options.push(option(
                FOR_SESSION,
                format!("Allow {rule} in this session"),
                Kind::AllowAlways,
            ));
            options.push(option(ALWAYS, format!("Always allow {rule}"), Kind::AllowAlways));
        }
        options.push(option(REJECT, "Refuse", Kind::RejectOnce));
        Some(match self.offer(card, options).await?.as_str() {
            ALLOW => Verdict::Once,
            FOR_SESSION => Verdict::ForSession,
            ALWAYS => Verdict::Always,
            _ => Verdict::No(None),
        })
    }

    /// The labels that were chosen, and what was typed. Buttons work in every editor, but only a
    /// form takes text or several choices, and only a card shows a long text.
    async fn question(
        &self,
        mut card: acp::ToolCallUpdate,
        question: &Question,
    ) -> Option<(Vec<String>, Option<String>)> {
        if self.editor.shows_forms() && question.detail.is_none() {
            return self.form(card.tool_call_id, question).await;
        }
        question.options.first()?;
        let meanings = question
            .options
            .iter()
            .filter_map(|it| Some(format!("- {}: {}\n", it.label, it.description.as_ref()?)));
        let texts = question.detail.clone().into_iter().chain([meanings.collect()]);
        card.fields.content = Some(texts.filter(|it| !it.is_empty()).map(Into::into).collect());
        card.fields.title = Some(question.question.clone());
        let labels = question.options.iter().map(|it| &it.label);
        let buttons =
            (0..).zip(labels.clone()).map(|(n, it)| option(format!("{n}"), it, Kind::AllowOnce));
        let buttons = buttons.chain([option(REJECT, "Skip", Kind::RejectOnce)]).collect();
        let chosen = self.offer(card, buttons).await?.parse().ok();
        Some((chosen.and_then(|n| labels.clone().nth(n)).into_iter().cloned().collect(), None))
    }

    async fn form(
        &self,
        call: acp::ToolCallId,
        question: &Question,
    ) -> Option<(Vec<String>, Option<String>)> {
        let labels: Vec<_> = question.options.iter().map(|option| &option.label).collect();
        let typed = acp::StringPropertySchema::new().title("In your own words".to_owned());
        let mut schema = acp::ElicitationSchema::new().property("typed", typed, false);
        if !labels.is_empty() {
            let choices: Vec<String> = labels.iter().copied().cloned().collect();
            let choice: acp::ElicitationPropertySchema = match question.multi_select {
                true => acp::MultiSelectPropertySchema::new(choices).into(),
                false => acp::StringPropertySchema::new().enum_values(choices).into(),
            };
            schema = schema.property("choice", choice, false);
        }
        let about = acp::ElicitationSessionScope::new(self.id.clone()).tool_call_id(call);
        let form = acp::ElicitationFormMode::new(about, schema);
        let request = acp::CreateElicitationRequest::new(form, &question.question);
        let answer = self.request(request).await?;
        let filled = &serde_json::to_value(answer).ok()?["content"];
        let is_chosen = |label: &&String| match &filled["choice"] {
            Value::Array(chosen) => chosen.iter().any(|it| it == *label),
            chosen => chosen == *label,
        };
        let typed = filled["typed"].as_str().filter(|typed| !typed.trim().is_empty());
        Some((labels.into_iter().filter(is_chosen).cloned().collect(), typed.map(String::from)))
    }

    /// Asks whether the workspace's own configuration may be used, if it has any that is not approved.
    pub async fn settle_trust(&self) -> Result<()> {
        let Some(configuration) = self.host.scope.lookup::<Configuration>() else { return Ok(()) };
        if self.weighed_trust.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let workspace = self.session.read(|state| state.settings.workspace.clone());
        let trust = configuration.trust(workspace).await?;
        if !trust.needs_asking() {
            return Ok(());
        }
        let title = format!("Use the configuration of {}?", trust.folder.display());
        let about = "It can run programs outside the sandbox:";
        let files = format!("{}\n{}", trust.brings.join("\n"), trust.changes);
        let content = vec![format!("{about}\n{}", fenced("", files.trim_end())).into()];
        let card = acp::ToolCall::new(new_id(), title).content(content);
        self.send(acp::SessionUpdate::ToolCall(card.clone()));
        let options = vec![
            option(ALWAYS, "Trust this folder", Kind::AllowAlways),
            option(REJECT, "Not now", Kind::RejectOnce),
            option(NEVER, "Do not trust it", Kind::RejectAlways),
        ];
        let chosen = self.offer(card.clone().into(), options).await;
        let done = card.status(acp::ToolCallStatus::Completed);
        self.send(acp::SessionUpdate::ToolCallUpdate(done.into()));
        match chosen.as_deref() {
            Some(id @ (ALWAYS | NEVER)) => {
                configuration.set_trust(trust.folder, Some(id == ALWAYS)).await
            }
            _ => Ok(()),
        }
    }
}
