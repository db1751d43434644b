//! Which servers each tree of sessions has.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::{Arc, Weak},
};

use anyhow::Result;
use dsh_actors::{
    Launch, Session,
    seams::{Configuration, Credentials, McpServer, McpTransport, Pack, Secrets},
};
use dsh_events::SessionId;
use parking_lot::Mutex;

use crate::{
    definition::Definition,
    file::{HOME_FILE, PROJECT_FILE, Setting},
    server::{Host, Server},
};

/// The servers are sorted by name.
pub type Servers = Arc<[Arc<Server>]>;

/// What front ends have attached, by root. It outlives a restart of the plugin, as they do.
pub type Attached = Arc<Mutex<HashMap<SessionId, Vec<McpServer>>>>;

pub struct Roster {
    pub host: Host,
    pub launch: Arc<Launch>,
    pub attached: Attached,
    pub trees: Mutex<HashMap<SessionId, TreeServers>>,
    /// A server lives for as long as some tree has it.
    pub running: Mutex<Vec<Weak<Server>>>,
}

#[derive(Default)]
pub struct TreeServers {
    servers: Servers,
    /// What its user has been told.
    told: HashSet<String>,
}

pub fn root_of(session: &Session) -> SessionId {
    session.id().split().0
}

impl Roster {
    pub fn known(&self, session: &Session) -> Option<Servers> {
        self.trees.lock().get(&root_of(session)).map(|tree| tree.servers.clone())
    }

    pub async fn of(&self, session: &Session) -> Result<Servers> {
        match self.known(session) {
            Some(servers) => Ok(servers),
            None => self.refresh(session).await,
        }
    }

    /// Reads the settings again. Only a server whose own have changed is started or stopped.
    pub async fn refresh(&self, session: &Session) -> Result<Servers> {
        let workspace = session.read(|state| {
            // A subagent's copy of the workspace is not a project of its own.
            state.folder().to_owned()
        });
        let (root, mut wanted) = (root_of(session), self.configured(&workspace).await?);
        let attached = self.attached.lock().get(&root).cloned().unwrap_or_default();
        for McpServer { name, mut transport } in attached {
            if let McpTransport::Stdio { cwd, .. } = &mut transport {
                *cwd = Some(workspace.join(cwd.take().unwrap_or_default()));
            }
            let definition = Definition::new(&name, "the editor", Ok(transport));
            wanted.insert(name, Definition { owner: Some(root.clone()), ..definition });
        }
        wanted.values_mut().for_each(|definition| definition.find_roots(&workspace));
        let servers = self.start(wanted, session.secrets());
        self.trees.lock().entry(root).or_default().servers = servers.clone();
        Ok(servers)
    }

    pub fn forget(&self, root: &SessionId) {
        self.attached.lock().remove(root);
        self.trees.lock().remove(root);
    }

    /// Whether the tree's user has yet to hear of this.
    pub fn is_news(&self, session: &Session, topic: String) -> bool {
        self.trees.lock().entry(root_of(session)).or_default().told.insert(topic)
    }

    pub fn start(&self, wanted: BTreeMap<String, Definition>, secrets: &Secrets) -> Servers {
        let mut running = self.running.lock();
        running.retain(|server| server.strong_count() > 0);
        let share_or_start = |definition: Definition| {
            let shared =
                running.iter().filter_map(Weak::upgrade).find(|it| it.definition == definition);
            shared.unwrap_or_else(|| {
                let server = Arc::new(self.host.start(definition, secrets.clone()));
                running.push(Arc::downgrade(&server));
                server
            })
        };
        wanted.into_values().map(share_or_start).collect()
    }

    /// Of two servers with one name, the project's wins over a row's, and a row's over the home's.
    pub async fn configured(&self, workspace: &Path) -> Result<BTreeMap<String, Definition>> {
        let scope = &self.host.scope;
        let (configuration, mut all) = (scope.lookup::<Configuration>(), BTreeMap::new());
        let in_workspace = || Setting {
            workspace,
            folder: workspace,
            user_home: self.launch.user_home.as_deref(),
            credentials: scope.lookup::<Credentials>(),
        };
        let projects = workspace.join(PROJECT_FILE);
        let approved = match configuration {
            Some(configuration) => {
                configuration.approved(workspace.into(), projects.is_file()).await?
            }
            None => None,
        };
        for pack in scope.registered::<Pack>().iter() {
            if let Some(file) = &pack.servers {
                all.extend(Setting { folder: &pack.root, ..in_workspace() }.read(file, file).await);
            }
        }
        let own = self.launch.home.join(HOME_FILE);
        if own.is_file() {
            // Launchers such as `npx` and `python -m` run what they find in their folder.
            let safe = self.launch.user_home.as_ref().unwrap_or(&self.launch.home);
            let folder = if approved.is_some() { workspace } else { safe };
            all.extend(Setting { folder, ..in_workspace() }.read(&own, &own).await);
        }
        let rows = scope.registered::<Definition>();
        all.extend(rows.iter().map(|row| (row.name.clone(), Some(Definition::clone(row)))));
        let copy = approved.map(|it| it.copy.join(PROJECT_FILE));
        // A remote workspace's path means nothing here.
        if let Some(copy) = copy.filter(|it| scope.remote().is_none() && it.is_file()) {
            all.extend(in_workspace().read(&copy, &projects).await);
        }
        Ok(all.into_iter().filter_map(|(name, definition)| Some((name, definition?))).collect())
    }
}
