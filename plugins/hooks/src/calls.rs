//! The events around a tool call.
//!
//! The row comes before every guard, so that they all judge a call as it has been rewritten.

use std::sync::Arc;

use anyhow::{Result, bail};
use dsh_actors::{
    hooks::{PostExecute, PreExecute},
    seams::Referral,
    tool::{Invocation, Outcome, ToolError},
};
use dsh_events::{Block, CallId, Message, Role, SessionId, Source, ToolCode};
use serde_json::{Value, json};

use crate::{
    dialect::{Dialect, View},
    engine::{Engine, halt, halted, pass_on},
    file::{Hook, Point},
};

pub fn hook(engine: &Arc<Engine>) {
    let (before, after) = (engine.clone(), engine.clone());
    engine.scope.around(PreExecute, move |call, next| {
        let engine = before.clone();
        async move {
            let (call, doubts) = engine.before(call).await?;
            // Nobody is asked about a call that a guard refuses.
            let undecided = Undecided::note(&engine, &call);
            let call = next.run(call).await?;
            drop(undecided);
            if !doubts.is_empty() {
                engine.ask(&call, &doubts.join("; ")).await?;
            }
            Ok(call)
        }
    });
    engine.scope.around(PostExecute, move |(call, outcome): (Invocation, Outcome), next| {
        let engine = after.clone();
        async move {
            let outcome = next.run((call.clone(), outcome)).await?;
            engine.after(&call, outcome).await
        }
    });
}

/// Keeps a call where `PermissionRequest` hooks find it, until it is dropped.
struct Undecided<'a>(&'a Engine, (SessionId, CallId));

impl<'a> Undecided<'a> {
    fn note(engine: &'a Engine, call: &Invocation) -> Self {
        let key = (call.session.id().clone(), call.call_id.clone());
        engine.undecided.lock().insert(key.clone(), call.clone());
        Self(engine, key)
    }
}

impl Drop for Undecided<'_> {
    fn drop(&mut self) {
        self.0.undecided.lock().remove(&self.1);
    }
}

/// How this hook sees the call, if it is for it. One that matches only our name for the tool was
/// written for dsh, and gets our arguments.
pub fn view<'a>(hook: &Hook, call: &'a Invocation) -> Option<View<'a>> {
    let cwd = call.session.read(|state| state.settings.cwd.clone());
    let foreign = View::foreign(hook.file.dialect, &call.name, &call.arguments, &cwd);
    let view = match foreign.names.iter().any(|name| hook.matcher.matches(name)) {
        true => foreign,
        false => {
            hook.matcher.matches(&call.name).then(|| View::native(&call.name, &call.arguments))?
        }
    };
    hook.condition.as_ref().is_none_or(|it| it.holds(&view.names, &view.input)).then_some(view)
}

pub fn fields(view: &View, call: &Invocation) -> Value {
    json!({
        "tool_name": view.names[0],
        "tool_input": view.input,
        "tool_use_id": call.call_id,
        "dsh_tool_name": call.name,
    })
}

fn denial(why: &str) -> ToolError {
    ToolError::new("HOOK_DENIED", format!("a hook of the user's refused this call: {why}"))
}

impl Engine {
    /// The call as it is to run, and the hooks' reasons to ask the user first.
    async fn before(&self, mut call: Invocation) -> Result<(Invocation, Vec<String>)> {
        let (session, point) = (call.session.clone(), Point::PreToolUse);
        if let Some(why) = halted(&session) {
            bail!(ToolError::new("HOOK_DENIED", why));
        }
        let (book, mut round) = (self.book(&session).await?, self.round(&session));
        let (given, mut doubts) =
            (call.arguments.clone(), self.judge_by_rules(&book, &call).await?);
        for hook in book.at(point) {
            let Some(view) = view(hook, &call) else { continue };
            let reply = round.run(hook, fields(&view, &call)).await?;
            pass_on(&session, point, reply.context.as_ref())?;
            reply.halt.as_ref().map(|why| halt(&session, why)).transpose()?;
            if let Some(why) = reply.block.or(reply.halt) {
                bail!(denial(&why));
            }
            doubts.extend(reply.ask);
            if let Some(updated) = reply.updated_input {
                let unfit = |why: String| denial(&format!("it rewrote the call, but {why}"));
                let arguments = view.rewrite(&call.arguments, &updated);
                let arguments = arguments.map_err(|why| unfit(why.to_string()))?;
                call = self.tools.amend(call, arguments).await.map_err(|why| unfit(why.message))?;
            }
        }
        if call.arguments != given {
            doubts.extend(self.judge_by_rules(&book, &call).await?);
        }
        Ok((call, doubts))
    }

    async fn ask(&self, call: &Invocation, why: &str) -> Result<(), ToolError> {
        let (reason, detail) = (format!("A guard asks: {why}"), String::new());
        match self.scope.refer(call, Referral { id: "hook", header: "Hook", reason, detail }).await
        {
            Err(error) if error.code == ToolCode::NOBODY_TO_ASK => {
                let why = format!("it needs the user's approval, and nobody is there: {why}");
                call.session.notify(format!("refused a {} call, as {why}", call.name)).ok();
                Err(denial(&why))
            }
            answer => answer,
        }
    }

    async fn after(&self, call: &Invocation, mut outcome: Outcome) -> Result<Outcome> {
        let session = &call.session;
        let point = if outcome.is_ok() { Point::PostToolUse } else { Point::PostToolUseFailure };
        let (book, mut round) = (self.book(session).await?, self.round(session));
        for hook in book.at(point) {
            let Some(view) = view(hook, call) else { continue };
            let (mut fields, secrets) = (fields(&view, call), session.secrets());
            match &outcome {
                Ok(output) => {
                    let text =
                        Message::new(Role::Tool, Source::Tool, output.content.clone()).text();
                    fields["tool_response"] =
                        view.response(hook.file.dialect, secrets.redact(text));
                }
                Err(error) => fields["error"] = secrets.redact(error.to_string()).into(),
            }
            let reply = round.run(hook, fields).await?;
            if let (Some(text), Ok(output)) = (reply.updated_output, &mut outcome) {
                output.content = vec![Block::text(text)];
            }
            match (&reply.block, &mut outcome, hook.file.dialect) {
                (Some(why), Ok(output), Dialect::Codex) => {
                    let text = format!("The call ran, and a hook withheld its result: {why}");
                    output.content = vec![Block::text(text)];
                }
                (why, ..) => pass_on(session, point, why.as_ref())?,
            }
            pass_on(session, point, reply.context.as_ref())?;
            reply.halt.map(|why| halt(session, &why)).transpose()?;
        }
        Ok(outcome)
    }
}
