//! `/attempts`, and the plan that it and `--attempts` make.

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Misuse, SessionOptions, new_id,
    seams::{CommandCall, CommandOutput, Delivery, Order, SlashCommand},
};
use dsh_events::{AttemptsPlan, Check, Message, MessageId};

use super::Forks;

const MOST_TRIES: u32 = 100;
const USUALLY_PARALLEL: u32 = 4;
const USAGE: &str = "N --check 'COMMAND' TASK";

/// The plan has the usual number of tries at a time, unless `parallel` gives another.
pub fn plan(
    prompt: MessageId,
    check: Check,
    count: u32,
    parallel: Option<u32>,
) -> Result<AttemptsPlan, Misuse> {
    if !(1..=MOST_TRIES).contains(&count) || parallel == Some(0) {
        return Err(Misuse(format!(
            "ask for 1 to {MOST_TRIES} tries, and for at least 1 at a time"
        )));
    }
    let parallel = parallel.unwrap_or(USUALLY_PARALLEL).min(count);
    Ok(AttemptsPlan { prompt, check, count, parallel, ..AttemptsPlan::default() })
}

pub fn slash(forks: Forks) -> SlashCommand {
    let summary =
        "Try a task up to N times in copies of the workspace, and keep the try that passes";
    SlashCommand::new("attempts", USAGE, summary, move |call| run(forks.clone(), call))
}

async fn run(forks: Forks, CommandCall { session, args }: CommandCall) -> Result<CommandOutput> {
    let own = session.read(|state| state.scoring.check.clone());
    let (plan, task) = parse(&args, own).with_context(|| format!("use it as /attempts {USAGE}"))?;
    let message = Message { id: plan.prompt.clone(), ..Message::user(task) };
    let options = SessionOptions { attempts: Some(plan), ..SessionOptions::default() };
    options.check(&forks.scope).await?;
    forks.desk.configure(&session, &options).await?;
    forks.desk.order(&session, Order::Send(message, Delivery::Queue)).await?;
    Ok(CommandOutput::default())
}

/// The flags are quoted as in a shell. The task is all that follows them, as it was typed.
fn parse(mut rest: &str, mut check: Option<Check>) -> Result<(AttemptsPlan, &str)> {
    let count = word(&mut rest)?.parse().ok().context("it starts with the number of tries")?;
    let (mut parallel, mut models, mut files, mut fresh) = (None, Vec::new(), Vec::new(), false);
    while rest.starts_with("--") {
        match &*word(&mut rest)? {
            "--check" => check = Some(Check { command: word(&mut rest)?, files: Vec::new() }),
            "--check-file" => files.push(word(&mut rest)?),
            "--parallel" => {
                parallel = Some(word(&mut rest)?.parse().context("--parallel takes a number")?)
            }
            "--try-model" => models.push(word(&mut rest)?),
            "--fresh" => fresh = true,
            other => bail!(
                "there is no flag {other}; there are --check, --check-file, --parallel, --try-model and --fresh"
            ),
        }
    }
    let mut check =
        check.filter(|it| !it.command.trim().is_empty()).context("there is no check")?;
    for file in files {
        check.files.push(Check::file(&file).map_err(anyhow::Error::msg)?);
    }
    ensure!(!rest.is_empty(), "there is no task");
    Ok((AttemptsPlan { models, fresh, ..plan(new_id().into(), check, count, parallel)? }, rest))
}

/// Takes the first word off `rest`.
fn word(rest: &mut &str) -> Result<String> {
    let ends = rest.match_indices(char::is_whitespace).map(|(end, _)| end).chain([rest.len()]);
    let mut whole = ends.filter_map(|end| Some((shlex::split(&rest[..end])?.pop()?, end)));
    let (word, end) = whole.next().context("a value is missing, or a quote is not closed")?;
    *rest = rest[end..].trim_start();
    Ok(word)
}
