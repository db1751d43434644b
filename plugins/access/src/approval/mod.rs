//! The `approval` row: stands between a call and a wider permission, and puts questions to the user.

mod permit;
mod rule;
mod saved;

use dsh_actors::{
    Context, NoConfig, Plugin, Reply, Scope, Stopped,
    hooks::PreExecute,
    seams::{Approval, ApprovalProvider, Asking, Consultation, Fs, Response, Sandbox},
    tool::{Escalation, Invocation, ToolError},
};
use dsh_events::{Event, Grant, Question, QuestionAnswer, QuestionAsked, ToolCode};

use saved::Saved;

pub fn plugin() -> Plugin {
    Plugin::new("approval", start)
        .provides::<Approval>()
        .injects::<Sandbox>()
        .injects::<Fs>()
        .guards()
}

fn start(_: NoConfig, context: &Context) -> anyhow::Result<()> {
    let approval = context.provide::<Approval>(Box::new(Gate {
        scope: context.scope.clone(),
        sandbox: context.inject()?,
        fs: context.inject()?,
        saved: Saved::in_home(&context.launch.home),
    }))?;
    context.around(PreExecute, move |call, next| {
        let approval = approval.clone();
        async move {
            // The other hooks go first, so that nobody is asked about a call that one of them refuses.
            let mut call = next.run(call).await?;
            if let (Some(escalation), None) = (call.escalation.clone(), call.granted) {
                call.granted = approval.permit(call.clone(), escalation).await?.await?;
            }
            Ok(call)
        }
    });
    Ok(())
}

#[derive(Clone)]
struct Gate {
    scope: Scope,
    sandbox: Sandbox,
    fs: Fs,
    saved: Saved,
}

impl Gate {
    async fn put(
        &self,
        call: Invocation,
        questions: Vec<Question>,
    ) -> Result<Vec<QuestionAnswer>, ToolError> {
        let nobody = || ToolError::new(ToolCode::NOBODY_TO_ASK, "nobody is there to answer");
        if !self.scope.can_consult(&call.session) {
            return Err(nobody());
        }
        let asked = QuestionAsked { call_id: call.call_id, questions };
        call.session.append(Event::QuestionAsked(asked.clone()))?;
        call.session.sync().await?;
        match self.scope.consult(&call.session, Consultation::Questions(asked)).await {
            Some(Response::Answers(answers)) => Ok(answers),
            _ => Err(nobody()),
        }
    }
}

impl ApprovalProvider for Gate {
    fn permit(
        &mut self,
        call: Invocation,
        escalation: Escalation,
    ) -> Reply<Result<Asking<Option<Grant>>, Stopped>> {
        let gate = self.clone();
        Reply::Now(Ok(Box::pin(async move { gate.scope.run(gate.weigh(call, escalation)).await? })))
    }

    fn ask(
        &mut self,
        call: Invocation,
        questions: Vec<Question>,
    ) -> Reply<Result<Asking<Vec<QuestionAnswer>>, Stopped>> {
        let gate = self.clone();
        Reply::Now(Ok(Box::pin(async move { gate.scope.run(gate.put(call, questions)).await? })))
    }
}
