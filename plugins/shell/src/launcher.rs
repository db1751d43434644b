//! What every shell tool needs to start bash: the seams, a directory and an environment.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    CancellationToken, Context, Launch, Plugin, Scope, Session,
    seams::{
        FileKind, Fs, Jobs, Journal, Policy, Process, Sandbox, Secrets, Spawn, Spills, Stdio,
        Subprocess,
    },
    tool::{Invocation, ToolError},
};
use dsh_events::{Message, Queue, ROOT, Seq};

use crate::output::{Capture, Limits};

/// Both streams of a command together stay under 50,000 bytes.
pub const OUTPUT_BYTES: usize = 24_000;
pub const SPILL_BYTES: usize = 64 << 20;

/// Nobody reads a pager, and output is wanted as it is written.
const PLAIN: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
    ("PYTHONUNBUFFERED", "1"),
    ("DSH_SHELL", "1"),
    // Git goes on with the text that it proposed; anything else that wants an editor fails.
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // These would open a window on the user's desktop.
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
];

/// Without a terminal, nobody can answer a question either.
const UNATTENDED: &[(&str, &str)] =
    &[("GIT_TERMINAL_PROMPT", "0"), ("DEBIAN_FRONTEND", "noninteractive"), ("PIP_NO_INPUT", "1")];

#[derive(Clone)]
pub struct Launcher {
    pub scope: Scope,
    launch: Arc<Launch>,
    sandbox: Sandbox,
    subprocess: Subprocess,
    fs: Fs,
    output_bytes: usize,
    spill_bytes: usize,
}

/// Where, for whom and under which rules bash runs.
#[derive(Clone)]
pub struct Place {
    pub session: Session,
    pub policy: Arc<Policy>,
    pub cwd: PathBuf,
    /// This is cancelled when a narrower permission kills what runs here.
    pub revoked: CancellationToken,
    /// The session's first event that `policy` may not reflect.
    since: Seq,
    spills: Arc<dyn Spills>,
}

impl Launcher {
    pub fn declare(plugin: Plugin) -> Plugin {
        plugin.injects::<Sandbox>().injects::<Subprocess>().injects::<Fs>()
    }

    pub fn new(context: &Context, output_bytes: usize, spill_bytes: usize) -> Result<Self> {
        Ok(Self {
            scope: context.scope.clone(),
            launch: context.launch.clone(),
            sandbox: context.inject()?,
            subprocess: context.inject()?,
            fs: context.inject()?,
            output_bytes,
            spill_bytes,
        })
    }

    pub fn jobs(&self) -> Result<Jobs, ToolError> {
        self.scope.lookup().ok_or_else(|| {
            ToolError::new("JOBS_UNAVAILABLE", "this needs the row \"jobs\", which is not running")
        })
    }

    /// `folder` is relative to the session's current directory.
    pub async fn place(&self, call: &Invocation, folder: Option<&str>) -> Result<Place, ToolError> {
        let session = call.session.clone();
        let since = session.next_seq();
        let spills = self.fs.spills();
        let policy = self.sandbox.policy(session.clone(), call.granted).await?;
        let mut cwd = session.read(|state| state.settings.cwd.clone());
        if let Some(folder) = folder.filter(|folder| !folder.is_empty()) {
            let found = self.fs.stat(policy.clone(), cwd.join(folder)).await?;
            if found.kind != FileKind::Folder {
                let path = found.path.display();
                return Err(ToolError::invalid_arguments(format!(
                    "nothing was run, because {path} is not a folder; create it, or name another"
                )));
            }
            cwd = found.path;
        }
        Ok(Place {
            session,
            policy,
            cwd,
            revoked: CancellationToken::new(),
            since,
            spills: spills.await?,
        })
    }

    pub async fn bash(
        &self,
        place: &Place,
        arguments: &[&str],
        stdio: Stdio,
        variables: &[(&str, &str)],
    ) -> Result<Process, ToolError> {
        let unattended = if matches!(stdio, Stdio::Pty { .. }) { &[] } else { UNATTENDED };
        let launch = self.scope.launch_there(&self.launch);
        let home = launch.home.to_string_lossy();
        let own = [("DSH_HOME", &*home), ("DSH_SESSION_ID", place.session.id().as_str())];
        let env = PLAIN.iter().chain(unattended).chain(&own).chain(variables);
        let spawn = Spawn {
            argv: ["bash"].iter().chain(arguments).map(|word| word.to_string()).collect(),
            cwd: place.cwd.clone(),
            env: env.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            stdio,
            policy: place.policy.clone(),
        };
        let process = match self.subprocess.spawn(spawn).await {
            Ok(process) => process,
            Err(mut error) => {
                let cwd = self.fs.stat(place.policy.clone(), place.cwd.clone()).await;
                if cwd.is_ok_and(|cwd| cwd.kind != FileKind::Folder) {
                    error.message += "; move to one that exists with working_directory";
                }
                return Err(error);
            }
        };
        let what = match arguments {
            ["-c", .., command] => *command,
            _ => "an open shell",
        };
        let what = place.session.secrets().redact(what.into()).chars().take(80).collect();
        process.control.kill_after(Box::pin(place.clone().revocation(self.scope.lookup(), what)));
        Ok(process)
    }

    pub fn capture(&self, place: &Place, scrollback_bytes: usize) -> Capture {
        let limits = Limits {
            shown: self.output_bytes,
            spilled: self.spill_bytes,
            spill_folder: place.policy.spill.clone(),
            spills: place.spills.clone(),
        };
        Capture::new(place.session.secrets().clone(), limits, scrollback_bytes)
    }
}

impl Place {
    /// Resolves when the policy allows more than the session does, and says that `what` is killed.
    async fn revocation(self, journal: Option<Journal>, what: String) {
        let Self { session, policy, revoked, since, .. } = self;
        // A subagent takes over its root's permission only at its next step.
        let from_above = async {
            let (root, member) = session.id().split();
            let root = journal.filter(|_| member != ROOT)?.open(root).await.ok()?;
            policy.revoked(&root, root.next_seq()).await;
            Some(())
        };
        tokio::select! {
            () = policy.revoked(&session, since) => {}
            Some(()) = from_above => {}
        }
        revoked.cancel();
        let text = format!("The permission was narrowed, so this was killed: {what}");
        // The command has to end even if the journal has failed.
        session.notify(&text).ok();
        session.enqueue(Queue::NextStep, Message::plugin("jobs", text)).ok();
    }
}

/// Refuses text that would not do what the model meant.
pub fn check_input(text: &str) -> Result<(), ToolError> {
    // Linux takes no longer argument.
    const LONGEST: usize = (128 << 10) - 1;
    let fault = if text.len() > LONGEST {
        "is 128 KiB or longer; put it in a file with the write tool, and run that"
    } else if text.contains('\0') {
        "holds a NUL character; write it as an escape, as in printf '\\0'"
    } else if text.contains(Secrets::PLACEHOLDER) {
        "holds the placeholder of a secret, which is not its value and could overwrite it; \
         have the command read the value from where it is kept"
    } else {
        return Ok(());
    };
    Err(ToolError::invalid_arguments(format!("nothing was run, because the command {fault}")))
}
