//! The row `subagents`: the seam's actor.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Context, Plugin, Reply, Session, Stopped,
    seams::{Agents, Assignment, Descendant, Journal, Llm, Subagents, SubagentsProvider},
    tool::ToolError,
};
use dsh_events::{Member, Message, Seq, SubagentSettled, SubagentStatus};

use crate::{
    confine,
    nursery::{Config, Nursery, Roots, child_of, is_running, settled_at},
    recovery,
};

pub fn plugin() -> Plugin {
    let roots = Roots::default();
    Plugin::new(crate::PLUGIN, move |config, cx| start(config, cx, roots.clone()))
        .provides::<Subagents>()
        .injects::<Journal>()
        .injects::<Agents>()
        .injects::<Llm>()
}

fn start(config: Config, cx: &Context, roots: Roots) -> Result<()> {
    let nursery = Arc::new(Nursery {
        config,
        scope: cx.scope.clone(),
        journal: cx.inject()?,
        agents: cx.inject()?,
        llm: cx.inject()?,
        roots,
        unrecorded: Default::default(),
        broods: Default::default(),
        driven: Default::default(),
    });
    confine::hook(&nursery);
    recovery::hook(&nursery);
    cx.provide::<Subagents>(Box::new(Provider(nursery))).map(drop)
}

struct Provider(Arc<Nursery>);

impl Provider {
    fn stopped(&self) -> ToolError {
        Stopped(self.0.scope.name().clone()).into()
    }

    fn is_below(&self, ancestor: &Session, member: Member) -> bool {
        let parent =
            self.0.driven(&ancestor.id().relative(member)).map(|it| it.parent.id().clone());
        parent.is_some_and(|id| id == *ancestor.id() || self.is_below(ancestor, id.split().1))
    }

    fn gather(&self, session: &Session, into: &mut Vec<Descendant>) {
        for (member, child) in session.read(|state| state.family.children.clone()) {
            let driven = self.0.driven(&session.id().relative(member));
            into.push(Descendant {
                member,
                parent: session.id().split().1,
                label: child.label,
                status: child.status,
                queued: driven.as_ref().is_some_and(|driven| driven.slot.is_queued()),
            });
            if let Some(child) = driven.and_then(|driven| driven.session.lock().clone()) {
                self.gather(&child, into);
            }
        }
    }
}

impl SubagentsProvider for Provider {
    fn start(&mut self, parent: Session, task: Assignment) -> Reply<Result<Member, ToolError>> {
        let nursery = self.0.clone();
        Reply::later(async move { nursery.start(&parent, task).await })
    }

    fn wait(
        &mut self,
        parent: Session,
        child: Member,
    ) -> Reply<Result<(Seq, SubagentSettled), ToolError>> {
        if !is_running(&parent, child) {
            return Reply::later(async move {
                let seq = child_of(&parent, child)?.since;
                Ok((seq, settled_at(&parent, seq).await?))
            });
        }
        self.0.driven(parent.id()).inspect(|own| own.slot.release());
        let (mut settled, stopped) =
            (self.0.drive(&parent, child).settled.subscribe(), self.stopped());
        Reply::later(async move {
            settled.changed().await.ok().and_then(|()| settled.borrow().clone()).ok_or(stopped)
        })
    }

    fn send(
        &mut self,
        parent: Session,
        child: Member,
        message: Message,
    ) -> Reply<Result<(), ToolError>> {
        if let Err(unknown) = child_of(&parent, child) {
            return Reply::Now(Err(unknown));
        }
        let (said, stopped) = (self.0.drive(&parent, child).say(message), self.stopped());
        Reply::later(async move { said.await.unwrap_or(Err(stopped)) })
    }

    fn stop(&mut self, ancestor: Session, member: Member) -> Reply<Result<bool, ToolError>> {
        let driven = self.0.driven(&ancestor.id().relative(member));
        let Some(driven) = driven.filter(|_| self.is_below(&ancestor, member)) else {
            return Reply::Now(child_of(&ancestor, member).map(|_| false));
        };
        let was_running = is_running(&driven.parent, member);
        let halted = driven.halt(SubagentStatus::Stopped);
        Reply::later(async move {
            halted.await;
            Ok(was_running)
        })
    }

    fn list(&mut self, parent: Session) -> Reply<Result<Vec<Descendant>, ToolError>> {
        let mut descendants = Vec::new();
        self.gather(&parent, &mut descendants);
        Reply::Now(Ok(descendants))
    }
}
