//! What this process knows of the children that it drives. All of it can be rebuilt from the journal.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroU16,
    sync::{Arc, Weak},
};

use dsh_actors::{
    Scope, Session,
    seams::{Agents, Journal, Llm},
    tool::ToolError,
};
use dsh_events::{Event, Member, Message, Seq, SessionId, SubagentSettled, SubagentStatus};
use dsh_projections::Child;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot, watch};

use crate::{driver::Driver, slot::Slot};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// How many levels of subagents there may be below a root.
    pub max_depth: u32,
    /// How many subagents of one tree run at once. The rest queue.
    pub max_running: NonZeroU16,
    /// How many subagents one tree may ever start.
    pub max_per_tree: u32,
    /// Providers that a subagent's model may come from, besides its parent's.
    pub providers: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        let max_running = NonZeroU16::MIN.saturating_add(31);
        Self { max_depth: 3, max_running, max_per_tree: 1000, providers: Vec::new() }
    }
}

/// The roots whose children this process has set going. It is kept across the plugin's restarts.
pub type Roots = Arc<Mutex<HashSet<SessionId>>>;

pub struct Nursery {
    pub config: Config,
    pub scope: Scope,
    pub journal: Journal,
    pub agents: Agents,
    pub llm: Llm,
    pub roots: Roots,
    /// This is notified when a driver could not record how its child ended.
    pub unrecorded: Notify,
    pub broods: Mutex<HashMap<SessionId, Arc<Brood>>>,
    /// The key is the child's id.
    pub driven: Mutex<HashMap<SessionId, Arc<Driven>>>,
}

/// What the subagents of one tree share.
pub struct Brood {
    /// This is held while a child is made, so that children are counted, and numbered in the order
    /// of asking.
    pub births: tokio::sync::Mutex<()>,
    slots: Arc<Semaphore>,
}

/// A child that has a driver.
pub struct Driven {
    pub parent: Session,
    pub member: Member,
    pub slot: Slot,
    /// The child's session is here while it is loaded.
    pub session: Mutex<Option<Session>>,
    pub settled: watch::Sender<Option<(Seq, SubagentSettled)>>,
    orders: mpsc::UnboundedSender<Order>,
    /// This is alive while the parent's cancel waits for this child.
    pausing: Mutex<Weak<()>>,
}

/// Whatever changes a child goes through its driver, so nothing meets a session that is being unloaded.
pub enum Order {
    Say(Box<Message>, oneshot::Sender<Result<(), ToolError>>),
    /// The sender is dropped once the child has settled.
    Halt(SubagentStatus, oneshot::Sender<()>),
}

impl Nursery {
    pub fn brood_of(&self, session: &Session) -> Arc<Brood> {
        let slots = || Arc::new(Semaphore::new(self.config.max_running.get().into()));
        let make = || Arc::new(Brood { births: Default::default(), slots: slots() });
        self.broods.lock().entry(session.id().split().0).or_insert_with(make).clone()
    }

    pub fn driven(&self, child: &SessionId) -> Option<Arc<Driven>> {
        self.driven.lock().get(child).cloned()
    }

    /// Starts a driver for the child, unless it has one.
    pub fn drive(self: &Arc<Self>, parent: &Session, member: Member) -> Arc<Driven> {
        let id = parent.id().relative(member);
        if let Some(driven) = self.driven(&id) {
            return driven;
        }
        let (orders, inbox) = mpsc::unbounded_channel();
        let driven = Arc::new(Driven {
            parent: parent.clone(),
            member,
            slot: Slot::among(self.brood_of(parent).slots.clone()),
            session: Mutex::default(),
            settled: watch::Sender::new(None),
            orders,
            pausing: Mutex::default(),
        });
        self.roots.lock().insert(id.split().0);
        self.driven.lock().insert(id.clone(), driven.clone());
        let driver = Driver { nursery: self.clone(), driven: driven.clone(), id, orders: inbox };
        self.scope.spawn(driver.run());
        driven
    }
}

impl Driven {
    /// The order is given by this call. The future resolves once the child and all below it have settled.
    pub fn halt(&self, status: SubagentStatus) -> impl Future<Output = ()> + use<> {
        let (done, halted) = oneshot::channel();
        self.orders.send(Order::Halt(status, done)).ok();
        let waiting = Arc::new(());
        if status == SubagentStatus::Paused {
            *self.pausing.lock() = Arc::downgrade(&waiting);
        }
        async { drop((halted.await, waiting)) }
    }

    /// A child that ends by itself just then must not wake its parent.
    pub fn is_parent_cancelled(&self) -> bool {
        self.pausing.lock().strong_count() > 0
    }

    pub fn say(&self, message: Message) -> oneshot::Receiver<Result<(), ToolError>> {
        let (done, said) = oneshot::channel();
        self.orders.send(Order::Say(Box::new(message), done)).ok();
        said
    }
}

pub fn child_of(parent: &Session, member: Member) -> Result<Child, ToolError> {
    parent.read(|state| state.family.children.get(&member).cloned()).ok_or_else(|| {
        let message = format!("you started no subagent {member}; list_agents shows yours");
        ToolError::new("UNKNOWN_SUBAGENT", message)
    })
}

pub fn is_running(parent: &Session, member: Member) -> bool {
    parent.read(|state| state.family.running.contains(&member))
}

/// The parent's `subagent/settled` at `seq`.
pub async fn settled_at(parent: &Session, seq: Seq) -> anyhow::Result<SubagentSettled> {
    match parent.events(seq..seq + 1).await?.pop().map(|stored| stored.event) {
        Some(Event::SubagentSettled(settled)) => Ok(settled),
        _ => anyhow::bail!("event {seq} of session {} settles no subagent", parent.id()),
    }
}
