//! The harness's side of one policy's helper processes: starts them, hands out keepers, and has
//! the guarded paths looked at whenever one of them changes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use dsh_actors::seams::{Policy, Secrets};
use dsh_events::SandboxMode;
use dsh_store::Stamp;
use parking_lot::Mutex;

use crate::confinement::{Config, confinement};
use crate::environment;
use crate::git_drafts::Drafts;
use crate::guarded::{Author, Guarded};
use crate::home::{self, News};
use crate::link::Link;
use crate::nested::{self, Lifetimes};
use crate::originals::Originals;
use crate::warden_process::WardenProcess;
use crate::wire::{self, Busy, Enforcement, Ready, Reviewed, ToWarden};

/// More keepers than this are not kept waiting for a command.
const MOST_IDLE: usize = 16;

pub struct Enclosure {
    pub policy: Arc<Policy>,
    warden: Link,
    busy: Busy,
    pub process: WardenProcess,
    /// This is `None` if the policy confines nothing.
    pub enforcement: Option<Enforcement>,
    /// Commands get these variables beside those that the warden was started with.
    pub variables: Vec<(String, String)>,
    /// The warden's questions about connections, for whoever will answer them.
    pub gate: Option<Link>,
    overlay: Option<OwnedFd>,
    _layer_lock: Option<std::fs::File>,
    /// The user's home, and the stamps that its settings files had when they were copied for
    /// commands.
    settings: Option<(PathBuf, Vec<Option<Stamp>>)>,
    idle: Mutex<Vec<Link>>,
    /// The lock is held through each exchange with the warden.
    watch: tokio::sync::Mutex<Watch>,
    /// What the warden has set aside and nobody has been told yet.
    pub notices: Mutex<Vec<String>>,
}

struct Watch {
    /// How many commands are alive, or have a descendant that is.
    alive: usize,
    guarded: Guarded,
    originals: Originals,
    drafts: Drafts,
    news: News,
    lifetimes: Lifetimes,
    /// Whether a command has been alive since the last sweep.
    unswept: bool,
}

impl Enclosure {
    pub async fn start(
        policy: Arc<Policy>,
        config: &Config,
        user_home: Option<&Path>,
        secrets: &Secrets,
    ) -> io::Result<Self> {
        let own_home = user_home.filter(|_| policy.is_confined());
        let settings = own_home.map(|it| (it.to_owned(), home::stamps(it)));
        let planned = own_home.map(|it| home::plan(&policy, it));
        let (home, layer_lock) = planned.unzip();
        let confinement =
            policy.is_confined().then(|| confinement(&policy, config, home.clone())).transpose()?;
        let inherited = environment::inherited(secrets, &config.pass_env);
        let (process, warden) = WardenProcess::start(&inherited)?;
        let busy = Busy::new()?;
        warden.send(&confinement, &[busy.0.as_fd()]).await?;
        let (ready, attached) = warden.receive::<Ready>().await?;
        let (enforcement, present) = ready.map_err(io::Error::other)?;
        let [overlay, drafts, gate] = wire::fill(present, attached);
        tracing::debug!(?enforcement, workspace = %policy.workspace.display(), "spawner started");
        let variables =
            enforcement.as_ref().map(|it| environment::added(&policy, it, home.as_ref()));
        let news = home.map(|home| match &home.layer {
            Ok(layer) if overlay.is_some() => News::new(&home.path, &layer.upper),
            _ => News::new(&home.path, &home.stand_in),
        });
        let drafts = confinement.zip(drafts).map(|(it, folder)| Drafts::new(it.drafts, folder));
        let mounted = enforcement.as_ref().is_some_and(|it| it.namespaces.is_ok());
        let guarded = Guarded::new(&policy.rules, mounted);
        let originals = if mounted { Originals::default() } else { Originals::new(&policy.rules) };
        let watch = Watch {
            alive: 0,
            guarded,
            originals,
            drafts: drafts.unwrap_or_default(),
            news: news.unwrap_or_default(),
            lifetimes: Lifetimes::default(),
            unswept: false,
        };
        Ok(Self {
            policy,
            warden,
            busy,
            process,
            enforcement,
            variables: variables.unwrap_or_default(),
            gate: gate.map(wire::Channel).map(Link::new).transpose()?,
            overlay,
            _layer_lock: layer_lock.flatten(),
            settings,
            idle: Mutex::default(),
            watch: watch.into(),
            notices: Mutex::default(),
        })
    }

    pub fn workspace(&self) -> &Path {
        &self.policy.workspace
    }

    pub fn has_mounts(&self) -> bool {
        self.enforcement.as_ref().is_some_and(|it| it.namespaces.is_ok())
    }

    pub fn has_ended(&self) -> bool {
        self.warden.is_closed()
    }

    /// Whether a new enclosure would give commands other settings, and nothing is running in this
    /// one.
    pub fn is_outdated(&self) -> bool {
        !self.is_in_use()
            && self.settings.as_ref().is_some_and(|(home, seen)| home::stamps(home) != *seen)
    }

    /// Adds a notice on the paths among `words` that commands see otherwise than the user does.
    pub async fn explain(&self, words: &[String]) {
        if self.overlay.is_some() {
            let news = self.watch.lock().await.news.about(words);
            self.notices.lock().extend(news);
        }
    }

    /// Ends the enclosure, and returns when all its processes are gone.
    pub async fn end(&self) {
        self.warden.close();
        self.process.wait().await;
    }

    /// Adds a notice only once, however often its cause recurs before anyone is told.
    pub fn tell(&self, notice: String) {
        let mut notices = self.notices.lock();
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// Hands out a keeper for one command. Unless this fails, [`Self::leave`] must follow.
    pub async fn enter(&self) -> io::Result<Link> {
        let mut watch = self.watch.lock().await;
        self.review_changes(&mut watch, Author::Anyone).await?;
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|keeper| !keeper.is_closed());
        let keeper = match idle {
            Some(keeper) => keeper,
            None => {
                let (keeper, theirs) = Link::open()?;
                self.warden.send(&ToWarden::Keeper, &[theirs.as_fd()]).await?;
                keeper
            }
        };
        if watch.alive == 0 && self.enforcement.is_some() {
            self.busy.set(true)?;
            watch.originals.remember();
            watch.lifetimes.begin();
            watch.unswept = true;
        }
        watch.alive += 1;
        Ok(keeper)
    }

    /// Whether a confined command may be alive.
    pub fn is_in_use(&self) -> bool {
        self.enforcement.is_some() && !self.watch.try_lock().is_ok_and(|watch| watch.alive == 0)
    }

    pub async fn has_commands(&self) -> bool {
        self.watch.lock().await.alive > 0
    }

    /// Looks at the guarded paths while a command or one of its descendants lives.
    pub async fn review(&self, author: Author) {
        self.give_up_on(self.review_changes(&mut *self.watch.lock().await, author).await);
    }

    /// Has the guarded paths looked at as if no command were alive.
    pub async fn accept(&self) {
        let mut watch = self.watch.lock().await;
        watch.originals.remember();
        let exchange = async {
            self.set_idle()?;
            self.review_changes(&mut watch, Author::Anyone).await?;
            self.busy.set(watch.alive > 0)
        };
        self.give_up_on(exchange.await);
    }

    /// Call it when all of a command's processes have ended. It takes the keeper back, if that is
    /// still sound.
    pub async fn leave(&self, keeper: Option<Link>) {
        let mut watch = self.watch.lock().await;
        let mut outcome = self.review_changes(&mut watch, Author::Command).await;
        watch.alive -= 1;
        if watch.alive == 0 {
            watch.lifetimes.end();
        }
        if outcome.is_ok() && watch.alive == 0 && self.enforcement.is_some() {
            outcome = self.set_idle();
        }
        self.give_up_on(outcome);
        let mut idle = self.idle.lock();
        if idle.len() < MOST_IDLE {
            idle.extend(keeper);
        }
    }

    /// Checks the repositories that commands have made. It walks the workspace's folders.
    pub async fn sweep(&self) {
        let mut watch = self.watch.lock().await;
        let still_alive = watch.alive > 0;
        if still_alive {
            self.notices.lock().extend(watch.originals.restore());
        }
        if !std::mem::replace(&mut watch.unswept, still_alive && self.enforcement.is_some())
            || self.policy.mode != SandboxMode::WorkspaceWrite
        {
            return;
        }
        let (policy, lifetimes) = (self.policy.clone(), watch.lifetimes.clone());
        watch.lifetimes.swept = Some(SystemTime::now());
        drop(watch);
        let notices = tokio::task::spawn_blocking(move || nested::sweep(&policy, &lifetimes)).await;
        self.notices.lock().extend(notices.unwrap_or_default());
    }

    async fn review_changes(&self, watch: &mut Watch, author: Author) -> io::Result<()> {
        let has_changed = watch.guarded.take_changes(author);
        // The refresh comes after that look, or the overlay could miss a new store that is to be
        // masked.
        if author == Author::Anyone {
            self.overlay.iter().for_each(home::refresh);
        }
        if has_changed {
            self.warden.send(&ToWarden::Review, &[]).await?;
            let notices = self.warden.receive::<Reviewed>().await?.0.map_err(io::Error::other)?;
            self.notices.lock().extend(notices);
        }
        watch.drafts.reconcile().into_iter().for_each(|notice| self.tell(notice));
        if watch.alive > 0 {
            self.notices
                .lock()
                .extend(watch.originals.restore().into_iter().chain(watch.news.take()));
        }
        Ok(())
    }

    /// Once the link is closed, the warden has to clear out whatever commands have left unreviewed.
    fn set_idle(&self) -> io::Result<()> {
        if self.has_ended() { Err(io::ErrorKind::BrokenPipe.into()) } else { self.busy.set(false) }
    }

    /// A sandbox that cannot be kept true is ended; the next command starts a new one.
    fn give_up_on(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            tracing::warn!(%error, "ending a sandbox");
            self.warden.close();
        }
    }
}
