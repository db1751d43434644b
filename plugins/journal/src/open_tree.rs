//! A tree that this process writes: its writer thread, and those of its sessions that are in memory.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use anyhow::Result;
use dashmap::DashMap;
use dsh_actors::{Scope, Session, seams::Secrets};
use dsh_events::{Branch, Event, Member, ROOT, SessionStart};
use dsh_projections::SessionState;
use dsh_store::{Claim, Link, Tree, Writer};
use tokio::sync::{OnceCell, oneshot};

use crate::{
    checkpoint::Schedule,
    log::{MemberLog, Outbox},
    read::load_with_schedule,
    writer,
};

pub struct OpenTree {
    pub root: Session,
    tree: Tree,
    outbox: Arc<Outbox>,
    last_member: AtomicU32,
    children: DashMap<Member, Arc<OnceCell<Session>>>,
}

/// What a tree held when it was claimed. The default is a new tree.
#[derive(Default)]
pub struct Stored {
    writer: Option<Writer>,
    root: (SessionState, Schedule),
    last_member: Member,
}

impl Stored {
    pub fn load(claim: &Claim) -> Result<Self> {
        let writer = claim.open_journal()?;
        Ok(Self {
            root: load_with_schedule(claim, &writer)?,
            last_member: writer.last_member()?,
            writer: Some(writer),
        })
    }
}

impl OpenTree {
    /// The tree stays open until `scope` unwinds.
    pub fn start(
        claim: Claim,
        stored: Stored,
        secrets: Secrets,
        scope: &Scope,
    ) -> Result<Arc<Self>> {
        let Stored { writer, root: (state, schedule), last_member } = stored;
        let outbox = Outbox::new(claim.id().clone());
        let root = Session::new(
            outbox.id.clone(),
            state,
            Arc::new(MemberLog::new(&outbox, ROOT, schedule, None)),
            secrets,
        );
        let tree = Arc::new(Self {
            root,
            tree: Tree::clone(&claim),
            outbox: outbox.clone(),
            last_member: last_member.into(),
            children: DashMap::new(),
        });
        let (running, ended) = oneshot::channel::<()>();
        thread::Builder::new().name("journal".into()).spawn(move || {
            writer::run(&outbox, claim, writer);
            drop(running);
        })?;
        let closing = tree.clone();
        scope.defer(async move {
            let children: Vec<_> =
                closing.children.iter().filter_map(|child| child.get().cloned()).collect();
            children.iter().for_each(|child| closing.close(child));
            closing.root.read(|state| closing.outbox.close(state));
            ended.await.ok();
        });
        Ok(tree)
    }

    pub async fn open(&self, member: Member) -> Result<Session> {
        if member == ROOT {
            return Ok(self.root.clone());
        }
        let (slot, tree) = (self.children.entry(member).or_default().clone(), self.tree.clone());
        let load = || async {
            let (state, schedule) =
                self.outbox.read(member, move |reader| load_with_schedule(&tree, reader)).await?;
            Ok(self.session(member, state, schedule, None))
        };
        slot.get_or_try_init(load).await.cloned()
    }

    pub fn branch(&self, from: &Session, inherit: bool) -> Result<Session> {
        let (member, (_, parent)) =
            (self.last_member.fetch_add(1, Ordering::Relaxed) + 1, from.id().split());
        let (state, schedule) = match inherit {
            true => (
                from.read(SessionState::clone),
                self.outbox.queue.lock().open.get(&parent).map(|open| open.schedule.inherited()),
            ),
            false => Default::default(),
        };
        let link = Link { parent, start: state.position.next_seq() };
        let child = self.session(member, state, schedule.unwrap_or_default(), Some(link));
        self.children.insert(member, Arc::new(child.clone().into()));
        if !inherit {
            child.append(Event::SessionStart(SessionStart {
                cwd: from.read(|state| state.settings.workspace.clone()),
            }))?;
        }
        child.append(Event::Branch(Branch { parent }))?;
        Ok(child)
    }

    pub fn branches(&self) -> Member {
        self.last_member.load(Ordering::Relaxed)
    }

    pub fn close(&self, child: &Session) {
        let (_, member) = child.id().split();
        if let Some(open) = self.children.remove(&member).and_then(|(_, slot)| slot.get().cloned())
        {
            open.read(|state| self.outbox.close_member(member, state));
        }
    }

    fn session(
        &self,
        member: Member,
        state: SessionState,
        schedule: Schedule,
        link: Option<Link>,
    ) -> Session {
        let log = Arc::new(MemberLog::new(&self.outbox, member, schedule, link));
        Session::new(self.outbox.id.relative(member), state, log, self.root.secrets().clone())
    }
}
