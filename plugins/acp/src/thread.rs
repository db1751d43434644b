//! A session that an editor has open: it is sent all that happens there, and in its subagents.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use agent_client_protocol::v1::schema as acp;
use anyhow::Result;
use dsh_actors::{
    CancellationToken, Feed, Session,
    seams::{CommandInfo, Commands},
};
use dsh_events::{CallId, Event, Seq, SessionEvent, SessionId};
use dsh_projections::{ChatStatus, Projection};
use futures_util::StreamExt;
use parking_lot::Mutex;

use crate::{connection::Editor, host::Host, render::Renderer};

/// How many events are read at once for a replay.
const PAGE: u64 = 4096;

pub struct Thread {
    pub host: Arc<Host>,
    pub editor: Editor,
    pub id: acp::SessionId,
    pub session: Session,
    /// No other front end of this process had it open.
    pub is_ours: bool,
    /// This cancels the prompts that are under way. Each cancel leaves a new token in its place.
    pub cancel: Mutex<CancellationToken>,
    /// How many prompts are under way. Each reports the end of its own turn.
    pub prompts: AtomicUsize,
    /// The editor is asked about its folder once at most.
    pub weighed_trust: AtomicBool,
    /// There is a view of the root, and one of each subagent that is at work.
    views: Mutex<HashMap<SessionId, Arc<View>>>,
    offered: Mutex<Vec<CommandInfo>>,
    title: Mutex<String>,
}

struct View {
    feed: Feed,
    renderer: Arc<Mutex<Renderer>>,
}

impl Thread {
    pub fn new(host: &Arc<Host>, editor: Editor, session: Session, is_ours: bool) -> Arc<Self> {
        let (host, id) = (host.clone(), session.id().to_string().into());
        let (cancel, prompts, weighed_trust, views, offered, title) = Default::default();
        Arc::new(Self {
            host,
            editor,
            id,
            session,
            is_ours,
            cancel,
            prompts,
            weighed_trust,
            views,
            offered,
            title,
        })
    }

    /// An editor that has gone is noticed by its connection.
    pub fn send(&self, update: acp::SessionUpdate) {
        let update = acp::SessionNotification::new(self.id.clone(), update);
        self.editor.link.send_notification(update).ok();
    }

    /// With `replay`, the editor first gets the conversation so far.
    pub async fn show_root(self: &Arc<Self>, replay: bool) -> Result<()> {
        let end = self.session.next_seq();
        let mut renderer = Renderer::new(&self.session, self.editor.shows_notices());
        if replay {
            for range in Seq::pages(Seq::FIRST..end, PAGE) {
                let page = self.session.events(range).await?;
                page.iter().for_each(|event| renderer.chat.apply(event));
            }
            renderer.replay().into_iter().for_each(|update| self.send(update));
            self.send_figures();
        }
        self.show(&self.session, end, renderer);
        Ok(())
    }

    pub fn show_subagent(self: &Arc<Self>, child: &Session) {
        let end = child.next_seq();
        self.show(child, end, Renderer::new(child, self.editor.shows_notices()));
    }

    fn show(self: &Arc<Self>, session: &Session, from: Seq, renderer: Renderer) {
        let renderer = Arc::new(Mutex::new(renderer));
        let (own, shared) = (self.clone(), renderer.clone());
        let is_root = session.id() == self.session.id();
        let handle = move |event| own.clone().handle(shared.clone(), event, is_root);
        let feed = Feed::start(&self.host.scope, session.clone(), from, handle);
        let (own, shared, output) = (self.clone(), renderer.clone(), session.follow_output());
        feed.scope.spawn(async move {
            let mut output = pin!(output);
            while let Some(latest) = output.next().await {
                shared.lock().output(&latest).into_iter().for_each(|update| own.send(update));
            }
        });
        self.views.lock().insert(session.id().clone(), Arc::new(View { feed, renderer }));
    }

    async fn handle(
        self: Arc<Self>,
        renderer: Arc<Mutex<Renderer>>,
        event: Arc<SessionEvent>,
        is_root: bool,
    ) {
        let is_awaited = self.prompts.load(Ordering::Relaxed) > 0;
        renderer.lock().live(&event, is_awaited).into_iter().for_each(|update| self.send(update));
        match event.event {
            _ if !is_root => {}
            Event::StepEnd(_) | Event::CompactionEnd(_) | Event::Title(_) => self.send_figures(),
            Event::Permission(_) | Event::PlanMode(_) => self.send_settings(true).await,
            Event::ModelSelection(_) | Event::Preset(_) => self.send_settings(false).await,
            _ => {}
        }
    }

    fn send_figures(&self) {
        let ChatStatus { title, context_tokens, context_window, spend, .. } =
            self.session.read(ChatStatus::of);
        if std::mem::replace(&mut *self.title.lock(), title.clone()) != title {
            self.send(acp::SessionUpdate::SessionInfoUpdate(
                acp::SessionInfoUpdate::new().title(title),
            ));
        }
        if let Some(window) = context_window {
            let cost = spend.usage.cost.map(|dollars| acp::Cost::new(dollars, "USD"));
            let usage = acp::UsageUpdate::new(context_tokens, window).cost(cost);
            self.send(acp::SessionUpdate::UsageUpdate(usage));
        }
    }

    /// Sends the commands if they have changed, as they do when a skill is written or a server
    /// starts.
    pub async fn offer_commands(&self) {
        let Some(commands) = self.host.scope.lookup::<Commands>() else { return };
        let Ok(commands) = commands.list(self.session.clone()).await else { return };
        if std::mem::replace(&mut *self.offered.lock(), commands.clone()) != commands {
            let offer = |CommandInfo { name, usage, summary }| {
                let hint = (!usage.is_empty()).then(|| acp::UnstructuredCommandInput::new(usage));
                let input = hint.map(acp::AvailableCommandInput::Unstructured);
                acp::AvailableCommand::new(name, summary).input(input)
            };
            let offers =
                acp::AvailableCommandsUpdate::new(commands.into_iter().map(offer).collect());
            self.send(acp::SessionUpdate::AvailableCommandsUpdate(offers));
        }
    }

    /// Waits until the editor has been sent all that has happened in one of the tree's sessions.
    pub async fn caught_up(&self, session: &Session) {
        let view = self.views.lock().get(session.id()).cloned();
        if let Some(view) = view {
            view.feed.caught_up().await;
        }
    }

    /// The card of an open call, as the editor has it by the time that this returns.
    pub async fn card(&self, session: &Session, call: &CallId) -> acp::ToolCallUpdate {
        self.caught_up(session).await;
        let view = self.views.lock().get(session.id()).cloned();
        let shown = view.and_then(|view| view.renderer.lock().card_of(call));
        // A call that a crash left open may be older than the view.
        shown.unwrap_or_else(|| acp::ToolCallUpdate::new(call.to_string(), Default::default()))
    }

    pub async fn hide(&self, id: &SessionId) {
        let view = self.views.lock().remove(id);
        if let Some(view) = view {
            view.feed.stop().await;
        }
    }

    pub async fn hide_all(&self) {
        let ids: Vec<_> = self.views.lock().keys().cloned().collect();
        for id in &ids {
            self.hide(id).await;
        }
    }
}
