//! What the end of a job does to an idle agent, in a front end that stays open.

use std::ops::Range;

use dsh_actors::{
    BoxFuture, Kernel, Launch, Log, NoConfig, Row, block_on,
    seams::{Agents, AgentsProvider, Delivery},
};
use dsh_events::{InboxSplice, ModelSelection, Queue, Seq, SessionEvent, SessionStart};
use dsh_projections::SessionState;
use futures_util::FutureExt;

use super::*;

struct Unstored;

impl Log for Unstored {
    fn append(&self, _: Vec<u8>, _: &SessionEvent, _: &SessionState) {}

    fn sync(&self) -> BoxFuture<'static, Result<(), SessionError>> {
        async { Ok(()) }.boxed()
    }

    fn read(&self, _: Range<Seq>) -> BoxFuture<'static, Result<Vec<SessionEvent>, SessionError>> {
        async { Ok(Vec::new()) }.boxed()
    }

    fn check(&self) -> Result<(), SessionError> {
        Ok(())
    }
}

/// Queues what it is sent, and runs nothing.
struct Idle;

type Done = Reply<anyhow::Result<()>>;

impl AgentsProvider for Idle {
    fn send(&mut self, session: Session, message: Message, _: Delivery) -> Done {
        Reply::Now(session.enqueue(Queue::NextTurn, message).map(drop).map_err(Into::into))
    }

    fn default_model(&mut self) -> Reply<anyhow::Result<ModelSelection>> {
        unreachable!()
    }

    fn resume(&mut self, _: Session) -> Done {
        unreachable!()
    }

    fn cancel(&mut self, _: Session) -> Done {
        unreachable!()
    }

    fn dismiss(&mut self, session: Session) -> Done {
        self.idle(session)
    }

    fn idle(&mut self, _: Session) -> Done {
        unreachable!()
    }
}

/// Ends a job, and says which queue its notice was in before both were emptied.
async fn end_job(jobs: &Jobs, session: &Session, status: JobStatus) -> Option<Queue> {
    let unread = Box::new(String::new);
    let new = NewJob { kind: "test", label: "A job".into(), announced: true, unread };
    let job = jobs.register(session.clone(), new).await.unwrap();
    let ending = jobs.ending(session.clone(), job.id.clone()).await.unwrap();
    job.settle(status, String::new(), None);
    ending.cancelled().await;
    let waiting = |queue: &Queue| session.read(|state| !state.inbox.queue(*queue).is_empty());
    let target = [Queue::NextTurn, Queue::NextStep].into_iter().find(waiting)?;
    let emptied = InboxSplice { target, start: 0, removed_count: 9, inserted: Vec::new() };
    session.append(Event::InboxSplice(emptied)).unwrap();
    Some(target)
}

async fn scenario(jobs: Jobs) -> Vec<Option<Queue>> {
    use JobStatus::*;
    let log = Arc::new(Unstored);
    let session = Session::new("s".into(), SessionState::default(), log, Default::default());
    session.append(Event::SessionStart(SessionStart { cwd: "/".into() })).unwrap();
    let mut queues = Vec::new();
    for status in [Killed, Lost, Completed, Failed, Completed, Completed] {
        queues.push(end_job(&jobs, &session, status).await);
    }
    session.enqueue(Queue::NextStep, Message::user("Go on")).unwrap();
    queues.push(end_job(&jobs, &session, Completed).await);
    queues
}

#[test]
fn ends_wake_an_idle_agent_three_times_until_a_person_speaks() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let front_end = Plugin::new("front-end", move |_: NoConfig, context| {
        context.provide::<Agents>(Box::new(Idle))?;
        let (jobs, kernel, record) = (context.inject()?, context.kernel.clone(), record.clone());
        context.spawn(async move {
            *record.lock() = scenario(jobs).await;
            kernel.exit(Ok(0));
        });
        Ok(())
    });
    let rows = [plugin(), front_end.provides::<Agents>().injects::<Jobs>().essential()]
        .map(|plugin| Row { id: plugin.name.into(), plugin, config: Default::default() });
    let launch = Launch { home: "/".into(), user_home: None, cwd: "/".into(), flags: Vec::new() };
    block_on(Kernel::run(rows.into(), launch, |warning| panic!("{warning}"))).unwrap().unwrap();
    let (wakes, waits) = (Some(Queue::NextTurn), Some(Queue::NextStep));
    assert_eq!(*seen.lock(), [None, waits, wakes, wakes, wakes, waits, wakes]);
}
