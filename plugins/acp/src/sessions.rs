//! Starting, loading, listing and deleting sessions for an editor.

use std::{path::PathBuf, sync::Arc};

use agent_client_protocol::{Error, ErrorCode, v1::schema as acp};
use anyhow::{Context, Result, ensure};
use dsh_actors::{
    Session, SessionOptions, new_id,
    seams::{Mcp, McpServer, McpTransport},
};
use dsh_events::SessionId;
use dsh_projections::{Listing, SessionStatus};

use crate::{
    connection::{Editor, invalid},
    host::Host,
    thread::Thread,
};

/// How many sessions one answer lists.
const PAGE: usize = 100;

/// Where an editor wants a session, and with which of its servers.
pub struct Place {
    workspace: PathBuf,
    servers: Vec<McpServer>,
}

impl Host {
    pub fn thread(&self, editor: &Editor, id: &acp::SessionId) -> Result<Arc<Thread>> {
        let thread = self.threads.lock().get(&SessionId::from(&*id.0)).cloned();
        let closed = || format!("session {id} is not open on this connection; load it first");
        let thread = thread.filter(|thread| thread.editor.is(editor));
        Ok(thread.ok_or_else(|| Error::new(ErrorCode::RESOURCE_NOT_FOUND, closed()))?)
    }

    pub async fn place(
        &self,
        cwd: PathBuf,
        more_folders: &[PathBuf],
        servers: Vec<acp::McpServer>,
    ) -> Result<Place> {
        ensure!(
            more_folders.is_empty(),
            invalid("a session has one folder, and no additional ones")
        );
        let servers = servers.into_iter().map(server).collect::<Result<_>>()?;
        let workspace = self.desk.folder(cwd).await;
        Ok(Place { workspace: workspace.map_err(|error| invalid(format!("{error:#}")))?, servers })
    }

    pub async fn create(self: &Arc<Self>, editor: Editor, place: Place) -> Result<Arc<Thread>> {
        let options = SessionOptions { cwd: Some(place.workspace), ..self.options.clone() };
        let session = self.desk.create(new_id().into(), &options).await?;
        self.show(Thread::new(self, editor, session, true), place.servers, false).await
    }

    /// It takes the session over from another editor of this process, which may have vanished.
    pub async fn load(
        self: &Arc<Self>,
        editor: Editor,
        id: &acp::SessionId,
        place: Place,
        replay: bool,
    ) -> Result<Arc<Thread>> {
        let id = SessionId::from(&*id.0);
        ensure!(id.is_root(), invalid(format!("{id} is a subagent; load its root")));
        let was_held = self.desk.held(&id).await?.is_some();
        let options = SessionOptions { cwd: Some(place.workspace), ..SessionOptions::default() };
        let session = self.desk.open(id.clone(), &options).await?;
        let earlier = self.threads.lock().remove(&id);
        if let Some(earlier) = &earlier {
            earlier.hide_all().await;
        }
        let is_ours = earlier.map_or(!was_held, |earlier| earlier.is_ours);
        self.show(Thread::new(self, editor, session, is_ours), place.servers, replay).await
    }

    async fn show(
        &self,
        thread: Arc<Thread>,
        servers: Vec<McpServer>,
        replay: bool,
    ) -> Result<Arc<Thread>> {
        self.threads.lock().insert(thread.session.id().clone(), thread.clone());
        let shown = async {
            self.attach(&thread.session, servers).await?;
            thread.show_root(replay).await
        };
        match shown.await {
            Ok(()) => Ok(thread),
            Err(error) => self.close(&thread).await.and(Err(error)),
        }
    }

    async fn attach(&self, session: &Session, servers: Vec<McpServer>) -> Result<()> {
        match self.scope.lookup::<Mcp>() {
            None if servers.is_empty() => Ok(()),
            mcp => {
                let mcp = mcp.context("the editor's MCP servers need the row mcp, which is off")?;
                mcp.attach(session.clone(), servers).await
            }
        }
    }

    pub async fn list(&self, asked: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let skipped = asked.cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>());
        let skipped = skipped.map_err(|_| invalid("the cursor is not one that was given out"))?;
        let workspace = match asked.cwd {
            Some(cwd) => {
                Some(self.scope.address(&self.desk.folder(cwd.clone()).await.unwrap_or(cwd)))
            }
            None => None,
        };
        let listed = self.desk.library().await?.list(workspace).await?;
        // The sessions of other machines are left out, as they could not be loaded.
        let own = |it: Listing| Some(Listing { cwd: self.scope.folder_at(&it.cwd)?, ..it });
        let mut all: Vec<_> = listed.into_iter().filter_map(own).collect();
        // An editor starts a session whenever its panel opens.
        all.retain(|it| it.turns > 0 && it.status != SessionStatus::Damaged);
        let end = skipped.saturating_add(PAGE);
        let next = (all.len() > end).then(|| end.to_string());
        let page = all.into_iter().take(end).skip(skipped).map(describe).collect();
        Ok(acp::ListSessionsResponse::new(page).next_cursor(next))
    }

    pub async fn delete(&self, editor: &Editor, id: &acp::SessionId) -> Result<()> {
        if let Ok(thread) = self.thread(editor, id) {
            self.close(&thread).await?;
        }
        self.desk.library().await?.remove((&*id.0).into()).await
    }
}

fn describe(Listing { id, cwd, outline, .. }: Listing) -> acp::SessionInfo {
    let updated = jiff::Timestamp::from_millisecond(outline.updated_at).ok();
    let info = acp::SessionInfo::new(id.to_string(), cwd).title(outline.title);
    info.updated_at(updated.map(|time| time.to_string()))
}

fn server(given: acp::McpServer) -> Result<McpServer> {
    match given {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let env = env.into_iter().map(|it| (it.name, it.value)).collect();
            let command = command.to_string_lossy().into();
            Ok(McpServer { name, transport: McpTransport::Stdio { command, args, env, cwd: None } })
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|it| (it.name, it.value)).collect();
            Ok(McpServer { name, transport: McpTransport::Http { url, headers } })
        }
        _ => Err(invalid("an MCP server must be on stdio or on streamable HTTP")),
    }
}
