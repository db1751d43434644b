//! The owner of one root. It puts the orders of all front ends in one line.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use dsh_events::{CommandDone, Message};
use dsh_projections::SessionStatus;
use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::{board::Board, changes, turns::Turns};
use crate::{
    Reply, Stopped,
    seams::{Change, Commands, Delivery, Order, Receipt},
};

pub struct Owner {
    turns: Turns,
    board: Arc<Board>,
    /// Resolves when the latest order has taken effect.
    latest: Option<oneshot::Receiver<()>>,
}

/// Dropping it lets the next order take effect.
type Floor = oneshot::Sender<()>;

impl Owner {
    pub fn new(turns: Turns, board: Arc<Board>) -> Self {
        Self { turns, board, latest: None }
    }

    pub fn take(&mut self, order: Order) -> Reply<Result<Receipt>> {
        let turns = self.turns.clone();
        match order {
            Order::Own => Reply::Now(Ok(Receipt::Done)),
            Order::Answer { request, response } => {
                Reply::Now(self.board.answer(&request, response).map(|()| Receipt::Done))
            }
            Order::HandOver => {
                self.board.notices.send_modify(|notices| notices.is_handed_over = true);
                Reply::Now(Ok(Receipt::HandedOver(!self.board.notices.is_closed())))
            }
            Order::Submit(typed, delivery) if typed.text().starts_with('/') => {
                self.in_line(move |floor| async move {
                    turns.require_workspace().await?;
                    // A command may take long, as /compact does, and a stop must not wait for it.
                    drop(floor);
                    match run_command(&turns, &typed, delivery).await? {
                        Some(done) => Ok(Receipt::Command(done)),
                        None => turns.send(typed, delivery)?.await.map(|()| Receipt::Done),
                    }
                })
            }
            Order::Submit(message, delivery) | Order::Send(message, delivery) => {
                self.in_line(move |floor| async move {
                    turns.require_workspace().await?;
                    turns.agents().await?;
                    let sent = turns.send(message, delivery)?;
                    drop(floor);
                    sent.await.map(|()| Receipt::Done)
                })
            }
            Order::Resume => self
                .in_line(move |_floor| async move { turns.resume().await.map(|()| Receipt::Done) }),
            Order::Stop => {
                let had_work = turns.session.read(SessionStatus::of) != SessionStatus::Idle;
                // An order ahead of it may be waiting for another machine.
                self.latest
                    .take_if(|it| it.try_recv() == Err(oneshot::error::TryRecvError::Closed));
                if self.latest.is_some() {
                    turns.cancel();
                }
                self.in_line(move |_floor| async move {
                    turns.stop().await.map(|()| Receipt::Stopped(had_work))
                })
            }
            Order::Change(change) => self.in_line(move |floor| async move {
                let before = turns.session.next_seq();
                let is_set_up = matches!(change, Change::Options(_) | Change::Name(_))
                    && turns.session.read(|it| it.position.at().turn == 0);
                changes::make(change, &turns.scope, &turns.session).await?;
                drop(floor);
                // What a session starts with reaches the disk with its first message, so that a
                // crash leaves none without one.
                if turns.session.next_seq() > before && !is_set_up {
                    turns.session.sync().await?;
                }
                Ok(Receipt::Done)
            }),
            Order::Wait { until, since } => self.in_line(move |floor| async move {
                drop(floor);
                turns.wait(until).await?;
                Ok(Receipt::Ended(turns.session.read(|state| state.outcome(since))))
            }),
        }
    }

    fn in_line<F>(
        &mut self,
        work: impl FnOnce(Floor) -> F + Send + 'static,
    ) -> Reply<Result<Receipt>>
    where
        F: Future<Output = Result<Receipt>> + Send + 'static,
    {
        let (floor, done) = oneshot::channel();
        let ahead = futures_util::future::OptionFuture::from(self.latest.replace(done));
        Reply::later(ahead.then(|_| work(floor)))
    }
}

/// `None` if the text is no command.
async fn run_command(
    turns: &Turns,
    typed: &Message,
    delivery: Delivery,
) -> Result<Option<CommandDone>> {
    let mut missing = Ok(None);
    loop {
        turns.scope.settled().await;
        let Some(commands) = turns.scope.lookup::<Commands>() else { return missing };
        match commands.run(turns.session.clone(), typed.clone(), delivery).await {
            // An owner outlives a restart of the commands' row, so it asks again once that row is back.
            Err(error) if error.is::<Stopped>() => missing = Err(anyhow!("{error}")),
            outcome => return outcome,
        }
    }
}
