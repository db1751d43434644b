//! Has the guarded paths looked at around each call, wherever commands run, and tells what was found.
//!
//! A shell or terminal that stays open runs many commands under one start, so starts are not enough.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dsh_actors::hooks::{
    PostExecute, PreExecute, PreStep, SessionClose, SubagentStop, TurnStopping,
};
use dsh_actors::remote::Service;
use dsh_actors::seams::Sandbox;
use dsh_actors::tool::Invocation;
use dsh_actors::{Scope, Session};
use dsh_events::{Block, Effects, Grant, SandboxMode, SessionId};
use dsh_projections::words_in;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};

use crate::gate::Callers;
use crate::helper::dismiss_spare;
use crate::policy::Config;
use crate::relayed::answer_wishes;
use crate::subprocess::Enclosures;

const MOST_PATHS: usize = 64;
/// How long a session that leaves waits for its sandbox to end.
const ENDING: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub session: SessionId,
    pub workspace: PathBuf,
    pub occasion: Occasion,
    /// Only a read-only session hears of the read-only sandbox, because dsh also runs git there for
    /// itself.
    pub is_read_only: bool,
    /// The words in the call that has just ended which may be paths in the home.
    pub paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Occasion {
    BeforeCall,
    /// `approved` if the user gave it full access.
    AfterCall {
        approved: bool,
    },
    AfterRead,
    TurnEnd,
    /// The session, or its whole tree, is done with the sandbox.
    Left,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// What the sandbox cannot enforce on that system.
    pub warnings: Vec<String>,
    pub set_aside: Vec<String>,
}

impl Service for Review {
    const NAME: &str = "sandbox/review";
    /// A review is not repeated after the link has dropped, because all that the last worker ran
    /// has ended with it.
    const REPEATABLE: bool = false;
    type Answer = Findings;
}

pub fn hook(scope: &Scope) {
    let callers = Arc::new(Callers::default());
    scope.register(callers.clone());
    let (own, known) = (scope.clone(), callers.clone());
    let leave = move |session: Session| {
        let (scope, has_called) = (own.clone(), known.forget(session.id()));
        let (done, waiting) = tokio::sync::oneshot::channel::<()>();
        if has_called {
            own.spawn(async move {
                review(&scope, &session, Occasion::Left, Vec::new()).await;
                drop(done);
            });
        }
        // A copy is deleted next, so its sandbox must have ended. Another machine may be out of reach.
        let patience = if own.remote().is_some() { Duration::ZERO } else { ENDING };
        async move {
            tokio::time::timeout(patience, waiting).await.ok();
            Ok(())
        }
    };
    scope.on(SessionClose, leave.clone());
    scope.on(SubagentStop, leave);
    let (own, known) = (scope.clone(), callers.clone());
    scope.around(PreStep, move |step, next| {
        // A subagent finds its parent's sandbox running, or has a copy that it may never run a command in.
        let id = step.session.id();
        if id.is_root() && !known.knows(id) {
            let work = prepare(own.clone(), known.clone(), step.session.clone());
            own.use_the_wait(&step.session, work.map(drop));
        }
        // Such a run may never need a sandbox, so it keeps no process for one.
        if step.session.read(|it| it.settings.permission.mode == Some(SandboxMode::ReadOnly)) {
            dismiss_spare();
        }
        next.run(step)
    });
    let (own, known) = (scope.clone(), callers.clone());
    let listening = Arc::new(tokio::sync::Mutex::new(()));
    scope.around(PreExecute, move |call, next| {
        let (scope, callers, listening) = (own.clone(), known.clone(), listening.clone());
        async move {
            let call = next.run(call).await?;
            callers.note(&call);
            if call.effects != Effects::ReadOnly {
                review(&scope, &call.session, Occasion::BeforeCall, Vec::new()).await;
                if let (Some(remote), Ok(alone)) = (scope.remote(), listening.try_lock_owned()) {
                    scope.spawn(answer_wishes(scope.clone(), remote).map(|()| drop(alone)));
                }
            }
            Ok(call)
        }
    });
    let own = scope.clone();
    scope.around(PostExecute, move |(call, mut outcome), next| {
        let (scope, callers) = (own.clone(), callers.clone());
        async move {
            let approved = call.granted == Some(Grant::DangerFullAccess);
            let occasion = match call.effects {
                Effects::ReadOnly => Occasion::AfterRead,
                _ => Occasion::AfterCall { approved },
            };
            callers.admit(call.session.id());
            let notices = review(&scope, &call.session, occasion, paths_in(&call)).await;
            for notice in notices.into_iter().chain(callers.take_refusals(call.session.id())) {
                let line = format!("\n[sandbox: {notice}]");
                match &mut outcome {
                    Ok(output) => output.content.push(Block::text(line)),
                    Err(error) => error.message.push_str(&line),
                }
            }
            next.run((call, outcome)).await
        }
    });
    let own = scope.clone();
    scope.on(TurnStopping, move |session| {
        let scope = own.clone();
        async move {
            review(&scope, &session, Occasion::TurnEnd, Vec::new()).await;
            Ok(())
        }
    });
}

fn paths_in(call: &Invocation) -> Vec<String> {
    let workspace = call.session.read(|it| it.settings.workspace.clone());
    let [command, file, path] =
        ["command", "file_path", "path"].map(|name| call.arguments[name].as_str());
    let words = words_in(command.unwrap_or_default());
    let is_outside = |word: &&str| {
        word.starts_with(['~', '$', '/'])
            && word.contains('/')
            && !Path::new(word).starts_with(&workspace)
    };
    words.chain(file).chain(path).filter(is_outside).take(MOST_PATHS).map(String::from).collect()
}

async fn prepare(scope: Scope, callers: Arc<Callers>, session: Session) -> Option<()> {
    let enclosures = Arc::clone(scope.registered::<Arc<Enclosures>>().first()?);
    // The session is noted before any wait, so that it cannot leave unnoticed.
    callers.admit(session.id());
    enclosures.add_user(session.id().clone(), &session.read(|it| it.settings.workspace.clone()));
    let policy = scope.lookup::<Sandbox>()?.policy(session.clone(), None).await.ok()?;
    enclosures.prepare(session.id(), &policy).await;
    Some(())
}

/// Tells the user what was found, and returns what was set aside in the session's workspace.
async fn review(
    scope: &Scope,
    session: &Session,
    occasion: Occasion,
    paths: Vec<String>,
) -> Vec<String> {
    let mode = |config: &Config| config.permission(session, None, SandboxMode::WorkspaceWrite).0;
    let review = Review {
        is_read_only: scope
            .registered::<Arc<Config>>()
            .iter()
            .any(|it| mode(it) == SandboxMode::ReadOnly),
        session: session.id().clone(),
        workspace: session.read(|it| it.settings.workspace.clone()),
        occasion,
        paths,
    };
    let here = scope.registered::<Arc<Enclosures>>().first().map(|it| Arc::clone(it));
    let Findings { warnings, set_aside } = match (here, scope.remote()) {
        (Some(enclosures), _) => enclosures.review(review).await,
        // A read is not worth a trip: what there is to tell is told after the next other call.
        (None, Some(remote)) if occasion != Occasion::AfterRead => {
            remote.ask(&review).await.unwrap_or_default()
        }
        (None, _) => Findings::default(),
    };
    let notices = set_aside.iter().map(|notice| format!("Sandbox: {notice}."));
    for text in warnings.into_iter().chain(notices) {
        // A journal that has failed stops the loop by itself.
        session.notify(text).ok();
    }
    set_aside
}
