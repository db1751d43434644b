//! A tree that this process writes: its writer thread, and those of its sessions that are in memory.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::Result;
use dsh_actors::{Kernel, Scope, Session, seams::Secrets};
use dsh_events::{Branch, Durable, Event, Machine, Member, ROOT, Seq, SessionStart};
use dsh_projections::SessionState;
use dsh_records::{Link, Tree, replica::Attendant};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{
    audit,
    checkpoint::Schedule,
    log::{MemberLog, Outbox},
    opening::Opened,
    read::load_with_schedule,
    take_over::Stored,
};

pub struct OpenTree {
    pub root: Session,
    /// Unwinding it closes the tree.
    pub scope: Scope,
    tree: Tree,
    outbox: Arc<Outbox>,
    last_member: AtomicU32,
    children: Mutex<HashMap<Member, Arc<OnceCell<Session>>>>,
}

impl OpenTree {
    pub fn start(
        Opened { tree, replica, stored, thread }: Opened,
        secrets: Secrets,
        scope: &Scope,
        kernel: Kernel,
    ) -> Arc<Self> {
        let (found, (state, schedule), last_member) = match stored {
            Some(Stored { root, last_member, found, warning }) => {
                warning.into_iter().for_each(|warning| kernel.warn(warning));
                (Some(found), root, last_member)
            }
            None => Default::default(),
        };
        let scope = &scope.child();
        let outbox = thread.outbox.clone();
        if let Some(replica) = replica {
            let (secrets, kernel) = (secrets.clone(), kernel.clone());
            outbox.replica.get_or_init(|| replica).start(Attendant {
                holds_secret: Box::new(move |text| secrets.are_in(text)),
                warn: Box::new(move |problem| kernel.warn(problem)),
            });
        }
        let root = Session::new(
            outbox.id.clone(),
            state,
            Arc::new(MemberLog::new(&outbox, ROOT, schedule, None)),
            secrets,
        );
        let tree = Arc::new(Self {
            root,
            scope: scope.clone(),
            tree,
            outbox,
            last_member: last_member.get().into(),
            children: Mutex::default(),
        });
        let closing = tree.clone();
        scope.defer(async move {
            let children: Vec<_> =
                closing.children.lock().values().filter_map(|child| child.get().cloned()).collect();
            children.iter().for_each(|child| closing.close(child));
            closing.root.read(|state| closing.outbox.close(state));
            thread.join().await;
        });
        if let Some(found) = found.filter(|_| schedule.skipped > Seq::FIRST) {
            audit::behind_checkpoint(found, schedule.skipped, tree.outbox.clone(), scope, kernel);
        }
        tree
    }

    pub async fn open(&self, member: Member) -> Result<Session> {
        if member == ROOT {
            return Ok(self.root.clone());
        }
        let slot = self.children.lock().entry(member).or_default().clone();
        let tree = self.tree.clone();
        let load = || async {
            let (state, schedule) =
                self.outbox.read(member, move |reader| load_with_schedule(&tree, reader)).await?;
            Ok(self.session(member, state, schedule, None))
        };
        slot.get_or_try_init(load).await.cloned()
    }

    pub fn branch(&self, from: &Session, inherit: bool) -> Result<Session> {
        let (member, (_, parent)) =
            (Member::new(self.last_member.fetch_add(1, Ordering::Relaxed) + 1), from.id().split());
        let (state, schedule) = match inherit {
            true => (
                from.read(SessionState::clone),
                self.outbox.queue.lock().open.get(&parent).map(|open| open.schedule.inherited()),
            ),
            false => Default::default(),
        };
        let link = Link { parent, start: state.position.next_seq() };
        let child = self.session(member, state, schedule.unwrap_or_default(), Some(link));
        self.children.lock().insert(member, Arc::new(child.clone().into()));
        if !inherit {
            child.append(Event::SessionStart(SessionStart {
                cwd: from.read(|state| state.settings.workspace.clone()),
            }))?;
        }
        child.append(Event::Branch(Branch { parent }))?;
        if !inherit && let remote @ Some(_) = from.read(|state| state.settings.machine.clone()) {
            child.append(Event::Machine(Machine { remote }))?;
        }
        if !inherit && from.read(|state| state.settings.durable) {
            child.append(Event::Durable(Durable { durable: true }))?;
        }
        Ok(child)
    }

    pub fn branches(&self) -> Member {
        Member::new(self.last_member.load(Ordering::Relaxed))
    }

    pub fn close(&self, child: &Session) {
        let (_, member) = child.id().split();
        let slot = self.children.lock().remove(&member);
        if let Some(open) = slot.and_then(|slot| slot.get().cloned()) {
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
