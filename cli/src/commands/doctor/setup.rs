//! The default model, and the instructions, skills, commands, agents, hooks and MCP servers that were found, and why any is not used.

use std::{io::Write, sync::mpsc};

use anyhow::Result;
use dsh_actors::{
    Scope, Session,
    seams::{Agents, CommandCall, Credentials, SlashCommand},
};
use dsh_events::{ContextKind, ContextStatus};
use dsh_profiles::profile::trust::Standing;
use dsh_projections::{count, printable};

use crate::{commands::mcp::survey_in, shell::Shell};

const KINDS: [(ContextKind, &str); 4] = [
    (ContextKind::Instructions, "instructions"),
    (ContextKind::Skill, "skills and commands"),
    (ContextKind::Agent, "agents"),
    (ContextKind::Memory, "memory"),
];

/// It reads what a new session in this folder would, and runs none of it.
pub fn report(shell: &Shell, out: &mut impl Write) -> Result<()> {
    let ((found, lines), folder) = (mpsc::channel(), shell.launch.cwd.clone());
    let surveyed = shell.errand_in(std::convert::identity, move |cx| {
        let (scope, found) = (cx.scope.clone(), found.clone());
        let (draft, secrets) =
            (Session::draft(folder.clone())?, cx.inject::<Credentials>()?.secrets());
        Ok(async move {
            let (lines, secrets) = (survey(&scope, draft).await?, secrets.await?);
            lines.into_iter().try_for_each(|line| Ok(found.send(secrets.redact(line))?))
        })
    });
    let mut lines = Vec::from_iter(lines.try_iter());
    lines.extend(surveyed.err().map(|error| format!("failed   {error:#}")));
    let waiting = Standing::of(&shell.launch.home, &shell.launch.cwd)?.describe().brings;
    lines.extend(waiting.iter().map(|it| format!("unused   {it}: approve it with \"dsh trust\"")));
    writeln!(out, "Your set-up")?;
    Ok(lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?)
}

/// No server is asked.
async fn default_model(scope: &Scope) -> Result<String> {
    let model = scope.wanted::<Agents>().await?.default_model().await?;
    let provider = scope.model_provider(&model.provider).await?;
    Ok(match provider.adapter.describe().await?.missing.join(" and ") {
        missing if missing.is_empty() => format!("ok       the default model is {model}"),
        missing => format!("missing  {missing}, which the default model, {model}, needs"),
    })
}

async fn survey(scope: &Scope, draft: Session) -> Result<Vec<String>> {
    dsh_context::survey(scope, &draft).await?;
    let ledger = draft.read(|state| state.context.clone());
    let mut lines =
        vec![default_model(scope).await.unwrap_or_else(|it| format!("failed   {it:#}"))];
    for (kind, name) in KINDS {
        let used = ledger.files(kind).filter(|it| it.status != ContextStatus::Skipped).count();
        lines.push(format!("ok       {name}: {} in use", count(used, "file")));
        lines.extend(ledger.files(kind).filter_map(|file| {
            let word = match file.status {
                ContextStatus::Loaded => "ok",
                ContextStatus::Cut => "partial",
                ContextStatus::Skipped | ContextStatus::Removed => "unused",
            };
            Some(format!("{word:8} {}: {}", file.path, file.reason.as_ref()?))
        }));
    }
    if let Ok(servers) = survey_in(scope) {
        let folder = draft.read(|state| state.settings.workspace.clone());
        let faults = servers.faults(folder).await?;
        lines.extend(faults.iter().map(|fault| format!("unused   the MCP server {fault}")));
    }
    let commands = scope.registered::<SlashCommand>();
    if let Some(hooks) = commands.iter().find(|it| it.info.name == "hooks") {
        let listed = (hooks.body)(CommandCall { session: draft, args: String::new() }).await?;
        lines.push(format!("hooks    {}", listed.text.replace('\n', "\n           ")));
    }
    Ok(lines)
}
