//! A loop that asks no model, and says each message back. `- {id: agent-loop, use: echo-loop}` turns it on.

use anyhow::{Result, bail};
use dsh::{
    actors::{
        NoConfig, Plugin, Reply, Session,
        seams::{Agents, AgentsProvider, Delivery},
    },
    events::*,
    projections::{Owed, SessionState},
};

pub fn plugin() -> Plugin {
    Plugin::new("echo-loop", |_: NoConfig, cx| cx.provide::<Agents>(Box::new(Echo)).map(drop))
        .provides::<Agents>()
}

/// The journal says what is owed next.
fn work(session: &Session) -> Result<()> {
    loop {
        let event = match session.read(SessionState::owed) {
            Owed::Nothing => return Ok(()),
            Owed::StartTurn(turn) => Event::TurnStart(TurnStart { turn }),
            Owed::StartStep(at) => Event::StepStart(at),
            Owed::Request(at) => answer(session, at)?,
            Owed::Calls(..) => bail!("this loop runs no tools"),
            Owed::EndStep(at) => Event::StepEnd(at),
            Owed::EndTurn(end) => Event::TurnEnd(end),
        };
        session.append(event)?;
    }
}

fn answer(session: &Session, Step { turn, step }: Step) -> Result<Event> {
    let mut text = String::from("You said:");
    for message in session.read(|state| state.inbox.due()) {
        text += &format!(" {}", message.text());
        session.append(Event::UserMessage(message))?;
    }
    let source =
        Source::Model { provider: "echo".into(), model: "echo".into(), replay_state: None };
    let message = Message::new(Role::Assistant, source, vec![Block::text(text)]).into();
    let (finish, usage) = (Finish::Stop, None);
    Ok(Event::AssistantMessage(AssistantMessage { turn, step, message, finish, usage }))
}

struct Echo;

impl AgentsProvider for Echo {
    fn default_model(&mut self) -> Reply<Result<ModelSelection>> {
        Reply::Now("echo/echo".parse().map_err(anyhow::Error::msg))
    }

    fn send(&mut self, session: Session, message: Message, _: Delivery) -> Reply<Result<()>> {
        if !session.read(|state| state.inbox.has_accepted(&message.id))
            && let Err(error) = session.enqueue(Queue::NextTurn, message)
        {
            return Reply::Now(Err(error.into()));
        }
        self.resume(session)
    }

    fn resume(&mut self, session: Session) -> Reply<Result<()>> {
        match work(&session) {
            Ok(()) => self.idle(session),
            failed => Reply::Now(failed),
        }
    }

    fn idle(&mut self, session: Session) -> Reply<Result<()>> {
        Reply::later(async move { Ok(session.sync().await?) })
    }

    // A turn is over before either of these can arrive.
    fn cancel(&mut self, _: Session) -> Reply<Result<()>> {
        Reply::Now(Ok(()))
    }

    fn dismiss(&mut self, _: Session) -> Reply<Result<()>> {
        Reply::Now(Ok(()))
    }
}
