//! What a program may touch and know: its session's sandbox, the keys that its row names, and a
//! home of its own.
//!
//! The whole program runs in the sandbox, so nothing rests on its own idea of permission.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Session, expand_home,
    seams::{PathAccess, PathRule, Policy},
    secret,
    tool::{Escalation, Invocation, Subject},
};
use dsh_events::{Effects, Event, Grant};
use futures_util::StreamExt;
use tempfile::TempDir;

use crate::row::Program;

pub type Variables = BTreeMap<String, String>;

impl Program {
    /// The child's policy with the network on, which the user may have to allow first.
    pub async fn policy(&self, child: &Session) -> Result<Policy> {
        ensure!(
            child.read(|state| state.family.descriptor.tools.admits("bash")),
            "{} runs commands, and you may not, so it was not started",
            self.name
        );
        ensure!(
            child.read(|state| state.settings.machine.is_none()),
            "{} was not started: it would need its keys on the workspace's machine, and they stay here",
            self.name
        );
        let escalation = Escalation {
            wanted: Grant::Network,
            justification: Some(
                "It has to reach its model. Its commands get the network too".into(),
            ),
            subject: Subject::Command(self.command.join(" ")),
            folder: None,
        };
        let call = Invocation {
            session: child.clone(),
            call_id: "start".to_owned().into(),
            name: format!("subagent_{}", self.name),
            arguments: Arc::default(),
            effects: Effects::Irreversible,
            escalation: None,
            granted: None,
            earlier_intent: None,
        };
        let granted = self.approval.permit(call, escalation).await?.await?;
        let mut policy = Policy::clone(&*self.sandbox.policy(child.clone(), granted).await?);
        if policy.is_confined() {
            for path in &self.config.writable {
                let path = self.locate(path)?;
                policy.rules.retain(|rule| rule.path != path);
                policy.rules.push(PathRule { path, access: PathAccess::Write });
            }
            policy.rules.sort_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(policy)
    }

    fn locate(&self, given: &Path) -> Result<PathBuf> {
        let path = expand_home(given, self.user_home.as_deref());
        let about = || format!("{} is listed as writable for {}", given.display(), self.name);
        ensure!(path.is_absolute(), "{}, and must be absolute or start with ~", about());
        path.canonicalize().with_context(|| format!("{}, and cannot be opened", about()))
    }

    /// A running process cannot be given a narrower sandbox, so this fails when it would need one.
    /// All of a tree's permission comes from its root.
    pub async fn hold_to(&self, root: &Session, child: &Session) -> Result<Infallible> {
        let mut events = root.follow(root.next_seq()).boxed();
        let own = self.sandbox.policy(child.clone(), None).await?;
        loop {
            let now = self.sandbox.policy(root.clone(), None).await?;
            if now.mode < own.mode || (own.network && !now.network) {
                bail!("{} was stopped, because the user narrowed the permission", self.name);
            }
            loop {
                let event = events.next().await.context("the root session was closed")??;
                if matches!(event.event, Event::Permission(_) | Event::PlanMode(_)) {
                    break;
                }
            }
        }
    }

    /// Returns the variables that the program gets on top of an environment without credentials.
    pub async fn variables(&self, child: &Session) -> Result<Variables> {
        let mut variables = self.config.env.clone();
        for (name, value) in &variables {
            child.secrets().extend(secret::in_setting(name, value));
        }
        for name in &self.config.keys {
            let key = self.credentials.key(name.clone()).await?.with_context(|| {
                format!("{} is to get {name}, which is not set; the user must set it", self.name)
            })?;
            variables.insert(name.clone(), key);
        }
        Ok(variables)
    }

    /// A confined program cannot write to its usual home, and must not: what it left there would
    /// later run outside the sandbox. It gets an empty one, with links to the user's settings.
    pub fn make_home(&self, policy: &Policy, variables: &mut Variables) -> Result<Option<TempDir>> {
        let Some(home) = self.protocol.home().filter(|_| policy.is_confined()) else {
            return Ok(None);
        };
        let moved = variables.get(home.variable).map(PathBuf::from);
        let usual = moved
            .or_else(|| std::env::var_os(home.variable).map(PathBuf::from))
            .or_else(|| Some(self.user_home.as_ref()?.join(home.folder)));
        let fresh = TempDir::with_prefix_in("agent-", &policy.scratch)
            .with_context(|| format!("cannot make a folder in {}", policy.scratch.display()))?;
        for name in home.settings.iter().copied().chain(home.login) {
            let Some(Ok(real)) = usual.as_ref().map(|usual| usual.join(name).canonicalize()) else {
                continue;
            };
            // A login that is renewed and cannot be saved is lost to the user too.
            let usable = match Some(name) == home.login {
                true => policy.check_write(&real),
                false => policy.check_read(&real),
            };
            if usable.is_ok() {
                symlink(real, fresh.path().join(name))?;
            }
        }
        variables.insert(home.variable.into(), fresh.path().to_string_lossy().into());
        Ok(Some(fresh))
    }
}
