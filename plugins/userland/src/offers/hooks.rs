//! The points that a plugin can hook, and how a script's handler stands in a waterfall.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use dsh_actors::{BoxFuture, Next, Session, Waterfall, hooks::*, tool::Invocation};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{agent_loop, guard, models, serials::SERIALS};
use crate::{
    instance::Instance,
    link::{Thrown, parse},
    visit::Visit,
};

pub type Add = fn(&Arc<Instance>, u32);

const WATERFALLS: [(&str, Add); 9] = [
    (AgentLoop::NAME, agent_loop::add),
    (PreStep::NAME, around::<PreStep>),
    (AgentRequest::NAME, around::<AgentRequest>),
    (LlmStream::NAME, models::add_hook),
    (RequestError::NAME, around::<RequestError>),
    (PreExecute::NAME, guard::add),
    (Execute::NAME, around::<Execute>),
    (PostExecute::NAME, around::<PostExecute>),
    (Summarise::NAME, around::<Summarise>),
];

pub fn find(point: &str, instance: &Instance) -> Result<Add> {
    let among = |points: &[(&str, Add)]| points.iter().find(|it| it.0 == point).map(|it| it.1);
    if let Some(add) = among(&WATERFALLS) {
        return instance.require_conversation(&format!("a hook on {point}")).map(|()| add);
    }
    among(&SERIALS).with_context(|| {
        let names: Vec<_> = WATERFALLS.iter().chain(&SERIALS).map(|it| it.0).collect();
        format!("there is no point {point:?} to hook; there are {}", names.join(", "))
    })
}

/// Says whose error it is. The harness's own errors keep their types, which the loop goes by.
pub fn blame(error: anyhow::Error, instance: &Instance, point: &str) -> anyhow::Error {
    match error.is::<Thrown>() {
        true => error.context(format!("the plugin {} failed in {point}", instance.name())),
        false => error,
    }
}

/// How a waterfall's input and output look to a script.
pub trait Bridge: Waterfall {
    const POINT: Self;
    /// What a handler may return. Anything else is an error, so a guard with a typo lets nothing by.
    type Verdict: DeserializeOwned + Send;

    fn session(input: &Self::Input) -> &Session;

    /// The call that the hook is about.
    fn call(_input: &Self::Input) -> Option<&Invocation> {
        None
    }

    /// What tells two runs of the hook in one step apart.
    fn occasion(input: &Self::Input) -> Value {
        json!(Self::call(input).map(|call| (&call.call_id, &call.arguments)))
    }

    fn show(input: &Self::Input) -> Value;

    fn show_output(output: &Self::Output) -> Value;

    /// Applies what a handler passes to `next`.
    fn amend(_input: &mut Self::Input, _changes: Value) -> Result<()> {
        bail!("next() takes nothing in {}", Self::NAME)
    }

    /// The output that the verdict amounts to by itself, if it does.
    fn decide(_verdict: &Self::Verdict, _: &Session) -> Option<Result<Self::Output>> {
        None
    }

    /// As `decide`, for a handler that has not called `next`.
    fn decide_alone(verdict: &Self::Verdict, session: &Session) -> Option<Result<Self::Output>> {
        Self::decide(verdict, session)
    }

    /// Applies a verdict that did not decide to the output of the rest.
    fn adjust(output: Self::Output, _verdict: Self::Verdict, _: &Session) -> Self::Output {
        output
    }
}

fn around<P: Bridge>(instance: &Arc<Instance>, handler: u32) {
    let own = instance.clone();
    instance.scope.around(P::POINT, move |input, next| {
        let instance = own.clone();
        async move { wrap::<P>(&instance, handler, input, next, &amended::<P>).await }
    });
}

/// Runs the rest of a waterfall, with what the handler passed to `next`.
type GoOn<'a, P> = dyn Fn(
        <P as Waterfall>::Input,
        Value,
        Next<P>,
    ) -> BoxFuture<'static, Result<<P as Waterfall>::Output>>
    + Send
    + Sync
    + 'a;

fn amended<P: Bridge>(
    mut input: P::Input,
    changes: Value,
    next: Next<P>,
) -> BoxFuture<'static, Result<P::Output>> {
    async move {
        P::amend(&mut input, changes)?;
        next.run(input).await
    }
    .boxed()
}

/// A handler that neither decides nor calls `next` has it called for it.
pub async fn wrap<P: Bridge>(
    instance: &Arc<Instance>,
    handler: u32,
    input: P::Input,
    next: Next<P>,
    go_on: &GoOn<'_, P>,
) -> Result<P::Output> {
    let session = P::session(&input).clone();
    if !instance.serves(session.id()) {
        return next.run(input).await;
    }
    let (mut visit, shown) = (Visit::new(instance, Some(&session)), P::show(&input));
    visit.call = P::call(&input).cloned();
    visit.shapes_request = P::NAME == AgentRequest::NAME;
    visit.occasion = Some(json!([handler, P::occasion(&input)]));
    let (rest, outcome) = (Mutex::new(Some((input, next))), Mutex::new(None));
    let said = {
        let (rest, outcome) = (&rest, &outcome);
        let extra = move |name: &str, changes: &Value| {
            (name == "next").then(|| run_rest::<P>(rest, outcome, changes.clone(), go_on).boxed())
        };
        visit.run_with(handler, shown, &extra).await
    };
    let (said, outcome) = match (said, outcome.into_inner()) {
        (Err(_), Some(Err(inner))) => return Err(inner),
        (said, outcome) => (said.map_err(|error| blame(error, instance, P::NAME))?, outcome),
    };
    let is_unchanged = matches!(&outcome, Some(Ok(output)) if P::show_output(output) == said);
    let verdict: Option<P::Verdict> = if is_unchanged {
        None
    } else {
        let what = || format!("the plugin {} gave a wrong answer in {}", instance.name(), P::NAME);
        parse(said).with_context(what)?
    };
    let is_alone = outcome.is_none();
    if let Some(decided) = verdict.as_ref().and_then(|verdict| match is_alone {
        true => P::decide_alone(verdict, &session),
        false => P::decide(verdict, &session),
    }) {
        return decided;
    }
    let output = match (outcome, rest.into_inner()) {
        (Some(outcome), _) => outcome?,
        (None, Some((input, next))) => next.run(input).await?,
        (None, None) => bail!("the plugin {} lost the rest of {}", instance.name(), P::NAME),
    };
    Ok(verdict.into_iter().fold(output, |output, verdict| P::adjust(output, verdict, &session)))
}

type Rest<P> = Mutex<Option<(<P as Waterfall>::Input, Next<P>)>>;

async fn run_rest<P: Bridge>(
    rest: &Rest<P>,
    outcome: &Mutex<Option<Result<P::Output>>>,
    changes: Value,
    go_on: &GoOn<'_, P>,
) -> Result<Value> {
    let (input, next) = rest.lock().take().context("next() can be called only once")?;
    let output = match changes {
        Value::Null => next.run(input).await,
        changes => go_on(input, changes, next).await,
    };
    let shown = output.as_ref().map(P::show_output).map_err(|error| anyhow::anyhow!("{error:#}"));
    *outcome.lock() = Some(output);
    shown
}
